// The stacks of one event, sorted, in typed arrays. No tree is built: a frame is a run of
// neighbouring stacks that agree from the root up to its row, and running sums give its width.
/* exported readStacks, invertStacks, searchStacks */

/**
 * @typedef {object} GraphData One event, as html.c writes it.
 * @property {string} event
 * @property {boolean} countsNanoseconds
 * @property {boolean} hasCallers
 * @property {number} stackCount
 * @property {number} entryCount The sum of the stacks' depths.
 * @property {[name: string, binary: string, kind: number, colour: string][]} labels
 * @property {string} stacks Packed numbers. For each stack: samples, period, depth, the rows that
 *   it shares with the one before, and the labels of the other rows.
 */

const NO_LABEL = -1;

class Stacks {
  /** @param {number} count @param {number} entryCount @param {boolean} isInverted */
  constructor(count, entryCount, isInverted) {
    this.count = count;
    this.isInverted = isInverted;
    this.entries = new Int32Array(entryCount);
    // Each of these holds the sum over all stacks before the one at that index.
    this.offsets = new Uint32Array(count + 1);
    this.periods = new Float64Array(count + 1);
    this.samples = new Float64Array(count + 1);
  }

  /** @param {number} stack @param {number} samples @param {number} period @param {number} depth */
  setSize(stack, samples, period, depth) {
    this.samples[stack + 1] = this.samples[stack] + samples;
    this.periods[stack + 1] = this.periods[stack] + period;
    this.offsets[stack + 1] = this.offsets[stack] + depth;
  }

  /** @param {number} stack */
  depth(stack) {
    return this.offsets[stack + 1] - this.offsets[stack];
  }

  /** @param {number} stack @param {number} row */
  label(stack, row) {
    return row < this.depth(stack) ? this.entries[this.offsets[stack] + row] : NO_LABEL;
  }

  /** @param {number} first @param {number} end */
  period(first, end) {
    return this.periods[end] - this.periods[first];
  }

  /** @param {number} first @param {number} end */
  sampleCount(first, end) {
    return this.samples[end] - this.samples[first];
  }

  /**
   * Where the run that starts at `first` ends, among stacks that agree below `row`.
   * @param {number} first @param {number} end @param {number} row
   */
  endOfRun(first, end, row) {
    const label = this.label(first, row);
    let inside = first;
    while (end - inside > 1) {
      const middle = (inside + end) >>> 1;
      if (this.label(middle, row) === label) inside = middle;
      else end = middle;
    }
    return end;
  }

  /**
   * The period of the samples that were taken in a frame itself, not in what it called.
   * @param {number} first @param {number} end @param {number} row
   */
  selfPeriod(first, end, row) {
    if (this.isInverted) return row === 0 ? this.period(first, end) : 0;
    return this.depth(end - 1) === row + 1 ? this.period(end - 1, end) : 0;
  }
}

/**
 * Reads numbers of five bits a character, lowest first; the sixth says that more follow.
 * @param {string} text
 */
function numberReader(text) {
  const digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  const values = Int8Array.from({ length: 128 }, (_, c) => digits.indexOf(String.fromCharCode(c)));
  let position = 0;
  return () => {
    for (let number = 0, scale = 1; ; scale *= 32) {
      const value = values[text.charCodeAt(position++)];
      number += (value & 31) * scale;
      if (!(value & 32)) return number;
    }
  };
}

/** @param {GraphData} graph */
function readStacks(graph) {
  const stacks = new Stacks(graph.stackCount, graph.entryCount, false);
  const { entries, offsets } = stacks;
  const next = numberReader(graph.stacks);
  for (let stack = 0, previous = 0; stack < stacks.count; previous = offsets[stack++]) {
    stacks.setSize(stack, next(), next(), next());
    const shared = next();
    entries.copyWithin(offsets[stack], previous, previous + shared);
    for (let i = offsets[stack] + shared; i < offsets[stack + 1]; i++) entries[i] = next();
  }
  return stacks;
}

/**
 * The same stacks, read from the leaf. The functions with the most self time come first.
 * @param {Stacks} stacks @param {number} labelCount
 */
function invertStacks(stacks, labelCount) {
  const { count, entries, offsets } = stacks;
  const self = new Float64Array(labelCount);
  for (let stack = 0; stack < count; stack++) {
    self[entries[offsets[stack + 1] - 1]] += stacks.period(stack, stack + 1);
  }

  // A thread ends every stack and occurs nowhere else, so two stacks differ before either ends.
  const order = Array.from({ length: count }, (_, stack) => stack).sort((a, b) => {
    let i = offsets[a + 1] - 1;
    let k = offsets[b + 1] - 1;
    for (; i > offsets[a] && entries[i] === entries[k]; i--) k--;
    return self[entries[k]] - self[entries[i]] || entries[i] - entries[k];
  });

  const inverted = new Stacks(count, entries.length, true);
  order.forEach((from, to) => {
    const period = stacks.period(from, from + 1);
    inverted.setSize(to, stacks.sampleCount(from, from + 1), period, stacks.depth(from));
    for (let i = offsets[from + 1], k = inverted.offsets[to]; i > offsets[from]; ) {
      inverted.entries[k++] = entries[--i];
    }
  });
  return inverted;
}

/**
 * @typedef {object} Matches
 * @property {boolean[]} labels
 * @property {Int32Array} lastRows For each stack, the last row that matches, or -1.
 * @property {Float64Array} periods Running sums over the stacks that match, each counted once.
 */

/**
 * @param {Stacks} stacks @param {GraphData} graph @param {string} search
 * @returns {Matches}
 */
function searchStacks(stacks, graph, search) {
  const { count, entries, offsets } = stacks;
  const matches = matcherFor(search);
  const labels = graph.labels.map(([name]) => matches(name));
  const lastRows = new Int32Array(count);
  const periods = new Float64Array(count + 1);
  for (let stack = 0; stack < count; stack++) {
    let row = stacks.depth(stack) - 1;
    while (row >= 0 && !labels[entries[offsets[stack] + row]]) row--;
    lastRows[stack] = row;
    periods[stack + 1] = periods[stack] + (row < 0 ? 0 : stacks.period(stack, stack + 1));
  }
  return { labels, lastRows, periods };
}
