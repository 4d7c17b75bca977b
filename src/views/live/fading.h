/* The rows of a live profile from one refresh to the next: older samples fade, and new ones join.
 */
#pragma once

#include "profile/profile.h"
#include "session/sweep.h"

/* As in perf, this much of the older samples is left after each refresh. */
enum {
    FADE_KEPT = 7,
    FADE_WHOLE = 8,
};

struct faded_profile {
    struct profile *profile;
    struct intern_table sums; /* they hold the rows' stacks and traits */
    struct arena addresses;
    unsigned refreshes;
};

/* `old` may be NULL. The result refers to what the sweep keeps, and has no names yet. */
MUST_CHECK int faded_profile_new(struct sweep *sweep, const struct faded_profile *old,
                                 const struct profile *fresh, struct faded_profile **faded);

/* After the sweep. Code without a name goes by its offset, which is the same in every process. */
MUST_CHECK int faded_profile_name(struct faded_profile *faded, bool with_addresses);

void faded_profile_free(struct faded_profile *faded);
DEFINE_AUTO(faded_profile)
