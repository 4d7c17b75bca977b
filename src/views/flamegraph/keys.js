// The keyboard.
/* exported onKey, listKeys */

/** @param {number} rowStep @param {number} sideStep */
function moveSelection(rowStep, sideStep) {
  const from = selected;
  const frames = scene.rows[from ? from.row + rowStep : Math.max(scene.zoom.depth - 1, 0)] || [];
  const [next] =
    from && sideStep
      ? [frames[frames.indexOf(from) + sideStep]]
      : frames
          .filter((frame) => !from || (frame.first < from.end && from.first < frame.end))
          .sort((a, b) => b.width - a.width);
  // Enter is for what has the focus.
  canvas.focus();
  if (!next) return;
  flame.reveal(next.row, next.row);
  flame.paint(scene);
  select(next);
}

function zoomIntoSelection() {
  if (!selected) return;
  zoomInto(selected);
  select(undefined);
  moveSelection(0, 0);
}

/** Undoes one thing at a time. */
function widen() {
  if (scene.isZoomed) resetZoom();
  else if (scene.isMerged) setView(false, false);
  else if (scene.marked !== NO_LABEL) mark(NO_LABEL);
  else if (scene.searched) setSearch("");
  else if (scene.filter.time !== ALL_TIME) go({ time: "" });
  else go({ threads: "" });
}

/** A page that is served over plain HTTP has no navigator.clipboard. */
function copyName() {
  const label = selected ? selected.label : scene.marked;
  if (label === NO_LABEL) return;
  document.oncopy = (event) => {
    event.clipboardData?.setData("text/plain", scene.graph.labels[label][0]);
    event.preventDefault();
  };
  document.execCommand("copy");
  document.oncopy = null;
}

/** @type {Record<string, [action: () => unknown, help?: string, caption?: string]>} */
const keys = {
  "/": [() => searchInput.select(), "search"],
  ArrowUp: [
    () => moveSelection(scene.stacks.isInverted ? -1 : 1, 0),
    "move between frames; on the strip, move the time, and with Shift its end",
    "←↑↓→",
  ],
  ArrowDown: [() => moveSelection(scene.stacks.isInverted ? 1 : -1, 0)],
  ArrowLeft: [() => moveSelection(0, -1)],
  ArrowRight: [() => moveSelection(0, 1)],
  Enter: [zoomIntoSelection, "zoom into the frame"],
  d: [() => markFrame(selected), "show the frame's callers, callees and lines"],
  Escape: [widen, "undo the zoom, then the function, the search, the time and the threads", "Esc"],
  i: [() => setView(!scene.stacks.isInverted, scene.isMerged), "invert"],
  p: [() => threadPicker.setOpen(true), "pick threads"],
  f: [() => switchTable(), "show or hide the table of functions"],
  l: [() => switchLanes(), "show or hide the threads' lanes, in wall-time"],
  c: [copyName, "copy the frame's whole name"],
  t: [() => switchTheme(), "switch between light and dark"],
  "?": [() => help.showModal(), "show these keys"],
};

function listKeys() {
  for (const [key, [, text, caption = key]] of Object.entries(keys)) {
    if (!text) continue;
    addElement(addElement(byId("key-list"), "dt"), "kbd", "", caption);
    addElement(byId("key-list"), "dd", "", text);
  }
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const { key, target } = event;
  if (help.open) return;
  if (event.ctrlKey || event.metaKey || event.altKey) {
    // The browser's own search cannot see into a canvas.
    if (key !== "f" || event.altKey) return;
    searchInput.select();
  } else if (!threadPicker.popup.hidden) {
    if (key !== "Escape") return;
    threadPicker.setOpen(false);
  } else if (target === searchInput) {
    if (key === "Escape") setSearch("");
    else if (key !== "Enter") return;
    canvas.focus();
  } else {
    const isOnGraph = target === canvas || target === document.body;
    const scrollsDetails = key.startsWith("Arrow") && details.body.contains(document.activeElement);
    if (!keys[key] || target === eventPicker || scrollsDetails) return;
    if (key === "Enter" && !isOnGraph) return;
    keys[key][0]();
  }
  event.preventDefault();
}
