// The page's controls. Each changes the address, and the page then shows what that names.

/**
 * @typedef {object} PageData As html.c writes it.
 * @property {string} title
 * @property {string} [weight] The field whose values the periods are.
 * @property {Record<string, string>} flags Those that chose the samples, but for --time.
 * @property {string[][]} times The first and last nanosecond of each range of --time.
 * @property {boolean} hidesFlags
 * @property {boolean} hasSeveralEvents Whether or not each has a graph.
 * @property {boolean} hasCode It was drawn with --source.
 * @property {string[]} doubts
 * @property {[name: string, colour: string][]} kinds
 * @property {[name: string, slight: number, complete: number][]} changes Only in a diff.
 * @property {number} sliceNanoseconds
 * @property {{name: string, isOld: boolean, start: string, sliceCount: number, kept: number,
 *   lost: number}[]} recordings
 * @property {[name: string, tid: number, pid: number, recording: number,
 *   process: string][]} threads
 * @property {GraphData[]} graphs
 * @property {string[]} files
 * @property {Record<string, string>} texts See sourceText().
 */

// In a narrower window the table is under the graph, and starts closed.
const WIDE_WINDOW = "(min-width: 1000px)";

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Element} parent @param {Tag} tag
 */
function addElement(parent, tag, className = "", text = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.className = className;
  element.textContent = text;
  return element;
}

/** @type {PageData} */
const data = JSON.parse(String(byId("data").textContent));
const isDiff = data.changes.length > 0;
const address = new Address();
const searchInput = /** @type {HTMLInputElement} */ (byId("search"));
const eventPicker = /** @type {HTMLSelectElement} */ (byId("event"));
const help = /** @type {HTMLDialogElement} */ (byId("help"));
const canvas = /** @type {HTMLCanvasElement} */ (byId("canvas"));
const flame = new FlameCanvas(canvas, byId("scroller"), byId("extent"));

/** @type {Scene} */
let scene;
/** @type {Frame | undefined} The frame under the pointer, or the one that the arrow keys chose. */
let selected;

const totalPeriod = () => scene.chosen.period;
const zoomedPeriod = () => scene.stacks.period(scene.zoom.first, scene.zoom.end);

function summarize() {
  const { graph, stacks, chosen, whole, isZoomed } = scene;
  const parts = [graph.event];
  if (isDiff) {
    parts.push(new Change(chosen, scene).description);
  } else {
    parts.push(formatCount(chosen.samples, "sample"), formatPeriod(chosen.period, graph));
    if (chosen.samples < whole.samples || chosen.period < whole.period) {
      parts.push(`${formatShare(chosen.period, whole.period)} of all`);
    }
  }
  if (stacks.count && !graph.hasCallers) parts.push("recorded without stacks");
  if (scene.isMerged) {
    const name = fitName(graph.labels[scene.marked][0], LONGEST_LISTED_NAME);
    parts.push(`all ${stacks.isInverted ? "callers" : "callees"} of ${name}`);
  }
  if (isZoomed) parts.push(`zoomed to ${formatShare(zoomedPeriod(), totalPeriod())}`);
  byId("summary").textContent = byId("summary").title = parts.join(" · ");
  byId("stale").hidden = !(scene.isStale || threadPicker.isStale || strip.isStale);

  const subject = isZoomed ? "of this zoom " : scene.isMerged ? "of this function " : "";
  byId("empty").hidden = zoomedPeriod() > 0;
  byId("empty").textContent = whole.period
    ? `No samples ${subject}in the chosen threads and time.`
    : "Nothing was sampled.";
}

function showAddress() {
  const before = scene;
  const filter = {
    threads: threadPicker.read(address.get("threads")),
    time: strip.read(address.get("time")),
  };
  scene = makeScene(address, filter);
  const { graph, stacks, zoom, isMerged } = scene;
  const isNewView = !before || stacks !== before.stacks;
  const hasMoved = isNewView || JSON.stringify(zoom) !== JSON.stringify(before.zoom);

  eventPicker.selectedIndex = data.graphs.indexOf(graph);
  searchInput.value = address.get("search");
  byId("upright").setAttribute("aria-pressed", String(!isMerged && !stacks.isInverted));
  byId("inverted").setAttribute("aria-pressed", String(!isMerged && stacks.isInverted));
  byId("reset").toggleAttribute("disabled", !scene.isZoomed);
  byId("time-flag").textContent = reportFlags();
  summarize();
  threadPicker.show();
  details.show();
  lanes.show();
  showMatches();

  if (isNewView) flame.rootDistance = 0;
  arrange();
  if (zoom.depth && hasMoved) flame.reveal(Math.max(zoom.depth - 3, 0), zoom.depth + 12);
  flame.paint(scene);
}

