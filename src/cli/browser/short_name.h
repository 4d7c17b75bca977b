/* Shortens the long names of C++, Rust, Java and Go so that the function's own name stays. */
#pragma once

#include "base/text.h"

/*
 * Gives up the arguments of templates from the innermost on, then parameters, then scopes from the
 * outermost on, until the name fits in `width` columns or only its last part is left. `mark` stands
 * for what is gone. The result is `name` or lies in `buffer`.
 */
const char *name_shorten(const char *name, int width, const char *mark, struct text *buffer);

/* Only the first step, for a line with a name in it. `least_kept` levels of brackets always stay.
 */
const char *name_fold_templates(const char *name, int width, unsigned least_kept, const char *mark,
                                struct text *buffer);
