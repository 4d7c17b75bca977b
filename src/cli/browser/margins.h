/* The first and the last line of the screen, and the help that the last one points to. */
#pragma once

#include "cli/browser/page.h"

void margins_draw(struct browser *browser);

/* Lists the keys of the page on top. */
MUST_CHECK int help_open(struct browser *browser);
