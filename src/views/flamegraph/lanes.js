// A lane for each thread: when it ran, waited for a CPU and was blocked.
/* exported Lanes */

/**
 * @typedef {object} Lane
 * @property {Choice} choice
 * @property {string} name
 * @property {Float64Array} periods By state, then slice.
 * @property {number} running In all of the recording.
 * @property {number[]} chosen By state, in the selected time.
 */

const LANE_HEIGHT = 14;
const STATE_TITLES = ["Running", "Waiting", "Blocked"];
const STATE_MEANINGS = ["On a CPU", "Runnable, and waiting for a CPU", "Asleep, or in I/O"];

/** @param {Loaded} loaded @param {number} length The slices of a lane, and one for no time. */
function sumLanes(loaded, length) {
  const { stacks, threads, slices, periods, isOld } = loaded.cells;
  const states = Uint8Array.from({ length: loaded.upright.count }, (_, i) => stateOf(loaded, i));
  /** @type {Lane[]} */
  const lanes = [];
  /** @type {Lane[]} */
  const byThread = [];
  for (const choice of threadPicker.choices) {
    for (const side of new Set(choice.threads.map((thread) => isOld[thread]))) {
      const name = isDiff ? `${choice.name} (${side ? "old" : "new"})` : captionOf(choice);
      const empty = new Float64Array(STATES.length * length);
      const lane = { choice, name, periods: empty, running: 0, chosen: [] };
      for (const thread of choice.threads) if (isOld[thread] === side) byThread[thread] = lane;
      lanes.push(lane);
    }
  }
  for (let cell = 0; cell < stacks.length; cell++) {
    const [lane, state] = [byThread[threads[cell]], states[stacks[cell]]];
    lane.periods[state * length + slices[cell]] += periods[cell];
    if (!state) lane.running += periods[cell];
  }
  return lanes;
}

class Lanes {
  constructor() {
    const [graph] = data.graphs;
    this.panel = byId("lanes");
    this.length = strip.count + 1;
    this.lanes = graph.isWallTime && strip.count > 1 ? sumLanes(load(graph), this.length) : [];

    /** @type {Column<Lane>[]} */
    const columns = [
      { title: "Thread", type: "name", key: ({ name }) => name },
      {
        title: "Over time",
        type: "lane",
        key: ({ running }) => running,
        fill: (lane, cell, width) => this.paintLane(lane, cell, width),
      },
      ...STATE_TITLES.map(stateColumn),
    ];
    this.table = new SortedTable(
      this.panel,
      columns,
      "Over time",
      ({ choice }) => threadPicker.picked.has(choice),
      ({ choice }) => threadPicker.toggle(choice),
    );
    STATE_TITLES.forEach((title, state) => {
      const key = addElement(this.table.headings[1], "span", "key", title.toLowerCase());
      key.style.setProperty("--colour", `var(--${STATES[state]})`);
      key.title = STATE_MEANINGS[state];
    });
    this.panel.style.setProperty("--rows", String(this.lanes.length));
    this.panel.onpointerdown = (event) => {
      if (event.target instanceof HTMLCanvasElement) strip.startDrag(event);
    };
    byId("show-lanes").hidden = !this.lanes.length;
    this.setShown(this.lanes.length > 0);
  }

  /** @param {boolean} isShown */
  setShown(isShown) {
    this.panel.hidden = !isShown || !this.lanes.length;
    byId("show-lanes").setAttribute("aria-pressed", String(isShown));
  }

  /** The strip then lies above the lanes, with the same times. */
  show() {
    const { style } = strip.canvas;
    if (this.panel.hidden) {
      style.marginLeft = style.width = "";
      return;
    }
    const { first, end } = strip.range;
    for (const lane of this.lanes) {
      lane.chosen = STATES.map((_, state) => {
        let sum = 0;
        for (let slice = first; slice < Math.min(end, this.length); slice++) {
          sum += lane.periods[state * this.length + slice];
        }
        return sum;
      });
    }
    this.table.show(this.lanes);
    const { left, width } = this.table.headings[1].getBoundingClientRect();
    style.marginLeft = `${left - this.panel.getBoundingClientRect().left}px`;
    style.width = `${width}px`;
  }

  /**
   * Each slice is divided from the bottom up, by the time that it had in each state.
   * @param {Lane} lane @param {HTMLElement} cell @param {number} width
   */
  paintLane({ periods }, cell, width) {
    const picture = cell.querySelector("canvas") || addElement(cell, "canvas");
    const context = /** @type {CanvasRenderingContext2D} */ (picture.getContext("2d"));
    const style = getComputedStyle(this.panel);
    const colours = STATES.map((state) => style.getPropertyValue(`--${state}`));
    const { count, range } = strip;
    picture.width = Math.round(width * devicePixelRatio);
    picture.height = Math.round(LANE_HEIGHT * devicePixelRatio);

    const leftOf = (/** @type {number} */ slice) =>
      Math.round(((slice - 1) * picture.width) / count);
    for (let slice = 1; slice <= count; slice++) {
      const parts = STATES.map((_, state) => periods[state * this.length + slice]);
      const sum = parts.reduce((a, b) => a + b);
      const scale = picture.height / Math.max(sum, data.sliceNanoseconds);
      let floor = picture.height;
      context.globalAlpha = slice >= range.first && slice < range.end ? 1 : 0.35;
      parts.forEach((period, state) => {
        context.fillStyle = colours[state];
        context.fillRect(leftOf(slice), floor, leftOf(slice + 1) - leftOf(slice), -period * scale);
        floor -= period * scale;
      });
    }
  }
}

/** @param {string} title @param {number} state @returns {Column<Lane>} */
const stateColumn = (title, state) => ({
  title,
  type: "number",
  key: ({ chosen }) => chosen[state],
  fill({ chosen }, cell) {
    cell.textContent = chosen[state] ? formatBriefly(Math.round(chosen[state]), true) : "";
  },
});
