// The table of functions, for the stacks that are in view.
/* exported FunctionTable */

/** @typedef {{label: number, self: Amount, total: Amount}} FunctionRow */

// In pixels: the swatch and padding of a name, and a generous character.
const NAME_INSET = 32;
const NAME_CHARACTER_WIDTH = 6.6;

/**
 * A sample counts once for a function, however often its stack has it.
 * @param {Scene} scene @returns {FunctionRow[]}
 */
function sumFunctions({ graph, stacks, zoom }) {
  const { entries, offsets, isInverted } = stacks;
  const [self, total] = [newSums(graph.labels.length), newSums(graph.labels.length)];
  const lastStacks = new Int32Array(graph.labels.length).fill(-1);

  /** @param {Sums} sums @param {number} label @param {Amount} amount */
  function add(sums, label, amount) {
    sums.periods[label] += amount.period;
    sums.samples[label] += amount.samples;
    if (!amount.oldSamples) return;
    sums.oldPeriods[label] += amount.oldPeriod;
    sums.oldSamples[label] += amount.oldSamples;
  }

  for (let stack = zoom.first; stack < zoom.end; stack++) {
    if (!stacks.sampleCount(stack, stack + 1)) continue;
    const amount = stacks.amount(stack, stack + 1);
    // The thread, at one end, is no function.
    const first = offsets[stack] + (isInverted ? 0 : 1);
    const end = offsets[stack + 1] - (isInverted ? 1 : 0);
    add(self, entries[isInverted ? first : end - 1], amount);
    for (let i = first; i < end; i++) {
      if (lastStacks[entries[i]] !== stack) add(total, entries[i], amount);
      lastStacks[entries[i]] = stack;
    }
  }
  return graph.labels.flatMap((_, label) =>
    total.samples[label]
      ? [{ label, self: amountAt(self, label), total: amountAt(total, label) }]
      : [],
  );
}

/** @returns {Column<FunctionRow>[]} */
function functionColumns() {
  /** @type {Column<FunctionRow>[]} */
  const names = [
    {
      title: "Function",
      type: "name",
      key: ({ label }) => scene.graph.labels[label][0].toLowerCase(),
      fill({ label, total }, cell, width) {
        const [name, , kind, colour] = scene.graph.labels[label];
        cell.textContent = fitName(name, Math.floor((width - NAME_INSET) / NAME_CHARACTER_WIDTH));
        cell.title = `${fitName(name, LONGEST_TOOLTIP_NAME)}\n${data.kinds[kind][0]}`;
        cell.style.setProperty("--colour", isDiff ? new Change(total, scene).colour : colour);
      },
    },
    { title: "Binary", type: "text", key: ({ label }) => scene.graph.labels[label][1] },
  ];
  const self = (/** @type {FunctionRow} */ row) => row.self;
  const total = (/** @type {FunctionRow} */ row) => row.total;
  if (isDiff) return [...names, changeColumn("Self", self), changeColumn("Total", total)];
  return [
    ...names,
    { title: "Samples", type: "number", key: (row) => row.self.samples },
    shareColumn("Self", self, totalPeriod),
    shareColumn("Total", total, totalPeriod),
  ];
}

class FunctionTable {
  /** @param {HTMLElement} panel @param {(label: number) => void} pick */
  constructor(panel, pick) {
    this.panel = panel;
    /** @type {FunctionRow[] | undefined} */
    this.rows = undefined;
    this.table = new SortedTable(
      panel,
      functionColumns(),
      "Self",
      ({ label }) => label === scene.marked,
      ({ label }) => pick(label),
    );
  }

  /** After a change in the stacks that count. */
  forget() {
    this.rows = undefined;
  }

  /** A search narrows it to the functions that match. */
  show() {
    const { searched } = scene;
    const rows = this.panel.hidden ? [] : this.rows || (this.rows = sumFunctions(scene));
    this.table.show(searched ? rows.filter(({ label }) => searched[label]) : rows);
  }
}
