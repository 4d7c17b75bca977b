// The table of functions, for the stacks that are in view.
/* exported FunctionTable, fillFunctionName */

/** @typedef {{label: number, self: Amount, total: Amount}} FunctionRow */

// In pixels: the swatch and padding of a name, and a generous character.
const NAME_INSET = 32;
const NAME_CHARACTER_WIDTH = 6.6;

/**
 * Walks the upright stacks with a running sum. A function's total is what that sum grows by while
 * the function is open, so recursion counts once and the rows that neighbours share cost nothing.
 * @param {Scene} scene @returns {FunctionRow[]}
 */
function sumFunctions({ graph, upright, weights, functionOf, scope }) {
  const { count, entries, offsets, shared } = upright;
  const [self, total] = [newSums(graph.labels.length), newSums(graph.labels.length)];
  const openCounts = new Int32Array(graph.labels.length);

  for (const name of SUM_NAMES.slice(0, isDiff ? 4 : 2)) {
    const [own, selves, totals] = [weights[name], self[name], total[name]];
    for (let stack = 0, sum = 0; stack < count; stack++) {
      const [start, end] = [offsets[stack], offsets[stack + 1]];
      // Row 0 is the thread, which is no function.
      for (let i = start + (shared[stack] || 1); i < end; i++) {
        const label = functionOf[entries[i]];
        if (openCounts[label]++ === 0) totals[label] -= sum;
      }
      if (scope[stack]) {
        sum += own[stack];
        selves[functionOf[entries[end - 1]]] += own[stack];
      }
      for (let i = start + (shared[stack + 1] || 1); i < end; i++) {
        const label = functionOf[entries[i]];
        if (--openCounts[label] === 0) totals[label] += sum;
      }
    }
  }
  return Array.from(graph.labels.keys())
    .filter((label) => total.samples[label] > 0 || total.periods[label] > 0)
    .map((label) => ({ label, self: amountAt(self, label), total: amountAt(total, label) }));
}

/** @param {HTMLElement} cell @param {number} label @param {Amount} total @param {number} room */
function fillFunctionName(cell, label, total, room) {
  const [name, , , colour] = scene.graph.labels[label];
  cell.textContent = fitName(name, room);
  cell.title = `${fitName(name, LONGEST_TOOLTIP_NAME)}\n${kindOf(scene.graph, label)}`;
  cell.style.setProperty("--colour", isDiff ? new Change(total, scene).colour : colour);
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
        const room = Math.floor((width - NAME_INSET) / NAME_CHARACTER_WIDTH);
        fillFunctionName(cell, label, total, room);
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
    this.subject = "";
    this.search = "";
    this.table = new SortedTable(
      panel,
      functionColumns(),
      "Self",
      ({ label }) => label === scene.marked,
      ({ label }) => pick(label),
    );
  }

  /**
   * A search narrows it to the functions that match. Only a list that is the same stays scrolled.
   * @param {string} subject Names the stacks that count. @param {string} search
   */
  show(subject, search) {
    const { searched } = scene;
    if (subject !== this.subject) this.rows = undefined;
    if (this.panel.hidden) return;
    if (this.rows && search === this.search) {
      // The details take room from the table, which could hide the row that was just clicked.
      const index = this.table.rows.findIndex(({ label }) => label === scene.marked);
      if (index < 0) this.table.render();
      else this.table.reveal(index);
      return;
    }
    const rows = this.rows || sumFunctions(scene);
    Object.assign(this, { rows, subject, search });
    this.table.showFromTop(searched ? rows.filter(({ label }) => searched[label]) : rows);
  }
}
