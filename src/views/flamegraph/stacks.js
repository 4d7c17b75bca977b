// The stacks of one event, sorted, in typed arrays. No tree is built: a frame is a run of
// neighbouring stacks that agree from the root up to its row, and running sums give its width.
/* exported readStacks, rerootStacks, findLabels, sumWeights */

/**
 * @typedef {object} GraphData One event, as html.c writes it.
 * @property {string} event
 * @property {boolean} countsNanoseconds
 * @property {boolean} hasCallers
 * @property {boolean} isWallTime
 * @property {boolean} hidesIdle
 * @property {number} stackCount
 * @property {number} entryCount The sum of the stacks' depths.
 * @property {number} cellCount
 * @property {[name: string, binary: string, kind: number, colour: string][]} labels
 * @property {string} stacks Packed numbers. For each stack: its depth, the rows that it shares
 *   with the one before, and the labels of the other rows.
 * @property {string} cells See Cells.
 * @property {string} lines See linesOf().
 * @property {Listing[]} listings
 */

const NO_LABEL = -1;

class Stacks {
  /** @param {number} count @param {number} entryCount @param {boolean} isInverted */
  constructor(count, entryCount, isInverted) {
    this.count = count;
    this.uprightCount = count;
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

  /**
   * Both are in the upright order.
   * @param {Sums} weights @param {Uint8Array} [mask] 1 for each stack that counts.
   */
  weigh(weights, mask) {
    for (const name of SUM_NAMES) {
      const [sums, own] = [this.sums[name], weights[name]];
      for (let i = 0; i < this.count; i++) {
        const origin = this.origins[i];
        sums[i + 1] = sums[i] + (!mask || mask[origin] ? own[origin] : 0);
      }
    }
  }

  /**
   * 1 for each of these stacks, in the upright order.
   * @param {{first: number, end: number}} run @param {Matches} [matches] Only those that match.
   */
  maskOf({ first, end }, matches) {
    const mask = new Uint8Array(this.uprightCount);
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
    while (first < end && this.depth(first) > row + 1) first = this.endOfRun(first, end, row + 1);
    return this.amount(first, end);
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
 * The stacks that have a root, read from there: from the outermost to the leaf, or if inverted from
 * the innermost to the thread. The functions with the most self time then come first.
 * @param {Stacks} stacks @param {boolean} isInverted @param {(label: number) => boolean} isRoot
 * @param {number} labelCount @param {Sums} weights
 */
function rerootStacks(stacks, isInverted, isRoot, labelCount, weights) {
  const { count, entries, offsets } = stacks;
  const step = isInverted ? -1 : 1;
  const self = new Float64Array(labelCount);
  const [starts, depths] = [new Uint32Array(count), new Uint32Array(count)];
  for (let stack = 0; stack < count; stack++) {
    let start = isInverted ? offsets[stack + 1] - 1 : offsets[stack];
    let depth = stacks.depth(stack);
    if (isInverted) self[entries[start]] += weights.periods[stack];
    for (; depth && !isRoot(entries[start]); depth--) start += step;
    starts[stack] = start;
    depths[stack] = depth;
  }

  const order = Array.from(depths.keys()).filter((stack) => depths[stack]);
  order.sort((a, b) => {
    let [i, k] = [starts[a], starts[b]];
    for (let left = Math.min(depths[a], depths[b]); left > 0; left--, i += step, k += step) {
      if (entries[i] === entries[k]) continue;
      return self[entries[k]] - self[entries[i]] || entries[i] - entries[k];
    }
    return depths[b] - depths[a];
  });

  const entryCount = depths.reduce((sum, depth) => sum + depth, 0);
  const rerooted = new Stacks(order.length, entryCount, isInverted);
  rerooted.uprightCount = count;
  order.forEach((from, to) => {
    const offset = rerooted.offsets[to];
    rerooted.origins[to] = from;
    rerooted.offsets[to + 1] = offset + depths[from];
    for (let row = 0; row < depths[from]; row++) {
      rerooted.entries[offset + row] = entries[starts[from] + row * step];
    }
  });
  return rerooted;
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

/** @param {Sums} weights @param {(stack: number) => boolean} counts */
function sumWeights(weights, counts) {
  const sum = noAmount();
  for (let stack = 0; stack < weights.periods.length; stack++) {
    if (counts(stack)) addAmount(sum, amountAt(weights, stack));
  }
  return sum;
}
