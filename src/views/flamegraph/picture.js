// Zoom and search for the SVG picture, which svg.c has already laid out.

/** @typedef {{row: number, start: number, period: number}} Span */

/** @param {Element} element @param {string} attribute */
const numbersIn = (element, attribute) =>
  String(element.getAttribute(attribute)).split(" ").map(Number);

const header = /** @type {Element} */ (document.getElementById("header"));
const container = /** @type {Element} */ (document.getElementById("frames"));
const [total, margin, graphWidth, textInset, characterWidth] = numbersIn(container, "data-layout");
const boxes = Array.from(container.children, (group) => {
  const [row, start, period] = numbersIn(group, "data-frame");
  const [title, rect, text] = Array.from(group.children);
  const [name] = String(title.textContent).split("\n");
  const note = group.getAttribute("data-note") || "";
  return { row, start, period, group, rect, text, name, note };
}).sort((a, b) => a.start - b.start || a.row - b.row);

/** @type {Span} */
const everything = { row: 0, start: 0, period: total };

/** @param {Span} span */
function zoomTo(span) {
  const scale = graphWidth / span.period;
  for (const box of boxes) {
    const start = Math.max(box.start, span.start);
    const end = Math.min(box.start + box.period, span.start + span.period);
    box.group.classList.toggle("hidden", start >= end);
    box.group.classList.toggle("ancestor", box.row < span.row);
    if (start >= end) continue;
    const x = margin + (start - span.start) * scale;
    const width = (end - start) * scale;
    box.rect.setAttribute("x", String(x));
    box.rect.setAttribute("width", String(width));
    box.text.setAttribute("x", String(x + textInset));
    const room = Math.floor((width - 2 * textInset) / characterWidth);
    box.text.textContent = fitLabel(box.name, box.note, room);
  }
  resetButton.hidden = span === everything;
}

/** @param {string} search */
function highlight(search) {
  const matches = matcherFor(search);
  let matched = 0;
  let countedUpTo = 0;
  for (const box of boxes) {
    const isMatch = box.group.classList.toggle("match", search !== "" && matches(box.name));
    if (isMatch && box.start >= countedUpTo) {
      matched += box.period;
      countedUpTo = box.start + box.period;
    }
  }
  container.classList.toggle("searching", search !== "");
  const bound = container.hasAttribute("data-omits-frames") ? "at least " : "";
  matchedOutput.textContent = search && `${bound}${formatShare(matched, total)} matched`;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Element} parent
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 */
function addControl(tag, parent, properties) {
  const control = document.createElementNS("http://www.w3.org/1999/xhtml", tag);
  parent.append(control);
  return /** @type {HTMLElementTagNameMap[Tag]} */ (Object.assign(control, properties));
}

const toolbarArea = document.createElementNS("http://www.w3.org/2000/svg", "foreignObject");
const toolbarBounds = { x: margin + graphWidth / 2, y: 29, width: graphWidth / 2, height: 30 };
for (const [name, value] of Object.entries(toolbarBounds)) {
  toolbarArea.setAttribute(name, String(value));
}
header.append(toolbarArea);

const form = addControl("form", toolbarArea, { onsubmit: (event) => event.preventDefault() });
const matchedOutput = addControl("output", form, { id: "matched" });
/** @type {HTMLInputElement} */
const searchBox = addControl("input", form, {
  id: "search",
  placeholder: "Search  /",
  oninput: () => highlight(searchBox.value),
});
const resetButton = addControl("button", form, {
  type: "button",
  textContent: "Reset zoom",
  onclick: () => zoomTo(everything),
});
zoomTo(everything);

container.addEventListener("click", (event) => {
  const box = boxes.find(({ rect }) => rect === event.target);
  if (box) zoomTo(box);
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") {
    searchBox.value = "";
    highlight("");
    zoomTo(everything);
  } else if (event.key === "/" && event.target !== searchBox) {
    event.preventDefault();
    searchBox.focus();
  }
});

// A tall picture opens at its root, and the header stays in view.
addEventListener("scroll", () => header.setAttribute("transform", `translate(0 ${scrollY})`));
addEventListener("load", () => scrollTo(0, document.documentElement.scrollHeight));
