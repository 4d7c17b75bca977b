// What the recordings lack.
/* exported lostShare, showDoubts */

/**
 * The share of its samples that one side of a diff lost.
 * @param {boolean} isOld
 */
function lostShare(isOld) {
  const side = data.recordings.filter((recording) => recording.isOld === isOld);
  const lost = side.reduce((sum, recording) => sum + recording.lost, 0);
  return lost && lost / side.reduce((sum, { kept }) => sum + kept, lost);
}

/** The first line has each doubt without its remedy, and opens to all of it. */
function showDoubts() {
  const { doubts } = data;
  // A narrow window has room for only the first.
  const count = doubts.length > 1 ? `${doubts.length} warnings: ` : "";
  byId("doubts").hidden = !doubts.length;
  byId("doubts-brief").textContent = count + doubts.map((text) => text.split("; ")[0]).join(" · ");
  for (const doubt of doubts) addElement(byId("doubt-list"), "li", "", doubt);
}
