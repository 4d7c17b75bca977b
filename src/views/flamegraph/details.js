// All about the marked function: its callers, its callees, its lines and its instructions.
/* exported Details */

/** @typedef {Map<number, Amount & {stack: number}>} Neighbours With the last stack that counted. */

const FIRST_ROWS = 5;
const MORE_ROWS = 200;
const SOURCE_CONTEXT = 2;
const INSTRUCTION_CONTEXT = 5;
const LONGEST_LISTED_NAME = 60;
const LONGEST_CODE_NAME = 32;

/**
 * Over the chosen threads and time, whatever the zoom. A sample counts once for each neighbour,
 * however often the function is on its stack.
 * @param {Scene} scene
 */
function sumNeighbours(scene) {
  const { upright, weights, functionOf, marked } = scene;
  const { entries, offsets } = upright;
  const [total, self, states] = [noAmount(), noAmount(), STATES.map(noAmount)];
  /** @type {Neighbours[]} */
  const [callers, callees] = [new Map(), new Map()];

  /** @param {Neighbours} neighbours @param {number} entry @param {number} stack */
  function count(neighbours, entry, stack) {
    const label = functionOf[entries[entry]];
    const sum = neighbours.get(label) || { ...noAmount(), stack: -1 };
    if (sum.stack !== stack) addAmount(sum, amountAt(weights, stack));
    sum.stack = stack;
    neighbours.set(label, sum);
  }

  for (let stack = 0; stack < upright.count; stack++) {
    if (!weights.periods[stack] && !weights.samples[stack]) continue;
    const [start, end] = [offsets[stack], offsets[stack + 1]];
    let state = -1;
    for (let i = start; i < end; i++) {
      if (functionOf[entries[i]] !== marked) continue;
      if (state < 0) state = stateOf(scene, stack);
      // The frame of a state calls nothing.
      if (i > start) count(callers, state && i === start + 2 ? start : i - 1, stack);
      if (i + 1 < end) count(callees, i + 1, stack);
      else addAmount(self, amountAt(weights, stack));
    }
    if (state < 0) continue;
    addAmount(total, amountAt(weights, stack));
    addAmount(states[state], amountAt(weights, stack));
  }
  return { total, self, states, callers, callees };
}

/** @param {Element} row @param {number} period @param {number} whole */
function addShare(row, period, whole) {
  const cell = addElement(row, "span", "number", period ? formatShare(period, whole) : "");
  cell.title = period ? formatPeriod(period, scene.graph) : "";
  cell.style.setProperty("--bar-width", `${(100 * period) / whole || 0}%`);
}

/**
 * The page has no lines and instructions by thread and time; lines.h says why.
 * @param {Element} section
 */
function addExtent(section) {
  if (!threadPicker.picked.size && strip.range === ALL_TIME) return;
  addElement(section, "p", "extent", "These cover all threads and all time, not just the pick.");
}

/** @param {Amount} amount */
const describeAmount = (amount) =>
  isDiff
    ? new Change(amount, scene).description
    : `${formatShare(amount.period, totalPeriod())} (${formatPeriod(amount.period, scene.graph)})`;

class Details {
  /** @param {(label: number) => void} mark */
  constructor(mark) {
    this.mark = mark;
    this.panel = byId("details");
    this.body = byId("details-body");
    this.marked = NO_LABEL;
    /** @type {Record<string, number>} The rows on show, by the id of a section. */
    this.limits = {};
  }

