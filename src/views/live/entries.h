/* A live profile's first entries as text, in the columns of a report. */
#pragma once

#include "profile/profile.h"
#include "views/report/report.h"

/* Adds up to `limit` for each event. `options` have been through report_fit(). */
MUST_CHECK int live_write_entries(const struct profile *profile,
                                  const struct report_options *options, size_t limit,
                                  struct text *output);
