// The page's controls. What is shown is named by the address, after its '#', so the browser's
// history steps through zooms and a link opens the same view.

const LONGEST_TOOLTIP_NAME = 700;

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {{title: string, kinds: [name: string, colour: string][], graphs: GraphData[]}} */
const data = JSON.parse(String(byId("data").textContent));
const searchInput = /** @type {HTMLInputElement} */ (byId("search"));
const eventPicker = /** @type {HTMLSelectElement} */ (byId("event"));
const canvas = /** @type {HTMLCanvasElement} */ (byId("canvas"));
const flame = new FlameCanvas(canvas, byId("scroller"), byId("extent"));

/** @type {Map<GraphData, {upright: Stacks, inverted?: Stacks}>} */
const loaded = new Map();
/** @type {Scene} */
let scene;
/** @type {Frame | undefined} The frame under the pointer, or the one that the arrow keys chose. */
let selected;

/** @param {GraphData} graph @param {boolean} isInverted */
function stacksOf(graph, isInverted) {
  const views = loaded.get(graph) || { upright: readStacks(graph) };
  loaded.set(graph, views);
  if (!isInverted) return views.upright;
  return views.inverted || (views.inverted = invertStacks(views.upright, graph.labels.length));
}

/** @param {number} count @param {string} noun */
const formatCount = (count, noun) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number} period */
function formatPeriod(period) {
  if (!scene.graph.countsNanoseconds) return formatCount(period, "event");
  const step = Math.min(Math.floor(Math.log10(period || 1) / 3), 3);
  return `${Number((period / 1000 ** step).toPrecision(4))} ${["ns", "µs", "ms", "s"][step]}`;
}

const totalPeriod = () => scene.stacks.period(0, scene.stacks.count);
const zoomedPeriod = () => scene.stacks.period(scene.zoom.first, scene.zoom.end);
const isZoomed = () => scene.zoom.depth > 0 || zoomedPeriod() < totalPeriod();
const readAddress = () => new URLSearchParams(location.hash.slice(1));

/**
 * An address may come from an older file of the same name, so it is checked.
 * @param {Stacks} stacks @param {string | null} text @returns {Zoom}
 */
function parseZoom(stacks, text) {
  const [first, end, depth] = (/^\d+-\d+-\d+$/.exec(text || "") || [""])[0].split("-").map(Number);
  let isValid = first < end && end <= stacks.count && depth <= stacks.depth(first);
  for (let row = 0; isValid && row < depth; row++) {
    isValid = stacks.label(first, row) === stacks.label(end - 1, row);
  }
  return isValid ? { first, end, depth } : { first: 0, end: stacks.count, depth: 0 };
}

function showAddress() {
  const address = readAddress();
  const graph = data.graphs[Number(address.get("event"))] || data.graphs[0];
  const stacks = stacksOf(graph, address.has("inverted"));
  const zoom = parseZoom(stacks, address.get("zoom"));
  scene = { graph, stacks, zoom, rows: [], matches: undefined };

  eventPicker.selectedIndex = data.graphs.indexOf(graph);
  searchInput.value = address.get("search") || "";
  byId("upright").setAttribute("aria-pressed", String(!stacks.isInverted));
  byId("inverted").setAttribute("aria-pressed", String(stacks.isInverted));
  byId("reset").toggleAttribute("disabled", !isZoomed());
  byId("empty").hidden = totalPeriod() > 0;
  byId("summary").textContent = [
    graph.event,
    formatCount(stacks.sampleCount(0, stacks.count), "sample"),
    formatPeriod(totalPeriod()),
    ...(graph.hasCallers || !stacks.count ? [] : ["recorded without stacks"]),
    ...(isZoomed() ? [`zoomed to ${formatShare(zoomedPeriod(), totalPeriod())}`] : []),
  ].join(" · ");

  findMatches();
  arrange();
  if (zoom.depth) flame.reveal(Math.max(zoom.depth - 3, 0), zoom.depth + 12);
  flame.paint(scene);
}

/** @param {Record<string, string | undefined>} changes */
function addressWith(changes) {
  const address = readAddress();
  for (const [name, value] of Object.entries(changes)) {
    if (value) address.set(name, value);
    else address.delete(name);
  }
  return `#${address}`;
}

