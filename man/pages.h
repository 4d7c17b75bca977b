/* The man pages, and what they share. */
#pragma once

#include "cli/command.h"

void page_overview(struct text *page);
MUST_CHECK int page_command(struct text *page, const struct command *command);
MUST_CHECK int page_library(struct text *page, const char *include_folder);

/* The title and the NAME section. */
void roff_start(struct text *page, const char *name, int section, const char *summary);

/* Adds `words` so that they print as they are, and can be copied to a shell or a compiler. */
void roff_add(struct text *page, const char *words);
void roff_add_line(struct text *page, const char *words);
