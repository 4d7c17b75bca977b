/* Gives the functions and threads of a diff the names under which its two sides meet. */
#pragma once

#include "views/flamegraph/source.h"

/* Sets the source's aliases. A renamed binary or thread is called "OLD → NEW". */
MUST_CHECK int flame_aliases_find(struct flame_source *source);
