// A table that sorts by any column. Only the rows in view exist, so it can have any number.
/* exported SortedTable, shareColumn, changeColumn, fillChange */

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {"name" | "text" | "number" | "change" | "lane"} type Only words sort from the least.
 * @property {(row: Row) => string | number} key
 * @property {(row: Row, cell: HTMLElement, width: number) => void} [fill] Or the key is shown.
 */

const TABLE_ROW_HEIGHT = 22;

/** @template Row */
class SortedTable {
  /**
   * @param {HTMLElement} scroller @param {Column<Row>[]} columns @param {string} sortTitle
   * @param {(row: Row) => boolean} isPicked
   * @param {(row: Row, event: MouseEvent | KeyboardEvent) => void} pick
   */
  constructor(scroller, columns, sortTitle, isPicked, pick) {
    this.scroller = scroller;
    this.columns = columns;
    this.isPicked = isPicked;
    this.pick = pick;
    this.sorted = columns.find(({ title }) => title === sortTitle) || columns[0];
    this.isReversed = false;
    /** @type {Row[]} */
    this.rows = [];
    this.firstShown = 0;

    this.table = addElement(scroller, "table");
    const header = this.table.createTHead().insertRow();
    this.headings = columns.map((column) => {
      const heading = addElement(header, "th", column.type);
      addElement(heading, "button", "", column.title);
      heading.onclick = () => this.sortBy(column);
      return heading;
    });
    this.body = this.table.createTBody();
    scroller.onscroll = () => this.render();
    new ResizeObserver(() => this.render()).observe(scroller);
  }

  /** @param {Column<Row>} column */
  sortBy(column) {
    this.isReversed = column === this.sorted && !this.isReversed;
    this.sorted = column;
    this.showFromTop(this.rows);
  }

  /** @param {Row[]} rows */
  showFromTop(rows) {
    this.scroller.scrollTop = 0;
    this.show(rows);
  }

  /** @param {Row[]} rows */
  show(rows) {
    const { sorted } = this;
    const step = ["name", "text"].includes(sorted.type) === this.isReversed ? -1 : 1;
    this.rows = rows
      .map((row) => ({ row, key: sorted.key(row) }))
      .sort((a, b) => (a.key < b.key ? -step : a.key > b.key ? step : 0))
      .map(({ row }) => row);
    this.headings.forEach((heading, i) => {
      const order = step < 0 ? "descending" : "ascending";
      heading.setAttribute("aria-sort", this.columns[i] === sorted ? order : "none");
    });
    this.table.setAttribute("aria-rowcount", String(rows.length + 1));
    this.render();
  }

  addLine() {
    const line = this.body.insertRow();
    const pick = (/** @type {MouseEvent | KeyboardEvent} */ event) => {
      const index = this.firstShown + line.sectionRowIndex;
      this.pick(this.rows[index], event);
      // That may have scrolled the row to another line, or shortened the table.
      if (this.scroller.offsetParent) this.focusOn(index - this.firstShown);
    };
    for (const { type } of this.columns) line.insertCell().className = type;
    line.tabIndex = 0;
    line.onclick = pick;
    line.onkeydown = (event) => {
      if (event.key === "Enter" || event.key === " ") pick(event);
      else if (event.key === "ArrowDown") this.focusOn(line.sectionRowIndex + 1);
      else if (event.key === "ArrowUp") this.focusOn(line.sectionRowIndex - 1);
      else return;
      event.preventDefault();
      event.stopPropagation();
    };
  }

  /** @param {number} index Of a row. */
  reveal(index) {
    const { scroller } = this;
    const least = (index + 2) * TABLE_ROW_HEIGHT - scroller.clientHeight;
    scroller.scrollTop = Math.min(Math.max(scroller.scrollTop, least), index * TABLE_ROW_HEIGHT);
    this.render();
  }

  /** @param {number} lineIndex */
  focusOn(lineIndex) {
    const index = this.firstShown + lineIndex;
    this.reveal(index);
    const line = this.body.rows[index - this.firstShown];
    if (line) line.focus({ preventScroll: true });
  }

  render() {
    const { scroller, body, rows } = this;
    const count = Math.min(Math.ceil(scroller.clientHeight / TABLE_ROW_HEIGHT) + 1, rows.length);
    const first = Math.min(Math.floor(scroller.scrollTop / TABLE_ROW_HEIGHT), rows.length - count);
    const widths = this.headings.map((heading) => heading.clientWidth);
    this.firstShown = first;
    body.style.setProperty("--above", `${first * TABLE_ROW_HEIGHT}px`);
    body.style.setProperty("--below", `${(rows.length - first - count) * TABLE_ROW_HEIGHT}px`);
    while (body.rows.length > count) body.deleteRow(-1);
    while (body.rows.length < count) this.addLine();

    Array.from(body.rows).forEach((line, i) => {
      const row = rows[first + i];
      line.setAttribute("aria-selected", String(this.isPicked(row)));
      this.columns.forEach(({ key, fill }, column) => {
        const cell = line.cells[column];
        if (fill) fill(row, cell, widths[column]);
        else cell.textContent = cell.title = String(key(row));
      });
    });
  }
}

/**
 * @template Row
 * @param {string} title @param {(row: Row) => Amount} amountOf @param {() => number} whole
 * @returns {Column<Row>}
 */
const shareColumn = (title, amountOf, whole) => ({
  title,
  type: "number",
  key: (row) => amountOf(row).period,
  fill(row, cell) {
    const { period, samples } = amountOf(row);
    cell.textContent = formatShare(period, whole());
    cell.title = `${formatPeriod(period, scene.graph)} in ${formatCount(samples, "sample")}`;
    cell.style.setProperty("--bar-width", `${(100 * period) / whole() || 0}%`);
  },
});

/**
 * What grew most comes first, what shrank most last, and noise between them.
 * @template Row
 * @param {string} title @param {(row: Row) => Amount} amountOf @returns {Column<Row>}
 */
const changeColumn = (title, amountOf) => ({
  title,
  type: "change",
  key(row) {
    const change = new Change(amountOf(row), scene);
    const growth = change.new - change.old;
    return change.isNoise ? growth / (1 + change.size) / 2 : growth;
  },
  fill: (row, cell) => fillChange(cell, amountOf(row)),
});

/** @param {HTMLElement} cell @param {Amount} amount */
function fillChange(cell, amount) {
  const change = new Change(amount, scene);
  cell.textContent = !amount.period ? "" : change.isNoise ? "noise" : change.difference;
  cell.title = change.description;
  cell.dataset.change = data.changes[change.kind][0];
}
