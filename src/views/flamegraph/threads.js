// The thread picker.
/* exported ThreadPicker, captionOf */

/**
 * @typedef {object} Choice A thread under all its names. In a diff, all threads of one name.
 * @property {string} group With its `id`, what an address calls it.
 * @property {number} id
 * @property {string} name
 * @property {number[]} threads Indexes of the data's.
 * @property {number} tid
 * @property {number} pid
 * @property {Set<string>} processes Their names.
 * @property {string} recording
 * @property {Amount} amount In the chosen range of time.
 */

function listChoices() {
  /** @type {Map<string, Choice>} */
  const choices = new Map();
  // A process that ended long before the recording did is known only by its samples.
  const firstThreads = new Map(data.threads.map(([name, tid, , from]) => [`${from} ${tid}`, name]));
  data.threads.forEach(([name, tid, pid, from, process], thread) => {
    const key = isDiff ? name : `${from} ${tid}`;
    const recording = data.recordings[from].name;
    const choice = choices.get(key) || {
      group: data.recordings.length > 1 ? keyOf(isDiff ? name : recording) : "",
      id: isDiff ? 0 : tid >>> 0,
      name,
      threads: /** @type {number[]} */ ([]),
      tid,
      pid,
      processes: new Set(),
      recording,
      amount: noAmount(),
    };
    if (choice.threads.length && !isDiff) choice.name += `, ${name}`;
    choice.threads.push(thread);
    choice.processes.add((process === `:${pid}` && firstThreads.get(`${from} ${pid}`)) || process);
    choices.set(key, choice);
  });
  return [...choices.values()];
}

/** @param {Choice} choice */
const captionOf = ({ name, tid }) => (isDiff ? name : `${name} (${tid})`);

/** @param {() => number} whole @returns {Column<Choice>[]} */
function threadColumns(whole) {
  const amount = (/** @type {Choice} */ choice) => choice.amount;
  /** @type {Column<Choice>[]} */
  const [name, process, tid, pid, recording, samples] = [
    { title: "Thread", type: "name", key: (choice) => choice.name },
    { title: "Process", type: "text", key: (choice) => [...choice.processes].join(", ") },
    { title: "TID", type: "number", key: (choice) => choice.tid },
    { title: "PID", type: "number", key: (choice) => choice.pid },
    { title: "Recording", type: "text", key: (choice) => choice.recording },
    { title: "Samples", type: "number", key: (choice) => choice.amount.samples },
  ];
  if (isDiff) return [name, process, samples, changeColumn("Total", amount)];
  const places = data.recordings.length > 1 ? [recording, pid, tid] : [pid, tid];
  return [name, process, ...places, samples, shareColumn("Total", amount, whole)];
}

/**
 * Writes sorted numbers as "1.4-9", which stays short for the threads of a pool.
 * @param {number[]} numbers
 */
const formatRuns = (numbers) =>
  numbers
    .map((number, i) => {
      if (numbers[i - 1] !== number - 1) return `${i ? "." : ""}${number}`;
      return numbers[i + 1] === number + 1 ? "" : `-${number}`;
    })
    .join("");

/**
 * The runs of each group, as "GROUP:1.4-9,GROUP:2".
 * @param {Choice[]} choices
 */
function formatChoices(choices) {
  /** @type {Map<string, number[]>} */
  const groups = new Map(choices.map(({ group }) => [group, []]));
  for (const { group, id } of choices) groups.get(group)?.push(id);
  return Array.from(groups, ([group, ids]) => {
    const runs = formatRuns([...new Set(ids)].sort((a, b) => a - b));
    return group ? `${group}:${runs}` : runs;
  }).join(",");
}

/** @param {string} text @param {Choice[]} choices */
function parseChoices(text, choices) {
  const groups = new Map(
    Array.from(text.matchAll(/(?:(\w+):)?([\d.-]+)/g), ([, group = "", runs]) => [
      group,
      runs.split(".").map((run) => run.split("-").map(Number)),
    ]),
  );
  return choices.filter(({ group, id }) =>
    groups.get(group)?.some(([first, last = first]) => first <= id && id <= last),
  );
}

