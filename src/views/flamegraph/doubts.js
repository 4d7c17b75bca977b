// What the recordings lack. Those who are sent the page never saw the terminal's notes.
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

/** @param {PageData["recordings"][number]} recording */
function describeLoss({ name, isOld, lost, kept }) {
  const side = isDiff ? `The ${isOld ? "old" : "new"} recording, ${name},` : name;
  const subject = data.recordings.length > 1 ? side : "The recording";
  const amount = `${formatCount(lost, "sample")} (${formatShare(lost, lost + kept)})`;
  return `${subject} lost ${amount}, so its amounts are too low; \
record with a larger -m, or sample less often`;
}

/** The first line has each doubt without its remedy, and opens to all of it. */
function showDoubts() {
  const doubts = [...data.recordings.filter(({ lost }) => lost).map(describeLoss), ...data.doubts];
  byId("doubts").hidden = !doubts.length;
  byId("doubts-brief").textContent = doubts.map((doubt) => doubt.split("; ")[0]).join(" · ");
  for (const doubt of doubts) addElement(byId("doubt-list"), "li", "", doubt);
}
