/* Gathers the files that a recording needs, to travel inside it. */
#pragma once

#include "session/session.h"

struct sampled_binaries {
    VEC(struct binary *) binaries; /* the session's own */
};

/* Runs the session, and lists the binaries that samples and their stacks fall in. */
MUST_CHECK int archive_list_binaries(struct session *session, struct sampled_binaries *sampled);

/* Runs the session. `list` gets the attachments that it had, and `added` more. */
MUST_CHECK int archive_gather(struct session *session, struct text *list, size_t *added);

/* Takes a bundle, or perf's archive. `may_replace` is for the files in the current folder. */
MUST_CHECK int archive_unpack(const char *path, bool may_replace, const struct notifier *notifier);