class ThreadPicker {
  /** @param {(address: string) => void} onChange */
  constructor(onChange) {
    this.onChange = onChange;
    this.choices = listChoices();
    /** @type {Set<Choice>} None stands for all. */
    this.picked = new Set();
    this.isStale = false;
    this.whole = 0;
    this.popup = byId("picker");
    this.input = /** @type {HTMLInputElement} */ (byId("thread-filter"));
    this.table = new SortedTable(
      byId("thread-list"),
      threadColumns(() => this.whole),
      "Total",
      (choice) => this.picked.has(choice),
      (choice, event) => this.onRow(choice, event),
    );

    this.popup.style.setProperty("--rows", String(this.choices.length));
    this.input.oninput = () => {
      this.table.scroller.scrollTop = 0;
      this.show();
    };
    this.input.onkeydown = (event) => {
      if (event.key === "Enter") this.pickListed();
      else if (event.key === "ArrowDown") this.table.focusOn(0);
      else return;
      // The graph has the focus by now, and would zoom.
      event.stopPropagation();
    };
    byId("threads").onclick = () => this.setOpen(this.popup.hidden);
    byId("pick-listed").onclick = () => this.pickListed();
    byId("pick-all").onclick = () => this.pickAndClose([]);
    document.addEventListener("pointerdown", ({ target }) => {
      const isInside = target instanceof Element && target.closest("#picker, #threads");
      if (!isInside && !this.popup.hidden) this.setOpen(false);
    });
  }

  /** @param {boolean} isOpen */
  setOpen(isOpen) {
    this.popup.hidden = !isOpen;
    byId("threads").setAttribute("aria-expanded", String(isOpen));
    (isOpen ? this.input : canvas).focus();
    this.show();
  }

  /** @param {Choice[]} choices */
  pick(choices) {
    this.onChange(choices.length === this.choices.length ? "" : formatChoices(choices));
  }

  /** @param {Choice[]} choices */
  pickAndClose(choices) {
    this.setOpen(false);
    this.pick(choices);
  }

  pickListed() {
    if (this.table.rows.length) this.pickAndClose(this.table.rows);
  }

  /** @param {Choice} choice */
  toggle(choice) {
    const others = [...this.picked].filter((other) => other !== choice);
    this.pick(this.picked.has(choice) ? others : [...others, choice]);
  }

  /** @param {Choice} choice @param {MouseEvent | KeyboardEvent} event */
  onRow(choice, event) {
    if ("key" in event && event.key === "Enter") this.pickAndClose([choice]);
    else this.toggle(choice);
  }

  /**
   * Takes the choice from an address, and yields it by thread.
   * @param {string} text
   */
  read(text) {
    this.picked = new Set(parseChoices(text, this.choices));
    this.isStale = text !== "" && !this.picked.size;
    const isChosen = new Uint8Array(data.threads.length).fill(this.picked.size ? 0 : 1);
    for (const { threads } of this.picked) for (const thread of threads) isChosen[thread] = 1;
    byId("threads").textContent = this.caption();
    byId("threads").classList.toggle("narrowed", this.picked.size > 0);
    return isChosen;
  }

  caption() {
    const { picked, choices } = this;
    const all = formatCount(choices.length, isDiff ? "thread name" : "thread");
    if (!picked.size) return all;
    if (picked.size > 1) return `${picked.size.toLocaleString("en")} of ${all}`;
    return captionOf([...picked][0]);
  }

  show() {
    if (this.popup.hidden) return;
    const sums = scene.cells.byThread(scene.filter.time);
    this.whole = sums.periods.reduce((sum, period) => sum + period, 0);
    for (const choice of this.choices) {
      choice.amount = choice.threads.map((i) => amountAt(sums, i)).reduce(addAmount);
    }

    const search = this.input.value.trim();
    const matches = matcherFor(search);
    const isListed = (/** @type {Choice} */ choice) =>
      [choice.name, ...choice.processes].some(matches) ||
      (!isDiff && [String(choice.tid), String(choice.pid), captionOf(choice)].includes(search)) ||
      (!isDiff && data.recordings.length > 1 && choice.recording.includes(search));
    this.table.show(this.choices.filter(isListed));
    byId("pick-listed").textContent = `Pick these ${this.table.rows.length.toLocaleString("en")}`;
    byId("pick-listed").hidden = !search || !this.table.rows.length;
  }
}
