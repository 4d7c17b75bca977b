// The thread picker.
/* exported ThreadPicker */

/**
 * @typedef {object} Choice A thread under all its names. In a diff, all threads of one name.
 * @property {number} index
 * @property {string} name
 * @property {number[]} threads Indexes of the data's.
 * @property {number} tid
 * @property {number} pid
 * @property {string} recording
 * @property {Amount} amount In the chosen range of time.
 */

function listChoices() {
  /** @type {Map<string, Choice>} */
  const choices = new Map();
  data.threads.forEach(([name, tid, pid, recordingIndex], thread) => {
    const key = isDiff ? name : `${recordingIndex} ${tid}`;
    const recording = data.recordings[recordingIndex].name;
    const known = choices.get(key);
    if (!known) {
      const index = choices.size;
      choices.set(key, { index, name, threads: [thread], tid, pid, recording, amount: noAmount() });
      return;
    }
    known.threads.push(thread);
    if (!isDiff) known.name += `, ${name}`;
  });
  return [...choices.values()];
}

/** @param {() => number} whole @returns {Column<Choice>[]} */
function threadColumns(whole) {
  const amount = (/** @type {Choice} */ choice) => choice.amount;
  /** @type {Column<Choice>[]} */
  const [name, tid, pid, recording, samples] = [
    { title: "Thread", type: "name", key: (choice) => choice.name },
    { title: "TID", type: "number", key: (choice) => choice.tid },
    { title: "PID", type: "number", key: (choice) => choice.pid },
    { title: "Recording", type: "text", key: (choice) => choice.recording },
    { title: "Samples", type: "number", key: (choice) => choice.amount.samples },
  ];
  if (isDiff) return [name, samples, changeColumn("Total", amount)];
  const places = data.recordings.length > 1 ? [recording, pid, tid] : [pid, tid];
  return [name, ...places, samples, shareColumn("Total", amount, whole)];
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

/** @param {string} text @param {number} limit */
function parseRuns(text, limit) {
  /** @type {Set<number>} */
  const numbers = new Set();
  for (const [, first, last = first] of text.matchAll(/(\d+)(?:-(\d+))?/g)) {
    for (let i = Number(first); i <= Number(last) && i < limit; i++) numbers.add(i);
  }
  return numbers;
}

class ThreadPicker {
  /** @param {(address: string) => void} onChange */
  constructor(onChange) {
    this.onChange = onChange;
    this.choices = listChoices();
    /** @type {Set<number>} None stands for all. */
    this.picked = new Set();
    this.whole = 0;
    this.popup = byId("picker");
    this.input = /** @type {HTMLInputElement} */ (byId("thread-filter"));
    this.table = new SortedTable(
      byId("thread-list"),
      threadColumns(() => this.whole),
      "Total",
      ({ index }) => this.picked.has(index),
      (choice, event) => this.onRow(choice, event),
    );

    this.popup.style.setProperty("--rows", String(this.choices.length));
    this.input.oninput = () => this.show();
    this.input.onkeydown = (event) => {
      if (event.key === "Enter") this.pickListed();
      else if (event.key === "ArrowDown") this.table.focusOn(0);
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

  /** @param {number[]} indexes */
  pick(indexes) {
    const isAll = indexes.length === this.choices.length;
    this.onChange(isAll ? "" : formatRuns(indexes.sort((a, b) => a - b)));
  }

  /** @param {number[]} indexes */
  pickAndClose(indexes) {
    this.setOpen(false);
    this.pick(indexes);
  }

  pickListed() {
    const listed = this.table.rows.map(({ index }) => index);
    if (listed.length) this.pickAndClose(listed);
  }

  /** @param {Choice} choice @param {MouseEvent | KeyboardEvent} event */
  onRow({ index }, event) {
    const others = [...this.picked].filter((other) => other !== index);
    if ("key" in event && event.key === "Enter") this.pickAndClose([index]);
    else this.pick(this.picked.has(index) ? others : [...others, index]);
  }

  /**
   * Takes the choice from an address, and yields it by thread.
   * @param {string} address
   */
  read(address) {
    this.picked = parseRuns(address, this.choices.length);
    const isChosen = new Uint8Array(data.threads.length).fill(this.picked.size ? 0 : 1);
    for (const index of this.picked) {
      for (const thread of this.choices[index].threads) isChosen[thread] = 1;
    }
    byId("threads").textContent = this.caption();
    byId("threads").classList.toggle("narrowed", this.picked.size > 0);
    return isChosen;
  }

  caption() {
    const { picked, choices } = this;
    const all = formatCount(choices.length, isDiff ? "thread name" : "thread");
    if (!picked.size) return all;
    if (picked.size > 1) return `${picked.size.toLocaleString("en")} of ${all}`;
    const { name, tid } = choices[[...picked][0]];
    return isDiff ? name : `${name} (${tid})`;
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
    const isListed = (/** @type {Choice} */ { name, tid, pid, recording }) =>
      matches(name) ||
      (!isDiff && [tid, pid].some((id) => String(id) === search)) ||
      (!isDiff && data.recordings.length > 1 && recording.includes(search));
    this.table.show(this.choices.filter(isListed));
    byId("pick-listed").textContent = `Pick these ${this.table.rows.length.toLocaleString("en")}`;
    byId("pick-listed").hidden = !search || !this.table.rows.length;
  }
}
