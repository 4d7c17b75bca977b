/* Finds the code that has cost a row some of its callers. */
#pragma once

#include "profile/profile.h"

struct frameless_leaf {
    struct profile_row row;    /* with the samples and the period of all that it stands for */
    struct location *location; /* its innermost in user code */
};

typedef VEC(struct frameless_leaf) frameless_leaves;

/*
 * Lists stacks that the kernel walked by frame pointers from a function without a frame, and which
 * so lack that function's caller. Of a large profile it looks at evenly spaced samples only.
 */
MUST_CHECK int list_frameless_leaves(const struct profile *profile, frameless_leaves *leaves);

/* The innermost location that has [gap] for its caller, or NULL. */
struct location *location_before_gap(const struct session *session, const struct profile_row *row);