/** @param {Record<string, string | undefined>} changes */
function go(changes) {
  const address = addressWith(changes);
  if (address === addressWith({})) return;
  history.pushState(null, "", address);
  showAddress();
}

/** @param {Frame} frame */
function zoomInto({ first, end, row, label }) {
  go({ zoom: `${first}-${end}-${label === NO_LABEL ? row : row + 1}` });
}

function arrange() {
  scene.rows = layOut(scene.stacks, scene.zoom, flame.width);
  flame.fit(scene);
  select(undefined);
}

function findMatches() {
  const search = searchInput.value;
  scene.matches = search ? searchStacks(scene.stacks, scene.graph, search) : undefined;
  byId("matched").textContent = scene.matches ? describeMatches(scene.matches) : "";
}

/** @param {Matches} matches */
function describeMatches({ periods }) {
  const { first, end } = scene.zoom;
  const overall = `${formatShare(periods[scene.stacks.count], totalPeriod())} matched`;
  if (!isZoomed()) return overall;
  return `${overall}, ${formatShare(periods[end] - periods[first], zoomedPeriod())} of the zoom`;
}

/** @param {string} search */
function setSearch(search) {
  if (searchInput.value !== search) searchInput.value = search;
  history.replaceState(null, "", addressWith({ search }));
  findMatches();
  flame.paint(scene);
}

/** @param {Frame} frame */
function fillTooltip({ first, end, row, label }) {
  const { stacks, graph } = scene;
  const isCrowd = label === NO_LABEL;
  const [name, binary, kind] = isCrowd ? ["Frames too narrow to draw", "", 0] : graph.labels[label];
  const period = stacks.period(first, end);
  const self = stacks.selfPeriod(first, end, row);
  const hasSelf = !isCrowd && (!stacks.isInverted || row === 0);

  /** @param {string} id @param {boolean} applies @param {string} share @param {string} amount */
  const fillLine = (id, applies, share, amount) => {
    byId(id).hidden = !applies;
    byId(id).children[1].textContent = share;
    byId(id).children[2].textContent = amount;
  };
  byId("name").textContent = fitName(name, LONGEST_TOOLTIP_NAME);
  byId("origin").textContent = isCrowd
    ? "click to zoom in"
    : data.kinds[kind][0] + (binary && ` in ${binary}`);
  fillLine("total", true, formatShare(period, totalPeriod()), formatPeriod(period));
  fillLine("self", hasSelf, formatShare(self, totalPeriod()), formatPeriod(self));
  const isInsideZoom = isZoomed() && row >= scene.zoom.depth;
  fillLine("of-zoom", isInsideZoom, formatShare(period, zoomedPeriod()), "");
  fillLine("samples", true, stacks.sampleCount(first, end).toLocaleString("en"), "");
}

/** @param {Frame | undefined} frame @param {number} [pointerX] */
function select(frame, pointerX) {
  const [tooltip, outline] = [byId("tooltip"), byId("outline")];
  if (frame && frame !== selected) fillTooltip(frame);
  selected = frame;
  tooltip.hidden = outline.hidden = !frame;
  if (!frame) return;

  const bounds = canvas.getBoundingClientRect();
  const left = bounds.left + frame.x;
  const top = bounds.top + flame.topOf(frame.row);
  outline.style.translate = `${left}px ${top}px`;
  outline.style.width = `${frame.width}px`;
  outline.style.height = `${ROW_HEIGHT - 1}px`;

  const gap = 10;
  const x = Math.min((pointerX || left) + gap, innerWidth - tooltip.offsetWidth - gap);
  const below = top + ROW_HEIGHT + gap;
  const y = below + tooltip.offsetHeight < innerHeight ? below : top - tooltip.offsetHeight - gap;
  tooltip.style.translate = `${Math.max(x, 0)}px ${Math.max(y, 0)}px`;
}

