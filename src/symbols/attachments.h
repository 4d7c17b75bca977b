/* Files that travel inside a recording, each compressed and under a name. */
#pragma once

#include "base/cursor.h"
#include "base/text.h"

/* Appends the file to a list, which may be empty. A failure leaves the entries as they were. */
MUST_CHECK int attachments_add(struct text *list, const char *name, int fd);

bool attachments_have(struct cursor list, const char *name);

/* Returns a descriptor of a copy in memory, or fails with ENOENT. */
MUST_CHECK int attachments_open(struct cursor list, const char *name);
