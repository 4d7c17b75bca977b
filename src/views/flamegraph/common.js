// What the page and the picture share.
/* exported matcherFor, formatShare */
"use strict";

/**
 * A search is a regular expression, or plain text if it is not a valid one. Either ignores case
 * unless it has a capital.
 * @param {string} search
 * @returns {(name: string) => boolean}
 */
function matcherFor(search) {
  const ignoresCase = search === search.toLowerCase();
  const contains = (/** @type {string} */ name) =>
    (ignoresCase ? name.toLowerCase() : name).includes(search);
  try {
    const pattern = new RegExp(search, ignoresCase ? "i" : "");
    // A pasted name, such as "operator()" or "[libc.so.6]", is meant as it is written.
    return /^\[.*\]$/.test(search) ? contains : (name) => pattern.test(name) || contains(name);
  } catch (notAPattern) {
    return contains;
  }
}

/** @param {number} part @param {number} whole */
function formatShare(part, whole) {
  const percent = part ? (100 * part) / whole : 0;
  return percent > 0 && percent < 0.005 ? "<0.01%" : `${percent.toFixed(2)}%`;
}
