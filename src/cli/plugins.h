/* The flags that load plugins. */
#pragma once

#include "cli/flags.h"
#include "cli/plugin_search.h"
#include "session/session.h"

/* The options of this group are a struct session_options. */
extern const struct flag plugin_flags[];

/*
 * Finds the files that the flags name, and makes `stdout` a stream that ends in `sink`, for the
 * rest of the process.
 */
MUST_CHECK int plugins_prepare(struct plugin_options *options, const struct sink *sink);

/* The same for a command that writes to `path`: what plugins print stays out of that. */
MUST_CHECK int plugins_prepare_beside(struct plugin_options *options, const char *path);
