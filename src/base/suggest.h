/* Finds the known name that is nearest to a mistyped one. */
#pragma once

#include "base/compiler.h"

enum {
    SUGGESTION_MAX_LENGTH = 127
};

/* Set `typed`, zero the rest, and offer every candidate. */
struct suggestion {
    const char *typed;
    size_t distance;
    char nearest[SUGGESTION_MAX_LENGTH + 1]; /* empty while nothing is near enough */
    char hint[SUGGESTION_MAX_LENGTH + 32];
};

void suggestion_offer(struct suggestion *suggestion, const char *candidate);

/* "; did you mean 'PREFIXnearest'?", or "" if nothing was near. */
const char *suggestion_hint(struct suggestion *suggestion, const char *prefix);