/** @param {Record<string, string>} changes */
function go(changes, amendsLastStep = false) {
  if (address.change(changes, amendsLastStep)) showAddress();
}

/** @param {Frame} frame */
const zoomInto = (frame) => go({ [scene.zoomPart]: formatZoom(scene.graph, scene.stacks, frame) });

/** @param {string[]} parts */
const without = (parts) => Object.fromEntries(parts.map((part) => [part, ""]));

const resetZoom = () => go(without(ZOOM_PARTS[+scene.isMerged]));

/** @param {boolean} isInverted @param {boolean} isMerged */
const setView = (isInverted, isMerged) =>
  go({ inverted: isInverted ? "1" : "", merged: isMerged ? "1" : "" });

/** @param {boolean} isInverted */
function switchMerged(isInverted) {
  const isShown = scene.isMerged && scene.stacks.isInverted === isInverted;
  setView(isInverted && !isShown, !isShown);
}

/** @param {number} label Or NO_LABEL. */
function mark(label) {
  const leavesMerged = label === NO_LABEL && scene.isMerged;
  go({ ...functionAddress(scene.graph, label), ...without(leavesMerged ? ["inverted"] : []) });
}

/**
 * For one that is picked from a list, and may be many rows out of view.
 * @param {number} label Or NO_LABEL.
 */
function markAndReveal(label) {
  mark(label);
  const [widest] = scene.rows
    .flat()
    .filter((frame) => scene.functionOf[frame.label] === label)
    .sort((a, b) => b.width - a.width);
  if (!widest) return;
  flame.reveal(widest.row, widest.row + 2);
  flame.paint(scene);
}

/** @param {Frame | undefined} frame */
function markFrame(frame) {
  if (frame && frame.label !== NO_LABEL) mark(scene.functionOf[frame.label]);
}

function arrange() {
  flame.measure();
  scene.rows = layOut(scene.stacks, scene.zoom, flame.width);
  flame.fit(scene);
  select(undefined);
}

function showMatches() {
  const { graph, stacks, upright, functionOf, marked, isMerged, scope } = scene;
  const search = searchInput.value;
  const matches = matcherFor(search);
  const searched = search ? graph.labels.map(([name]) => matches(name)) : undefined;
  const showsMark = marked !== NO_LABEL && !isMerged;
  const labels = showsMark ? Array.from(functionOf, (label) => label === marked) : searched;

  scene.searched = searched;
  scene.matches = labels && findLabels(stacks, labels);
  byId("matched").textContent = searched ? describeMatches(findLabels(upright, searched)) : "";

  const found = scene.matches && stacks.maskOf(scene.zoom, scene.matches);
  const singled = found ? found.map((is, stack) => is & scope[stack]) : scope;
  strip.show(scene, singled.includes(0) || found ? singled : undefined, address.with({ time: "" }));
  const mergedParts = isMerged ? [] : ["function", "binary", "role", ...ZOOM_PARTS[1]];
  functionTable.show(address.with(without(["search", "inverted", ...mergedParts])), search);
}

/** @param {Matches} matches Among the upright stacks. */
function describeMatches({ lastRows }) {
  const { weights, scope } = scene;
  const all = sumWeights(weights, (stack) => lastRows[stack] >= 0);
  if (isDiff) return `matched ${new Change(all, scene).description}`;
  const overall = `${formatShare(all.period, totalPeriod())} matched`;
  if (!scene.isZoomed) return overall;
  const zoomed = sumWeights(weights, (stack) => lastRows[stack] >= 0 && scope[stack] > 0);
  return `${overall}, ${formatShare(zoomed.period, zoomedPeriod())} of the zoom`;
}

/**
 * What is typed is to stand out, so it ends a mark that would.
 * @param {string} search
 */
