/* What a session can tell once it has run. */
#pragma once

#include "session/filter/lists.h"
#include "session/session.h"

/* The last name of the process's first thread, sampled or not; ":PID" if that is not known. */
MUST_CHECK int session_process_name(struct session *session, int32_t pid, const char **name);

/* The nanoseconds that --time stands for; NULL without it. */
const struct range_list *session_chosen_times(const struct session *session);
