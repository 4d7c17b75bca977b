/* Compresses bytes into the gzip format. */
#pragma once

#include "base/file.h"

/* Sends one whole member to the sink. */
MUST_CHECK int gzip_write(const struct text *text, const struct sink *sink);
