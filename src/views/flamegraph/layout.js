// Finds the frames that are wide enough to see, so drawing costs the same for any profile.
/* exported layOut, frameAt, isNarrowed */

/**
 * @typedef {object} Zoom The stacks that fill the width.
 * @property {number} first
 * @property {number} end
 * @property {number} depth The rows in which they all agree.
 *
 * @typedef {object} Frame
 * @property {number} first
 * @property {number} end
 * @property {number} row
 * @property {number} label NO_LABEL in a crowd: neighbours that are each too narrow to see.
 * @property {number} x
 * @property {number} width
 */

const NARROWEST_FRAME = 0.5;
// A click on a crowd must magnify it, so a long one is cut into pieces.
const WIDEST_CROWD = 48;

/** @param {Stacks} stacks @param {Zoom} zoom */
const isNarrowed = (stacks, zoom) => zoom.end - zoom.first < stacks.count;

/**
 * The frames that hold all the zoomed stacks, each with its whole run.
 * @param {Stacks} stacks @param {Zoom} zoom
 */
function ancestorsOf(stacks, zoom) {
  let [first, end] = [0, stacks.count];
  return Array.from({ length: zoom.depth }, (_, row) => {
    let next;
    while ((next = stacks.endOfRun(first, end, row)) <= zoom.first) first = next;
    end = next;
    return { first, end, row, label: stacks.label(first, row) };
  });
}

/**
 * @param {Stacks} stacks @param {Zoom} zoom @param {number} width
 * @returns {Frame[][]} The rows from the root, each from left to right.
 */
function layOut(stacks, zoom, width) {
  const scale = width / stacks.period(zoom.first, zoom.end);

  /** @param {number} first @param {number} end @param {number} row @param {number} label */
  const frameOf = (first, end, row, label) => {
    const x = stacks.period(zoom.first, first) * scale;
    return { first, end, row, label, x, width: stacks.period(first, end) * scale };
  };

  /** @param {{first: number, end: number}} parent @param {number} row @param {Frame[]} frames */
  function addChildren(parent, row, frames) {
    let crowdFirst = parent.first;
    const closeCrowd = (/** @type {number} */ end) => {
      if (stacks.period(crowdFirst, end)) frames.push(frameOf(crowdFirst, end, row, NO_LABEL));
      crowdFirst = end;
    };

    let first = parent.first;
    while (first < parent.end && row < stacks.depth(first)) {
      const end = stacks.endOfRun(first, parent.end, row);
      if (stacks.period(first, end) * scale >= NARROWEST_FRAME) {
        closeCrowd(first);
        frames.push(frameOf(first, end, row, stacks.label(first, row)));
        crowdFirst = end;
      } else if (stacks.period(crowdFirst, end) * scale >= WIDEST_CROWD) {
        closeCrowd(end);
      }
      first = end;
    }
    closeCrowd(first);
  }

  if (!Number.isFinite(scale)) return [];
  const rows = ancestorsOf(stacks, zoom).map((run) => [{ ...run, x: 0, width }]);
  /** @type {{first: number, end: number}[]} */
  let parents = [zoom];
  while (parents.length) {
    /** @type {Frame[]} */
    const frames = [];
    for (const parent of parents) addChildren(parent, rows.length, frames);
    if (frames.length) rows.push(frames);
    parents = frames.filter((frame) => frame.label !== NO_LABEL);
  }
  return rows;
}

/** @param {Frame[][]} rows @param {number} row @param {number} x */
function frameAt(rows, row, x) {
  return (rows[row] || []).find((frame) => frame.x <= x && x < frame.x + frame.width);
}
