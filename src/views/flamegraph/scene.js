// From an address to what the parts of the page show.
/* exported makeScene, functionAddress, kindOf, roleOf, stateOf, STATES, ZOOM_PARTS */

/**
 * @typedef {object} Loaded A graph, unpacked.
 * @property {GraphData} graph
 * @property {Cells} cells
 * @property {Sums} allWeights Without a filter, like `whole`.
 * @property {Amount} whole
 * @property {Stacks} upright
 * @property {Int32Array} functionOf By label: the label that stands for all of its function's.
 * @property {Map<string, Stacks>} views
 *
 * @typedef {object} Choices
 * @property {Filter} filter
 * @property {Sums} weights What the filter leaves of each upright stack.
 * @property {Amount} chosen Their sum.
 * @property {number} marked The function whose details are shown, or NO_LABEL.
 * @property {boolean} isMerged The graph is of the marked function's callers or callees.
 * @property {Stacks} stacks Those of the view.
 * @property {string} zoomPart The part of the address that holds this view's zoom.
 * @property {Zoom} zoom
 * @property {boolean} isZoomed In this view or its opposite.
 * @property {Uint8Array} scope 1 for each upright stack that the graph shows.
 * @property {boolean} isStale The address names something that is not in this page.
 * @property {Frame[][]} rows
 * @property {boolean[]} [searched] The labels that the search finds.
 * @property {Matches} [matches] What stands out: the marked function, or else those.
 *
 * @typedef {Loaded & Choices} Scene
 */

// For plain and merged graphs, each upright and inverted.
const ZOOM_PARTS = [
  ["zoom", "inverted-zoom"],
  ["callees-zoom", "callers-zoom"],
];
const STATES = ["running", "runnable", "blocked", "unknown"];

/** @param {GraphData} graph @param {number} label */
const kindOf = (graph, label) => data.kinds[graph.labels[label][2]][0];

/**
 * A thread, and a waker's function, are not the function of that name that was sampled.
 * @param {GraphData} graph @param {number} label
 */
const roleOf = (graph, label) =>
  ["thread", "waker"].find((role) => role === kindOf(graph, label)) || "";

/**
 * An index of STATES. The frame of a wait's state stands on the thread's.
 * @param {Loaded} loaded @param {number} stack An upright one.
 */
function stateOf({ graph, upright }, stack) {
  const [name, binary] = graph.labels[upright.label(stack, 1)];
  return binary ? 0 : Math.max(STATES.indexOf(name.slice(1, -1)), 0);
}

/**
 * A function has a label for each of its colours: inlined or not, running or blocked. They are
 * neighbours, and the heaviest stands for all.
 * @param {GraphData} graph @param {Stacks} upright
 */
function joinLabels(graph, upright) {
  const { labels } = graph;
  const { entries, offsets } = upright;
  const periods = new Float64Array(labels.length);
  for (let stack = 0; stack < upright.count; stack++) {
    const period = 1 + upright.period(stack, stack + 1);
    for (let i = offsets[stack]; i < offsets[stack + 1]; i++) periods[entries[i]] += period;
  }

  /** @param {number} a @param {number} b */
  const areOne = (a, b) =>
    labels[a][0] === labels[b][0] &&
    labels[a][1] === labels[b][1] &&
    roleOf(graph, a) === roleOf(graph, b);
  const functionOf = new Int32Array(labels.length);
  for (let first = 0, end = 0; first < labels.length; first = end) {
    let heaviest = first;
    for (end++; end < labels.length && areOne(first, end); end++) {
      if (periods[end] > periods[heaviest]) heaviest = end;
    }
    functionOf.fill(heaviest, first, end);
  }
  return functionOf;
}

/** @type {Map<GraphData, Loaded>} */
const loadedGraphs = new Map();

