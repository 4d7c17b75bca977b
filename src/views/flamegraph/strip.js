// The time strip: a bar for each slice of time, across which a range is dragged.
/* exported TimeStrip, formatSeconds */

const AXIS_HEIGHT = 15;
const CLOSEST_TICKS = 80;
const AXIS_FONT = "11px system-ui, sans-serif";

/** @param {bigint} nanoseconds */
function formatSeconds(nanoseconds) {
  const digits = String(nanoseconds).padStart(10, "0");
  return `${digits.slice(0, -9)}.${digits.slice(-9)}`.replace(/\.?0*$/, "");
}

/** @param {string} text Digits, and up to nine more after a point. */
function parseSeconds(text) {
  const [whole, fraction = ""] = text.split(".");
  return BigInt(whole + fraction.padEnd(9, "0"));
}

/** @param {number} nanoseconds */
const formatOffset = (nanoseconds) => (nanoseconds ? formatBriefly(nanoseconds, true) : "0");

class TimeStrip {
  /** @param {(address: string, continuesStep: boolean) => void} onChange */
  constructor(onChange) {
    this.onChange = onChange;
    this.canvas = /** @type {HTMLCanvasElement} */ (byId("strip"));
    this.count = data.recordings.reduce((most, { sliceCount }) => Math.max(most, sliceCount), 0);
    /** @type {Slices} */
    this.range = ALL_TIME;
    /** @type {{anchor: number, hasChanged: boolean} | undefined} */
    this.drag = undefined;
    // The address that the arrow keys last led to. A run of them is one step of the history.
    this.steppedTo = "";
    this.isStale = false;
    // Several recordings share no clock, so their times count from their starts.
    this.start = data.recordings.length === 1 ? BigInt(data.recordings[0].start) : 0n;
    /** @type {string | undefined} */
    this.subject = undefined;
    this.bars = newSums(0);
    /** @type {Sums | undefined} The part of the bars that is zoomed into or found. */
    this.singled = undefined;

    byId("time").hidden = this.count < 2;
    byId("all-time").onclick = () => onChange("", false);
    this.canvas.onpointerdown = (event) => this.startDrag(event);
    this.canvas.onpointermove = (event) => this.dragTo(event);
    this.canvas.onlostpointercapture = () => (this.drag = undefined);
    this.canvas.ondblclick = () => onChange("", true);
    this.canvas.onkeydown = (event) => this.onKey(event);
  }

  /** @param {number} slice Its start, in nanoseconds. */
  timeOf(slice) {
    return this.start + BigInt(slice - 1) * BigInt(data.sliceNanoseconds);
  }

  /** @param {number} first @param {number} end @param {boolean} continuesStep */
  choose(first, end, continuesStep) {
    this.onChange(String([first, end].map((at) => formatSeconds(this.timeOf(at)))), continuesStep);
  }

  /** @param {PointerEvent} event */
  startDrag(event) {
    if (event.button) return;
    this.canvas.setPointerCapture(event.pointerId);
    this.drag = { anchor: this.sliceAt(event), hasChanged: false };
    this.dragTo(event);
  }

  /** @param {MouseEvent} event */
  sliceAt({ clientX }) {
    const { left, width } = this.canvas.getBoundingClientRect();
    const index = Math.floor(((clientX - left) / width) * this.count);
    return 1 + Math.min(Math.max(index, 0), this.count - 1);
  }

  /** @param {MouseEvent} event */
  dragTo(event) {
    const { drag, range } = this;
    if (!drag) return;
    const first = Math.min(drag.anchor, this.sliceAt(event));
    const end = Math.max(drag.anchor, this.sliceAt(event)) + 1;
    if (first === range.first && end === range.end) return;
    this.choose(first, end, drag.hasChanged);
    drag.hasChanged = true;
  }

