// What is shown is named by the address, after its '#', so the browser's history steps through
// zooms and a link opens the same view. It holds names, ids and times, and no place in a list: the
// page may have been drawn again since.
/* exported Address, keyOf, formatZoom, parseZoom */

const HISTORY_RETRY_MS = 1000;

class Address {
  constructor() {
    this.parts = new URLSearchParams();
    this.retry = 0;
  }

  readLocation() {
    clearTimeout(this.retry);
    this.parts = new URLSearchParams(location.hash.slice(1));
  }

  /** @param {string} name */
  get(name) {
    return this.parts.get(name) || "";
  }

  /** @param {Record<string, string>} changes An empty value removes its part. */
  with(changes) {
    const parts = new URLSearchParams(this.parts);
    for (const [name, value] of Object.entries(changes)) {
      if (value) parts.set(name, value);
      else parts.delete(name);
    }
    return String(parts).replace(/%2C/g, ",").replace(/%3A/g, ":");
  }

  /**
   * Yields whether that changed it.
   * @param {Record<string, string>} changes @param {boolean} amendsLastStep
   */
  change(changes, amendsLastStep) {
    const text = this.with(changes);
    if (text === this.with({})) return false;
    this.parts = new URLSearchParams(text);
    this.writeLocation(amendsLastStep);
    return true;
  }

  /**
   * Browsers refuse or ignore changes that come as fast as those of a key that is held down.
   * @param {boolean} amendsLastStep
   */
  writeLocation(amendsLastStep) {
    const text = this.with({});
    try {
      history[amendsLastStep ? "replaceState" : "pushState"](null, "", `#${text}`);
    } catch (tooOften) {
      // It is tried again below.
    }
    clearTimeout(this.retry);
    if (location.hash.slice(1) === text) return;
    this.retry = setTimeout(() => this.writeLocation(true), HISTORY_RETRY_MS);
  }
}

/**
 * A few letters that stand for a name of any length.
 * @param {string} name
 */
function keyOf(name) {
  let [low, high] = [0x811c9dc5, 0x9e3779b9];
  for (let i = 0; i < name.length; i++) {
    low = Math.imul(low ^ name.charCodeAt(i), 0x01000193);
    high = Math.imul(high ^ name.charCodeAt(i), 0x5bd1e995);
  }
  return ((high >>> 23) * 2 ** 32 + (low >>> 0)).toString(36);
}

/** @type {WeakMap<object, string>} */
const labelKeys = new WeakMap();

/** @param {GraphData} graph @param {number} label */
function keyOfLabel(graph, label) {
  const described = graph.labels[label];
  const key = labelKeys.get(described) || keyOf(described.slice(0, 3).join("\n"));
  labelKeys.set(described, key);
  return key;
}

/**
 * The frames from the root, as "a.b.c". A crowd's last step is its first and last frame, as "c-f".
 * @param {GraphData} graph @param {Stacks} stacks @param {Frame} frame
 */
function formatZoom(graph, stacks, { first, end, row, label }) {
  const key = (/** @type {number} */ stack, /** @type {number} */ at) =>
    keyOfLabel(graph, stacks.label(stack, at));
  const path = Array.from({ length: row + 1 }, (_, at) => key(first, at)).join(".");
  return label === NO_LABEL ? `${path}-${key(end - 1, row)}` : path;
}

/**
 * Yields nothing if these stacks have no such frame.
 * @param {GraphData} graph @param {Stacks} stacks @param {string} text @returns {Zoom | undefined}
 */
function parseZoom(graph, stacks, text) {
  /** @param {Zoom} parent @param {string} key */
  function findChild({ first, end, depth }, key) {
    for (let next; first < end && depth < stacks.depth(first); first = next) {
      next = stacks.endOfRun(first, end, depth);
      if (keyOfLabel(graph, stacks.label(first, depth)) === key) return { first, end: next };
    }
    return undefined;
  }

  let zoom = { first: 0, end: stacks.count, depth: 0 };
  for (const step of text ? text.split(".") : []) {
    const parent = zoom;
    const ends = step.split("-").map((key) => findChild(parent, key));
    const [left, right] = [ends[0], ends[ends.length - 1]];
    if (!left || !right || left.first >= right.end) return undefined;
    zoom = { first: left.first, end: right.end, depth: parent.depth + (ends.length > 1 ? 0 : 1) };
  }
  return zoom;
}
