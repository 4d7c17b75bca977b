// What is said about the frame under the pointer.
/* exported fillTooltip, placeTooltip */

const LONGEST_TOOLTIP_NAME = 700;

/** @param {string} id @param {boolean} applies @param {string} first @param {string} second */
function fillLine(id, applies, first, second) {
  byId(id).hidden = !applies;
  byId(id).children[1].textContent = first;
  byId(id).children[2].textContent = second;
}

/** @param {string} id @param {boolean} applies @param {Amount} amount */
function fillAmount(id, applies, amount) {
  const { period } = amount;
  if (!isDiff) {
    fillLine(id, applies, formatShare(period, totalPeriod()), formatPeriod(period, scene.graph));
    return;
  }
  const change = new Change(amount, scene);
  fillLine(id, applies && amount.samples + period > 0, change.sides, change.verdict);
  /** @type {HTMLElement} */ (byId(id).children[2]).dataset.change = data.changes[change.kind][0];
}

/** @param {Frame} frame */
function fillTooltip({ first, end, row, label }) {
  const { stacks, graph } = scene;
  const isCrowd = label === NO_LABEL;
  const [name, binary] = isCrowd ? ["Frames too narrow to draw", ""] : graph.labels[label];
  const total = stacks.amount(first, end);
  const isInsideZoom = scene.isZoomed && row >= scene.zoom.depth && !isDiff;
  const counts = isDiff ? [total.oldSamples, total.samples - total.oldSamples] : [total.samples];

  byId("name").textContent = fitName(name, LONGEST_TOOLTIP_NAME);
  byId("origin").textContent = isCrowd
    ? "click to zoom in"
    : kindOf(graph, label) + (binary && ` in ${binary}`);
  fillAmount("total", true, total);
  const hasSelf = !isCrowd && (!stacks.isInverted || (row === 0 && !scene.isMerged));
  fillAmount("self", hasSelf, stacks.self(first, end, row));
  byId("hint").hidden = isCrowd;
  fillLine("of-zoom", isInsideZoom, formatShare(total.period, zoomedPeriod()), "");
  fillLine("samples", true, counts.map((count) => count.toLocaleString("en")).join(" → "), "");
}

/** @param {Frame} frame @param {number} [pointerX] */
function placeTooltip(frame, pointerX) {
  const [tooltip, outline] = [byId("tooltip"), byId("outline")];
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
