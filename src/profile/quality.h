/* Tells the user when much of a profile lacks names or whole stacks, and what would mend it. */
#pragma once

#include "profile/profile.h"

/* Sends a note for each fault to the session's notifier, and none if the profile is good. */
MUST_CHECK int quality_note(const struct profile *profile);

/* The same, to another notifier. */
MUST_CHECK int quality_note_to(const struct profile *profile, const struct notifier *notifier);