function setSearch(search) {
  if (searchInput.value !== search) searchInput.value = search;
  if (search && scene.marked !== NO_LABEL && !scene.isMerged) {
    go({ search, ...functionAddress(scene.graph, NO_LABEL) });
    return;
  }
  address.change({ search }, true);
  showMatches();
  flame.paint(scene);
}

/** @param {Frame | undefined} frame @param {number} [pointerX] */
function select(frame, pointerX) {
  if (frame && frame !== selected) fillTooltip(frame);
  selected = frame;
  byId("tooltip").hidden = byId("outline").hidden = !frame;
  if (frame) placeTooltip(frame, pointerX);
}

function switchTheme() {
  const isDark = getComputedStyle(document.documentElement).colorScheme === "dark";
  document.documentElement.dataset.theme = isDark ? "light" : "dark";
  redraw();
}

/** @param {boolean} isShown */
function showTable(isShown) {
  byId("functions").hidden = !isShown;
  byId("table").setAttribute("aria-pressed", String(isShown));
}

function switchTable() {
  showTable(byId("functions").hidden);
  showMatches();
  redraw();
}

function switchLanes() {
  lanes.setShown(lanes.panel.hidden);
  redraw();
}

/** @param {MouseEvent} event */
const frameUnder = (event) => frameAt(scene.rows, flame.rowAt(event.offsetY), event.offsetX);

function redraw() {
  lanes.show();
  strip.paint();
  arrange();
  flame.paint(scene);
}

function showLocation() {
  address.readLocation();
  showAddress();
}

const threadPicker = new ThreadPicker((threads) => go({ threads }));
const strip = new TimeStrip((time, continuesStep) => go({ time }, continuesStep));
const lanes = new Lanes();
const details = new Details(markAndReveal);
const functionTable = new FunctionTable(byId("functions"), (label) =>
  markAndReveal(label === scene.marked ? NO_LABEL : label),
);

document.title = `${data.title} – flame graph`;
byId("title").textContent = byId("title").title = data.title;
eventPicker.append(...data.graphs.map((graph) => new Option(graph.event)));
eventPicker.hidden = data.graphs.length < 2;
const legend = isDiff
  ? data.changes.map(([name, , colour]) => [name, `#${colour.toString(16).padStart(6, "0")}`])
  : data.kinds;
for (const [name, colour] of legend) {
  addElement(byId("legend"), "li", "key", name).style.setProperty("--colour", colour);
}
byId("diff-key").hidden = !isDiff;
listKeys();
showDoubts();
showTable(matchMedia(WIDE_WINDOW).matches);
showLocation();

canvas.addEventListener("mousemove", (event) => select(frameUnder(event), event.clientX));
canvas.addEventListener("mouseleave", () => select(undefined));
canvas.addEventListener("click", (event) => {
  const frame = frameUnder(event);
  if (frame) zoomInto(frame);
});
canvas.addEventListener("contextmenu", (event) => {
  const frame = frameUnder(event);
  if (frame) event.preventDefault();
  markFrame(frame);
});
flame.scroller.onscroll = () => {
  const before = flame.rootDistance;
  if (flame.isResized) return;
  flame.readScroll();
  if (flame.rootDistance === before) return;
  select(undefined);
  flame.paint(scene);
};
// Whatever wraps, opens or closes around the graph changes its size.
new ResizeObserver(() => flame.isResized && redraw()).observe(flame.scroller);
searchInput.oninput = () => setSearch(searchInput.value);
eventPicker.onchange = () =>
  go({
    event: data.graphs[eventPicker.selectedIndex].event,
    ...functionAddress(scene.graph, NO_LABEL),
    ...without(ZOOM_PARTS[0]),
  });
byId("upright").onclick = () => setView(false, false);
byId("inverted").onclick = () => setView(true, false);
byId("all-callers").onclick = () => switchMerged(true);
byId("all-callees").onclick = () => switchMerged(false);
byId("close-details").onclick = () => mark(NO_LABEL);
byId("reset").onclick = resetZoom;
byId("table").onclick = switchTable;
byId("show-lanes").onclick = switchLanes;
byId("theme").onclick = switchTheme;
byId("show-help").onclick = () => help.showModal();
help.onclick = () => help.close();
document.onkeydown = onKey;
window.onpopstate = showLocation;
window.onresize = redraw;
matchMedia("(prefers-color-scheme: dark)").onchange = redraw;
