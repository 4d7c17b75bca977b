/* The feature sections that describe the machine on which a recording was made. */
#pragma once

#include "format/header.h"

/* Leaves out those that this machine has no facts for. */
MUST_CHECK int host_describe(struct header *header);
