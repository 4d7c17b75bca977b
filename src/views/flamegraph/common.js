// What the page and the picture share.
/* exported matcherFor, formatShare, fitName, fitLabel */
"use strict";

// Searches that are valid patterns but meant as they are written, as "[libc.so.6]" and "operator|".
const PASTED_NAME = /^\[[^\]]*\]$|\boperator ?(\(\)|[*+|^]+=?)$/;

/** @type {Map<string, string>} */
const briefNames = new Map();

/**
 * A search is a regular expression, and plain text too. Either ignores case unless it has a
 * capital. It also finds a name by what fitName() leaves of it.
 * @param {string} search
 * @returns {(name: string) => boolean}
 */
function matcherFor(search) {
  const ignoresCase = search === search.toLowerCase();
  const text = search.replace(/(.)…$/, "$1");
  /** @type {RegExp | undefined} */
  let pattern;
  try {
    if (!PASTED_NAME.test(search)) pattern = new RegExp(search, ignoresCase ? "i" : "");
  } catch (notAPattern) {
    // It is only plain text.
  }
  const matches = (/** @type {string} */ name) =>
    (ignoresCase ? name.toLowerCase() : name).includes(text) || (!!pattern && pattern.test(name));
  if (/^\w*$/.test(search)) return matches;
  return (name) => matches(name) || (name.includes("::") && matches(briefNameOf(name)));
}

/** @param {string} name */
function briefNameOf(name) {
  const brief = briefNames.get(name) || scopesOf(name).join("::") || name;
  briefNames.set(name, brief);
  return brief;
}

/** @param {number} part @param {number} whole */
function formatShare(part, whole) {
  const percent = part ? (100 * part) / whole : 0;
  return percent > 0 && percent < 0.005 ? "<0.01%" : `${percent.toFixed(2)}%`;
}

/**
 * The parts of a C++ or Rust name, without what is in angle brackets and parentheses.
 * @param {string} name
 */
function scopesOf(name) {
  let depth = 0;
  let plain = "";
  for (const token of name.split(/(\boperator(?:\(\)|<=>|<<?|>>?)|->|[<>()])/)) {
    if (token === "<" || token === "(") depth++;
    else if (token === ">" || token === ")") depth--;
    else if (depth === 0) plain += token;
  }
  return depth === 0 ? plain.split("::").filter(Boolean) : [];
}

/**
 * Shortens a name to `room` characters. Its own last part is what tells it from its neighbours,
 * so template arguments go first, then scopes from the left, and only then its end.
 * @param {string} name @param {number} room
 */
function fitName(name, room) {
  if (name.length <= room) return name;
  if (room < 3) return "";
  const scopes = name.includes("::") ? scopesOf(name) : [];
  while (scopes.length > 1 && scopes.join("::").length > room) scopes.shift();
  const brief = scopes.join("::") || name;
  return brief.length <= room ? brief : `${brief.slice(0, room - 1)}…`;
}

/**
 * A name and, if that leaves enough of it, a note.
 * @param {string} name @param {string} note @param {number} room
 */
function fitLabel(name, note, room) {
  const nameRoom = room - note.length - 1;
  const hasNote = note && nameRoom >= Math.min(name.length, 8);
  return hasNote ? `${fitName(name, nameRoom)} ${note}` : fitName(name, room);
}