/** @param {number} rowStep @param {number} sideStep */
function moveSelection(rowStep, sideStep) {
  const from = selected;
  const frames = scene.rows[from ? from.row + rowStep : Math.max(scene.zoom.depth - 1, 0)] || [];
  const [next] =
    from && sideStep
      ? [frames[frames.indexOf(from) + sideStep]]
      : frames
          .filter((frame) => !from || (frame.first < from.end && from.first < frame.end))
          .sort((a, b) => b.width - a.width);
  if (!next) return;
  flame.reveal(next.row, next.row);
  flame.paint(scene);
  select(next);
}

function zoomIntoSelection() {
  if (!selected) return;
  zoomInto(selected);
  select(undefined);
  moveSelection(0, 0);
}

/** @param {boolean} isInverted */
function setInverted(isInverted) {
  if (isInverted === scene.stacks.isInverted) return;
  go({ inverted: isInverted ? "1" : undefined, zoom: undefined });
}

function switchTheme() {
  const isDark = getComputedStyle(document.documentElement).colorScheme === "dark";
  document.documentElement.dataset.theme = isDark ? "light" : "dark";
  flame.paint(scene);
}

const selectedName = () =>
  selected && selected.label !== NO_LABEL ? scene.graph.labels[selected.label][0] : "";

/** @type {Record<string, () => unknown>} */
const keys = {
  "/": () => searchInput.select(),
  i: () => setInverted(!scene.stacks.isInverted),
  t: switchTheme,
  c: () => selectedName() && navigator.clipboard.writeText(selectedName()),
  Escape: () => (isZoomed() ? go({ zoom: undefined }) : setSearch("")),
  Enter: zoomIntoSelection,
  ArrowUp: () => moveSelection(scene.stacks.isInverted ? -1 : 1, 0),
  ArrowDown: () => moveSelection(scene.stacks.isInverted ? 1 : -1, 0),
  ArrowLeft: () => moveSelection(0, -1),
  ArrowRight: () => moveSelection(0, 1),
};

/** @param {KeyboardEvent} event */
function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) {
    // The browser's own search cannot see into a canvas.
    if (event.key !== "f" || event.altKey) return;
    keys["/"]();
  } else if (event.target === searchInput) {
    if (event.key === "Escape") setSearch("");
    else if (event.key !== "Enter") return;
    canvas.focus();
  } else {
    const pressesButton = event.key === "Enter" && event.target instanceof HTMLButtonElement;
    if (!keys[event.key] || event.target === eventPicker || (pressesButton && !selected)) return;
    keys[event.key]();
  }
  event.preventDefault();
}

/** @param {MouseEvent} event */
const frameUnder = (event) => frameAt(scene.rows, flame.rowAt(event.offsetY), event.offsetX);

function redraw() {
  arrange();
  flame.paint(scene);
}

document.title = `${data.title} – flame graph`;
byId("title").textContent = byId("title").title = data.title;
eventPicker.append(...data.graphs.map((graph) => new Option(graph.event)));
eventPicker.hidden = data.graphs.length < 2;
for (const [name, colour] of data.kinds) {
  const entry = byId("legend").appendChild(document.createElement("li"));
  entry.textContent = name;
  entry.style.setProperty("--colour", colour);
}
showAddress();

canvas.addEventListener("mousemove", (event) => select(frameUnder(event), event.clientX));
canvas.addEventListener("mouseleave", () => select(undefined));
canvas.addEventListener("click", (event) => {
  const frame = frameUnder(event);
  if (frame) zoomInto(frame);
});
flame.scroller.onscroll = () => {
  const before = flame.rootDistance;
  flame.readScroll();
  if (flame.rootDistance === before) return;
  select(undefined);
  flame.paint(scene);
};
searchInput.oninput = () => setSearch(searchInput.value);
eventPicker.onchange = () => go({ event: String(eventPicker.selectedIndex), zoom: undefined });
byId("upright").onclick = () => setInverted(false);
byId("inverted").onclick = () => setInverted(true);
byId("reset").onclick = () => go({ zoom: undefined });
byId("theme").onclick = switchTheme;
document.onkeydown = onKey;
window.onpopstate = showAddress;
window.onresize = redraw;
matchMedia("(prefers-color-scheme: dark)").onchange = redraw;