  /**
   * The arrows move the range, or with Shift its end.
   * @param {KeyboardEvent} event
   */
  onKey(event) {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!step || event.altKey) return;
    event.stopPropagation();
    const from = this.range === ALL_TIME ? { first: 1 - step, end: 2 - step } : this.range;
    const first = event.shiftKey && this.range !== ALL_TIME ? from.first : from.first + step;
    const end = from.end + step;
    if (first < 1 || first >= end || end > this.count + 1) return;
    this.choose(first, end, this.range !== ALL_TIME && this.steppedTo === address.with({}));
    this.steppedTo = address.with({});
  }

  /**
   * Takes the range from an address, as the slices that it touches.
   * @param {string} text
   */
  read(text) {
    const ends = /^\d+(\.\d{1,9})?,\d+(\.\d{1,9})?$/.test(text) ? text.split(",") : [];
    const [from, to] = ends.map((at) => Number(parseSeconds(at) - this.start));
    const first = Math.max(1 + Math.floor(from / data.sliceNanoseconds), 1);
    const end = 1 + Math.min(Math.ceil(to / data.sliceNanoseconds), this.count);
    const isValid = first < end;
    const offset = (/** @type {number} */ slice) => (slice - 1) * data.sliceNanoseconds;
    this.range = isValid ? { first, end } : ALL_TIME;
    this.isStale = text !== "" && !isValid;

    byId("all-time").hidden = !isValid;
    byId("range").classList.toggle("hint", !isValid);
    byId("range").textContent = isValid
      ? `${formatOffset(offset(first))} – ${formatOffset(offset(end))}`
      : `Drag to select a time${isDiff ? "; the old recording is grey" : ""}`;
    return this.range;
  }

  /**
   * @param {Scene} scene @param {Uint8Array | undefined} mask The stacks that stand out.
   * @param {string} subject Names all of the scene but its time, which the bars do not depend on.
   */
  show({ cells, filter }, mask, subject) {
    if (subject !== this.subject) {
      this.bars = cells.bySlice(filter.threads);
      this.singled = mask && cells.bySlice(filter.threads, mask);
      this.subject = subject;
    }
    this.paint();
  }

  paint() {
    const { canvas, count, range } = this;
    const { clientWidth: width, clientHeight: height } = canvas;
    if (!width) return;
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    const style = getComputedStyle(canvas);
    const colour = (/** @type {string} */ name) => style.getPropertyValue(`--${name}`);
    const floor = height - AXIS_HEIGHT;
    const leftOf = (/** @type {number} */ slice) => Math.round(((slice - 1) * width) / count);

    canvas.width = Math.round(width * devicePixelRatio);
    canvas.height = Math.round(height * devicePixelRatio);
    context.scale(devicePixelRatio, devicePixelRatio);

    // A diff has two bars in each slice: old, then new.
    /** @param {Sums} sums @param {number} i */
    const sidesOf = ({ periods, oldPeriods }, i) =>
      isDiff ? [oldPeriods[i], periods[i] - oldPeriods[i]] : [periods[i]];
    const slices = Array.from({ length: count }, (_, i) => i + 1);
    const tallest = Math.max(...slices.flatMap((slice) => sidesOf(this.bars, slice)));

    /** @param {Sums} sums @param {string} name @param {number} alpha */
    const paintBars = (sums, name, alpha) => {
      for (const slice of slices) {
        const room = leftOf(slice + 1) - leftOf(slice);
        context.globalAlpha = alpha * (slice >= range.first && slice < range.end ? 1 : 0.4);
        sidesOf(sums, slice).forEach((period, side, { length }) => {
          const barWidth = (room > 4 ? room - 1 : room) / length;
          const barHeight = period ? Math.max(((floor - 3) * period) / tallest, 1) : 0;
          context.fillStyle = colour(side + 1 < length ? "old-bar" : name);
          context.fillRect(leftOf(slice) + side * barWidth, floor, barWidth, -barHeight);
        });
      }
      context.globalAlpha = 1;
    };
    paintBars(this.bars, "bar", this.singled ? 0.3 : 1);
    if (this.singled) paintBars(this.singled, scene.matches ? "match" : "bar", 1);

    context.fillStyle = context.strokeStyle = colour("text");
    if (range !== ALL_TIME) {
      const left = leftOf(range.first);
      context.strokeRect(left + 0.5, 0.5, leftOf(range.end) - left - 1, floor - 1);
    }
    this.paintAxis(context, width, floor);
  }

  /** @param {CanvasRenderingContext2D} context @param {number} width @param {number} floor */
  paintAxis(context, width, floor) {
    const perPixel = (this.count * data.sliceNanoseconds) / width;
    const decade = 10 ** Math.floor(Math.log10(CLOSEST_TICKS * perPixel));
    const step = decade * ([1, 2, 5].find((n) => n * decade >= CLOSEST_TICKS * perPixel) || 10);

    context.font = AXIS_FONT;
    context.globalAlpha = 0.6;
    for (let time = 0; time / perPixel < width - CLOSEST_TICKS / 2; time += step) {
      const x = Math.round(time / perPixel);
      context.fillRect(x, floor, 1, 5);
      context.fillText(formatOffset(time), x + 4, floor + AXIS_HEIGHT - 3);
    }
  }
}
