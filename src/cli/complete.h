/* `perk --complete WORD...`, which the scripts in completion/ call at each Tab. */
#pragma once

#include "base/file.h"

/*
 * `words` is what follows "perk", up to the word at the cursor, which may be empty. The answer's
 * first line is "files", "folders", "program N" if the last N words are a program and its
 * arguments, or "words". The last is followed by lines of a whole word, a tab and its meaning.
 */
MUST_CHECK int complete(char **words, const struct sink *sink);
