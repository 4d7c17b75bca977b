/* What a view suggests when it has nothing to show. */
#pragma once

#include "session/session.h"

/* After the run of a session that had no samples. It follows from how the file was recorded. */
const char *advice_when_empty(const struct session *session);
