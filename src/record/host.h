/* The feature sections that describe the machine on which a recording was made. */
#pragma once

#include "format/header.h"

/* Leaves out those that this machine has no facts for. */
MUST_CHECK int host_describe(struct header *header);

/* Sets FEATURE_BUILD_ID for the kernel and the vdso. Files have theirs in their mmap records. */
MUST_CHECK int host_add_build_ids(struct header *header);
