/* Fetches files from the servers in DEBUGINFOD_URLS. */
#pragma once

#include "symbols/image.h"

/* The path of the file in the client's cache, which the caller frees. NULL if there is none. */
char *debuginfod_fetch(const struct build_id *build_id, enum image_role role,
                       const struct notifier *notifier);
