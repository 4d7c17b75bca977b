// The stacks of one event, sorted, in typed arrays. No tree is built: a frame is a run of
// neighbouring stacks that agree from the root up to its row, and running sums give its width.
/* exported readStacks, invertStacks, findLabels, sumMatches */

/**
 * @typedef {object} GraphData One event, as html.c writes it.
 * @property {string} event
 * @property {boolean} countsNanoseconds
 * @property {boolean} hasCallers
 * @property {number} stackCount
 * @property {number} entryCount The sum of the stacks' depths.
 * @property {number} cellCount
 * @property {[name: string, binary: string, kind: number, colour: string][]} labels
 * @property {string} stacks Packed numbers. For each stack: its depth, the rows that it shares
 *   with the one before, and the labels of the other rows.
 * @property {string} cells See Cells.
 */

const NO_LABEL = -1;

class Stacks {
  /** @param {number} count @param {number} entryCount @param {boolean} isInverted */
  constructor(count, entryCount, isInverted) {
    this.count = count;
    this.isInverted = isInverted;
    this.entries = new Int32Array(entryCount);
    // Where each stack is in the upright order, which cells go by.
    this.origins = Uint32Array.from({ length: count }, (_, stack) => stack);
    // The rows that each upright stack shares with the one before, and a last 0.
    this.shared = new Uint32Array(count + 1);
    // Each of these holds the sum over all stacks before the one at that index.
    this.offsets = new Uint32Array(count + 1);
    this.sums = newSums(count + 1);
  }

  /** @param {Sums} weights In the upright order. */
  weigh(weights) {
    for (const name of SUM_NAMES) {
      const [sums, own] = [this.sums[name], weights[name]];
      for (let i = 0; i < this.count; i++) sums[i + 1] = sums[i] + own[this.origins[i]];
    }
  }

  /**
   * 1 for each of these stacks, in the upright order.
   * @param {{first: number, end: number}} run @param {Matches} [matches] Only those that match.
   */
  maskOf({ first, end }, matches) {
    const mask = new Uint8Array(this.count);
    for (let stack = first; stack < end; stack++) {
      if (!matches || matches.lastRows[stack] >= 0) mask[this.origins[stack]] = 1;
    }
    return mask;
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
    return this.sums.periods[end] - this.sums.periods[first];
  }

  /** @param {number} first @param {number} end */
  sampleCount(first, end) {
    return this.sums.samples[end] - this.sums.samples[first];
  }

  /** @param {number} first @param {number} end @returns {Amount} */
  amount(first, end) {
    const { oldPeriods, oldSamples } = this.sums;
    return {
      period: this.period(first, end),
      samples: this.sampleCount(first, end),
      oldPeriod: oldPeriods[end] - oldPeriods[first],
      oldSamples: oldSamples[end] - oldSamples[first],
    };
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
   * The samples that were taken in a frame itself, not in what it called.
   * @param {number} first @param {number} end @param {number} row
   */
  self(first, end, row) {
    if (this.isInverted) return this.amount(row === 0 ? first : end, end);
    return this.amount(this.depth(end - 1) === row + 1 ? end - 1 : end, end);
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
    offsets[stack + 1] = offsets[stack] + next();
    const shared = (stacks.shared[stack] = next());
    entries.copyWithin(offsets[stack], previous, previous + shared);
    for (let i = offsets[stack] + shared; i < offsets[stack + 1]; i++) entries[i] = next();
  }
  return stacks;
}

/**
 * The same stacks, read from the leaf. The functions with the most self time come first.
 * @param {Stacks} stacks @param {number} labelCount @param {Sums} weights
 */
function invertStacks(stacks, labelCount, weights) {
  const { count, entries, offsets } = stacks;
  const self = new Float64Array(labelCount);
  for (let stack = 0; stack < count; stack++) {
    self[entries[offsets[stack + 1] - 1]] += weights.periods[stack];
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
    inverted.origins[to] = from;
    inverted.offsets[to + 1] = inverted.offsets[to] + stacks.depth(from);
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
 */

/** @param {Stacks} stacks @param {boolean[]} labels @returns {Matches} */
function findLabels(stacks, labels) {
  const { count, entries, offsets } = stacks;
  const lastRows = new Int32Array(count);
  for (let stack = 0; stack < count; stack++) {
    let row = stacks.depth(stack) - 1;
    while (row >= 0 && !labels[entries[offsets[stack] + row]]) row--;
    lastRows[stack] = row;
  }
  return { labels, lastRows };
}

/**
 * Each stack that matches counts once.
 * @param {Stacks} stacks @param {Matches} matches @param {{first: number, end: number}} among
 */
function sumMatches(stacks, { lastRows }, { first, end }) {
  const sum = noAmount();
  for (let stack = first; stack < end; stack++) {
    if (lastRows[stack] >= 0) addAmount(sum, stacks.amount(stack, stack + 1));
  }
  return sum;
}
