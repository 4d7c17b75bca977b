/* Files that travel inside a recording, each compressed and under a name. */
#pragma once

#include "base/cursor.h"
#include "base/intern.h"
#include "base/text.h"

/* Appends the file to a list, which may be empty. A failure leaves the entries as they were. */
MUST_CHECK int attachments_add(struct text *list, const char *name, int fd);

/* Adds a file, or continues the one of that name. */
MUST_CHECK int attachments_add_bytes(struct text *list, const char *name, const void *bytes,
                                     size_t size);

/* Empties the file of that name, also in a list that this one is joined to. */
void attachments_start_afresh(struct text *list, const char *name);

/* Appends the entries of another list. */
MUST_CHECK int attachments_join(struct text *list, struct cursor other);

/* The index points into the list. It needs intern_release(), also after a failure. */
MUST_CHECK int attachments_index(struct cursor list, struct intern_table *index);

/* In these two, `index` may be NULL. */
bool attachments_have(const struct intern_table *index, const char *name);

/* Returns a descriptor of a copy in memory, or fails with ENOENT. */
MUST_CHECK int attachments_open(const struct intern_table *index, const char *name);
