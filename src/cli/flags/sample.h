/* The flags of `record` that say what samples hold and which other records go with them. */
#pragma once

#include "cli/flags.h"

/* Their options are a struct record_options. */
extern const struct flag sample_flags[];

/* For -b and -j, into PERF_SAMPLE_BRANCH_ bits. */
int store_branches(void *field, struct flag_use use);
