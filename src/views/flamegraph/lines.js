// The source lines and instructions of a function, as json.c writes them.
/* exported linesOf, sourceText, listingsOf */

/**
 * @typedef {object} SourceLine
 * @property {number} isOld 1 or 0.
 * @property {number} file An index of the page's.
 * @property {number} number
 * @property {number} self
 * @property {number} total
 *
 * @typedef {[label: number, recording: number, failure: string, lines: ListingLine[]]} Listing
 * @typedef {[text?: string, offset?: number, period?: number]} ListingLine An instruction has all
 *   three, source has the first, and none stands for what is left out.
 */

/**
 * The packed numbers start with the count of lines and the unit of their periods. Each line then
 * has the step to its label times 2, plus 1 if it is old; its file and number; its self and total.
 * @param {Loaded} loaded @param {number} wanted A function.
 */
function linesOf({ graph, functionOf }, wanted) {
  const next = numberReader(graph.lines);
  const [count, unit] = [next(), next()];
  /** @type {Map<string, SourceLine>} */
  const lines = new Map();
  for (let i = 0, label = 0; i < count; i++) {
    const [head, file, number, self, total] = [next(), next(), next(), next(), next()];
    label += head >>> 1;
    if (functionOf[label] < wanted) continue;
    if (functionOf[label] > wanted) break;
    const key = `${file} ${head & 1} ${number}`;
    const line = lines.get(key) || { isOld: head & 1, file, number, self: 0, total: 0 };
    line.self += self * unit;
    line.total += total * unit;
    lines.set(key, line);
  }
  return [...lines.values()];
}

/**
 * That of line 0 says why some of the file's text is missing.
 * @param {SourceLine} line @param {number} number Of a line in the same file.
 * @returns {string | undefined}
 */
const sourceText = ({ file, isOld }, number) => data.texts[`${file} ${isOld} ${number}`];

/** @param {Loaded} loaded @param {number} wanted A function. */
const listingsOf = ({ graph, functionOf }, wanted) =>
  graph.listings.filter(([label]) => functionOf[label] === wanted);