/** @param {GraphData} graph @returns {Loaded} */
function load(graph) {
  const known = loadedGraphs.get(graph);
  if (known) return known;
  const isOld = Uint8Array.from(data.threads, ([, , , from]) => +data.recordings[from].isOld);
  const cells = new Cells(graph, isOld);
  const allWeights = cells.byStack({ threads: isOld.map(() => 1), time: ALL_TIME });
  const upright = readStacks(graph);
  upright.weigh(allWeights);
  const whole = upright.amount(0, upright.count);
  const functionOf = joinLabels(graph, upright);
  const loaded = { graph, cells, allWeights, whole, upright, functionOf, views: new Map() };
  loadedGraphs.set(graph, loaded);
  return loaded;
}

/** @param {Loaded} loaded @param {boolean} isInverted @param {number} root Or NO_LABEL. */
function viewOf({ upright, allWeights, functionOf, views }, isInverted, root) {
  if (!isInverted && root === NO_LABEL) return upright;
  const name = `${isInverted} ${root}`;
  const isRoot = (/** @type {number} */ label) => root === NO_LABEL || functionOf[label] === root;
  const view =
    views.get(name) || rerootStacks(upright, isInverted, isRoot, functionOf.length, allWeights);
  // Each may be as large as the upright one, so only a pair is kept.
  if (!views.has(name) && views.size > 1) views.delete(views.keys().next().value);
  views.set(name, view);
  return view;
}

/** @param {GraphData} graph @param {number} label Or NO_LABEL. @returns {Record<string, string>} */
function functionAddress(graph, label) {
  const [name, binary] = graph.labels[label] || ["", ""];
  const parts = { function: name, binary, role: name && roleOf(graph, label) };
  return { ...parts, "callees-zoom": "", "callers-zoom": "", ...(name ? {} : { merged: "" }) };
}

/** @param {Loaded} loaded @param {Address} address */
function findMarked({ graph, functionOf }, address) {
  const [wanted, wantedBinary, role] = ["function", "binary", "role"].map((n) => address.get(n));
  const found = graph.labels.findIndex(
    ([name, binary], label) =>
      name === wanted && binary === wantedBinary && roleOf(graph, label) === role,
  );
  return found < 0 || !wanted ? NO_LABEL : functionOf[found];
}

/**
 * A zoom holds in the opposite view too, where it leaves the same samples.
 * @param {Address} address @param {Filter} filter @returns {Scene}
 */
function makeScene(address, filter) {
  const named = data.graphs.find(({ event }) => event === address.get("event"));
  const loaded = load(named || data.graphs[0]);
  const { graph, cells } = loaded;
  const marked = findMarked(loaded, address);
  const isMerged = marked !== NO_LABEL && address.get("merged") !== "";
  const isInverted = address.get("inverted") !== "";
  const weights = cells.byStack(filter);
  let isStale = Boolean(address.get("event") && !named);
  if (address.get("function") && marked === NO_LABEL) isStale = true;

  const readView = (/** @type {boolean} */ inverts) => {
    const stacks = viewOf(loaded, inverts, isMerged ? marked : NO_LABEL);
    const zoom = parseZoom(graph, stacks, address.get(ZOOM_PARTS[+isMerged][+inverts]));
    if (!zoom) isStale = true;
    return { stacks, zoom: zoom || { first: 0, end: stacks.count, depth: 0 } };
  };
  const own = readView(isInverted);
  const opposite = address.get(ZOOM_PARTS[+isMerged][+!isInverted]) ? readView(!isInverted) : null;
  const within = opposite ? opposite.stacks.maskOf(opposite.zoom) : undefined;
  const scope = own.stacks.maskOf(own.zoom).map((is, stack) => (within ? is & within[stack] : is));
  own.stacks.weigh(weights, within);

  return {
    ...loaded,
    ...own,
    filter,
    weights,
    chosen: sumWeights(weights, () => true),
    marked,
    isMerged,
    zoomPart: ZOOM_PARTS[+isMerged][+isInverted],
    isZoomed: [own, opposite].some(
      (view) => view && (view.zoom.depth > 0 || isNarrowed(view.stacks, view.zoom)),
    ),
    scope,
    isStale,
    rows: [],
  };
}