  show() {
    const { graph, marked, isMerged, stacks } = scene;
    const hadFocus = this.panel.contains(document.activeElement);
    if (marked !== this.marked) [this.limits, this.body.scrollTop] = [{}, 0];
    this.marked = marked;
    this.panel.hidden = marked === NO_LABEL;
    if (this.panel.hidden) {
      if (hadFocus) canvas.focus();
      return;
    }

    const [name, binary] = graph.labels[marked];
    const { total, self, states, callers, callees } = sumNeighbours(scene);
    const facts = [binary, `Total ${describeAmount(total)}`];
    if (self.period) facts.push(`Self ${describeAmount(self)}`);
    const times = states
      .map(({ period }, state) => period && `${formatPeriod(period, graph)} ${STATES[state]}`)
      .filter((time) => time && graph.isWallTime && !isDiff);
    byId("details-name").textContent = fitName(name, 2 * LONGEST_LISTED_NAME);
    byId("details-name").title = fitName(name, LONGEST_TOOLTIP_NAME);
    byId("details-facts").textContent = facts.filter(Boolean).join(" · ");
    byId("details-states").textContent = times.join(" · ");
    byId("all-callers").setAttribute("aria-pressed", String(isMerged && stacks.isInverted));
    byId("all-callees").setAttribute("aria-pressed", String(isMerged && !stacks.isInverted));

    const { scrollTop } = this.body;
    this.body.textContent = "";
    this.addNeighbours("callers", "Called by", callers);
    this.addNeighbours("callees", "Calls", callees);
    this.addLines();
    listingsOf(scene, marked).forEach((listing, i) => this.addListing(`listing-${i}`, listing));
    this.body.scrollTop = scrollTop;
    if (hadFocus && !this.panel.contains(document.activeElement)) this.body.focus();
  }

  /** @param {string} id @param {string} title @param {string[]} columns */
  addSection(id, title, columns) {
    const section = addElement(this.body, "section");
    const heading = addElement(section, "h3");
    section.id = id;
    addElement(heading, "span", "name", title);
    for (const column of columns) addElement(heading, "span", "number", column);
    return section;
  }

  /**
   * Yields the rows to show, and a function that adds a button for the rest.
   * @template Row
   * @param {HTMLElement} section @param {Row[]} rows @returns {[Row[], () => void]}
   */
  limit(section, rows) {
    const limit = this.limits[section.id] || FIRST_ROWS;
    const addButton = () => {
      if (rows.length <= limit) return;
      const more = `${(rows.length - limit).toLocaleString("en")} more`;
      addElement(section, "button", "more", more).onclick = () => {
        this.limits[section.id] = limit + MORE_ROWS;
        this.show();
      };
    };
    return [rows.slice(0, limit), addButton];
  }

  /** @param {string} id @param {string} title @param {Map<number, Amount>} neighbours */
  addNeighbours(id, title, neighbours) {
    if (!neighbours.size) return;
    const section = this.addSection(id, title, ["Total"]);
    const sorted = [...neighbours].sort(([a, x], [b, y]) => y.period - x.period || a - b);
    const [shown, addButton] = this.limit(section, sorted);
    for (const [label, amount] of shown) {
      const row = addElement(section, "button", "row");
      fillFunctionName(addElement(row, "span", "name"), label, amount, LONGEST_LISTED_NAME);
      if (isDiff) fillChange(addElement(row, "span", "number"), amount);
      else addShare(row, amount.period, totalPeriod());
      row.onclick = () => this.mark(label);
    }
    addButton();
  }

  /** A line's number means nothing in another build, so the sides of a diff stay apart. */
  addLines() {
    const { graph, marked } = scene;
    const lines = linesOf(scene, marked);
    if (!lines.length && graph.labels[marked][1] && !roleOf(graph, marked)) {
      const section = this.addSection("lines", "Hot lines", []);
      addElement(section, "p", "", "No line is known; that takes a binary's debug information.");
    }
    for (const isOld of [0, 1]) {
      const own = lines.filter((line) => line.isOld === isOld);
      const title = `Hot lines${isDiff ? (isOld ? ", old" : ", new") : ""}`;
      if (!own.length) continue;
      const section = this.addSection(isOld ? "old-lines" : "lines", title, ["Self", "Total"]);
      addExtent(section);
      const [shown, addButton] = this.limit(section, own.sort((a, b) => b.total - a.total));
      if (data.hasCode) this.addSource(section, shown, own);
      else for (const line of shown) this.addLine(section, line, placeOf(line));
      addButton();
    }
  }

