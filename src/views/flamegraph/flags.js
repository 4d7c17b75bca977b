// The flags that give `perk report` the samples that the page shows.
/* exported reportFlags */

const END_OF_TIME = 2n ** 64n - 1n;

/**
 * A backslash goes outside the quotes too, since fish lets one escape a quote within them.
 * @param {string} word
 */
const quoteForShell = (word) =>
  /^[\w.,:/+=@%-]+$/.test(word) ? word : `'${word.replace(/['\\]/g, "'\\$&'")}'`;

/** The selected time, within the times that the page was drawn for. Each includes its end. */
function chosenTimes() {
  const { range } = strip;
  const drawn = data.times.map((ends) => ends.map((end) => BigInt(end)));
  if (range === ALL_TIME) return drawn;
  const [from, to] = [strip.timeOf(range.first), strip.timeOf(range.end) - 1n];
  return (drawn.length ? drawn : [[from, to]])
    .map(([first, last]) => [first > from ? first : from, last < to ? last : to])
    .filter(([first, last]) => first <= last);
}

/** @returns {Record<string, string>} */
function threadFlags() {
  const { choices, picked } = threadPicker;
  if (!picked.size) return {};
  const pids = new Set([...picked].map(({ pid }) => pid));
  const areProcesses =
    !data.flags["--tid"] &&
    pids.size < picked.size &&
    choices.every((choice) => picked.has(choice) || !pids.has(choice.pid));
  const tids = choices.filter((choice) => picked.has(choice)).map(({ tid }) => tid);
  return areProcesses ? { "--pid": String([...pids]) } : { "--tid": String(tids) };
}

/** Yields none if nothing is chosen, or if no flags can do it. */
function reportFlags() {
  const { graph } = scene;
  const times = chosenTimes();
  const hasRange = strip.range !== ALL_TIME;
  const isChosen = hasRange ? times.length > 0 : threadPicker.picked.size > 0;
  if (!isChosen || data.recordings.length > 1 || data.hidesFlags) return "";

  const formatEnd = (/** @type {bigint} */ end) => (end < END_OF_TIME ? formatSeconds(end) : "");
  const flags = {
    "--time": times.map((ends) => ends.map(formatEnd)).join(" "),
    "--event": graph.isWallTime ? "wall-time" : data.hasSeveralEvents ? graph.event : "",
    ...data.flags,
    ...threadFlags(),
  };
  const words = Object.entries(flags).filter(([, value]) => value);
  return [...words.flat().map(quoteForShell), ...(graph.hidesIdle ? ["--no-idle"] : [])].join(" ");
}
