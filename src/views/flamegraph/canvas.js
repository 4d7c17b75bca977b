// Paints the rows that are in view. The canvas stays the size of the window while an empty
// element scrolls behind it, so stacks can be of any depth.
/* exported FlameCanvas */

const ROW_HEIGHT = 19;
const TEXT_INSET = 4;
const FONT = '11.5px ui-monospace, "DejaVu Sans Mono", Menlo, Consolas, monospace';

class FlameCanvas {
  /** @param {HTMLCanvasElement} canvas @param {HTMLElement} scroller @param {HTMLElement} extent */
  constructor(canvas, scroller, extent) {
    this.canvas = canvas;
    this.scroller = scroller;
    this.extent = extent;
    this.context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    this.growsDown = false;
    this.rootDistance = 0;
    // What is painted and what is pointed at both go by these.
    this.width = 0;
    this.height = 0;
  }

  measure() {
    this.width = this.scroller.clientWidth;
    this.height = this.scroller.clientHeight;
  }

  get isResized() {
    return this.width !== this.scroller.clientWidth || this.height !== this.scroller.clientHeight;
  }

  /** Notes how far the root's edge has been scrolled out of view. */
  readScroll() {
    const { scrollTop, scrollHeight } = this.scroller;
    this.rootDistance = this.growsDown ? scrollTop : scrollHeight - this.height - scrollTop;
  }

  /** @param {number} rootDistance */
  scrollTo(rootDistance) {
    const slack = this.scroller.scrollHeight - this.height;
    this.scroller.scrollTop = this.growsDown ? rootDistance : slack - rootDistance;
    this.readScroll();
  }

  /**
   * Rows stay where they are, as far as they can.
   * @param {Scene} scene
   */
  fit({ rows, stacks }) {
    this.growsDown = stacks.isInverted;
    this.canvas.style.height = `${this.height}px`;
    this.extent.style.height = `${Math.max(rows.length * ROW_HEIGHT, this.height)}px`;
    this.scrollTo(this.rootDistance);
  }

  /**
   * Scrolls as little as shows these rows, or the first.
   * @param {number} first @param {number} last
   */
  reveal(first, last) {
    const least = (last + 1) * ROW_HEIGHT - this.height;
    this.scrollTo(Math.min(Math.max(this.rootDistance, least), first * ROW_HEIGHT));
  }

  /** @param {number} row */
  topOf(row) {
    const distance = row * ROW_HEIGHT - this.rootDistance;
    return this.growsDown ? distance : this.height - distance - ROW_HEIGHT;
  }

  /** @param {number} y */
  rowAt(y) {
    return Math.floor(((this.growsDown ? y : this.height - y) + this.rootDistance) / ROW_HEIGHT);
  }

  /** @param {Scene} scene */
  paint(scene) {
    const { graph, stacks, zoom, rows, matches } = scene;
    const { canvas, context } = this;
    const ratio = window.devicePixelRatio;
    const snap = (/** @type {number} */ length) => Math.round(length * ratio) / ratio;
    const style = getComputedStyle(canvas);
    const [ink, fadedInk, crowdColour, matchColour] = ["ink", "text", "crowd", "match"].map(
      (name) => style.getPropertyValue(`--${name}`),
    );

    canvas.width = Math.round(this.width * ratio);
    canvas.height = Math.round(this.height * ratio);
    context.scale(ratio, ratio);
    context.font = FONT;
    context.textBaseline = "middle";
    const characterWidth = context.measureText("m").width;

    const isMatch = (/** @type {Frame} */ { label, first, end, row }) =>
      matches !== undefined &&
      (label === NO_LABEL
        ? matches.lastRows.subarray(first, end).some(
            (last, i) => last >= row && stacks.sampleCount(first + i, first + i + 1),
          )
        : matches.labels[label]);

    const firstRow = Math.max(Math.floor(this.rootDistance / ROW_HEIGHT), 0);
    for (const frames of rows.slice(firstRow, firstRow + this.height / ROW_HEIGHT + 2)) {
      const top = snap(this.topOf(frames[0].row));
      for (const frame of frames) {
        const left = snap(frame.x);
        const width = snap(frame.x + frame.width) - left;
        if (!width) continue;
        const isCrowd = frame.label === NO_LABEL;
        const gap = width > 3 ? 1 / ratio : 0;
        const standsOut = isMatch(frame);
        const isFaded = !standsOut && (matches !== undefined || frame.row < zoom.depth - 1);
        const amount = isDiff && !isCrowd && stacks.amount(frame.first, frame.end);
        const change = amount && new Change(amount, scene);
        const [name, , , colour] = graph.labels[frame.label] || ["…", "", 0, crowdColour];

        context.globalAlpha = isFaded ? 0.35 : standsOut && isCrowd ? 0.5 : 1;
        context.fillStyle = change ? change.colour : standsOut ? matchColour : colour;
        context.fillRect(left, top, width - gap, snap(ROW_HEIGHT - 1));

        const room = Math.floor((width - 2 * TEXT_INSET) / characterWidth);
        if (room < 1) continue;
        const text = fitLabel(name, change ? change.note : "", room);
        context.globalAlpha = 1;
        context.fillStyle = isFaded || isCrowd ? fadedInk : ink;
        context.fillText(text, left + TEXT_INSET, top + ROW_HEIGHT / 2, width - TEXT_INSET);
      }
    }
  }
}