  /** @param {Element} section @param {SourceLine} line @param {string} text */
  addLine(section, line, text) {
    const row = addElement(section, "div", line.total ? "row" : "row cold");
    addElement(row, "code", "", text).title = `${data.files[line.file]}:${line.number}\n${text}`;
    for (const period of line.total ? [line.self, line.total] : []) {
      const amount = period ? formatBriefly(period, scene.graph.countsNanoseconds) : "";
      if (isDiff) addElement(row, "span", "number", amount);
      else addShare(row, period, scene.whole.period);
    }
  }

  /** @param {Element} section @param {SourceLine[]} shown @param {SourceLine[]} all */
  addSource(section, shown, all) {
    const costs = new Map(all.map((line) => [`${line.file} ${line.number}`, line]));
    let [file, next] = [-1, 1];
    for (const hot of [...shown].sort((a, b) => a.file - b.file || a.number - b.number)) {
      if (hot.file !== file) {
        [file, next] = [hot.file, 1];
        const caption = sourceText(hot, 0) || fileNameOf(hot);
        addElement(section, "p", "", caption).title = data.files[file];
      }
      if (sourceText(hot, hot.number) === undefined) {
        this.addLine(section, hot, placeOf(hot));
        continue;
      }
      if (next > 1 && hot.number - SOURCE_CONTEXT > next) addElement(section, "hr");
      next = Math.max(next, hot.number - SOURCE_CONTEXT);
      for (; next <= hot.number + SOURCE_CONTEXT; next++) {
        const text = sourceText(hot, next);
        const line = costs.get(`${file} ${next}`) || { ...hot, number: next, self: 0, total: 0 };
        if (text !== undefined) this.addLine(section, line, `${String(next).padStart(4)}  ${text}`);
      }
    }
  }

  /**
   * At first, only what is around the hottest instructions.
   * @param {string} id @param {Listing} listing
   */
  addListing(id, [, recording, failure, lines]) {
    const from = data.recordings.length > 1 ? ` in ${data.recordings[recording].name}` : "";
    const section = this.addSection(id, `Instructions${from}`, ["Share"]);
    if (!failure) addExtent(section);
    const periods = lines.map(([, , period = 0]) => period);
    const whole = periods.reduce((sum, period) => sum + period, 0);
    const hot = [...periods.keys()].filter((i) => periods[i]);
    const [shown, addButton] = this.limit(section, hot.sort((a, b) => periods[b] - periods[a]));
    const isShown = new Uint8Array(lines.length).fill(+(shown.length === hot.length));
    for (const i of shown) {
      isShown.fill(1, Math.max(i - INSTRUCTION_CONTEXT, 0), i + INSTRUCTION_CONTEXT + 1);
    }

    if (failure) addElement(section, "p", "", failure);
    lines.forEach(([text, offset, period], i) => {
      if (text === undefined || !isShown[i]) {
        if (isShown[i - 1] && lines[i - 1].length) addElement(section, "hr");
        return;
      }
      const isSource = offset === undefined;
      const row = addElement(section, "div", `row ${isSource ? "source" : period ? "" : "cold"}`);
      const place = isSource ? "" : `+${offset.toString(16)}`.padStart(6).padEnd(8);
      const brief = isSource ? shortenPlace(text) : shortenTarget(text);
      addElement(row, "code", "", place + brief).title = text;
      if (period) addShare(row, period, whole);
    });
    addButton();
  }
}

/** @param {string} text As in "call 1030 <NAME>". */
const shortenTarget = (text) =>
  text.replace(/([\da-f] <)(.*)>$/, (_, to, name) => `${to}${fitName(name, LONGEST_CODE_NAME)}>`);

/** @param {string} text A source line, or for want of one its place, as in "NAME(): a.h:7". */
const shortenPlace = (text) =>
  text.replace(/^(.*)(?=\(\): \S+:\d+$)/, (name) => fitName(name, LONGEST_CODE_NAME));

/** @param {SourceLine} line */
const fileNameOf = ({ file }) => data.files[file].replace(/.*\//, "");

/** @param {SourceLine} line */
const placeOf = (line) => `${fileNameOf(line)}:${line.number}`;
