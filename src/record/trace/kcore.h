/* For --kcore: the kernel's code as it is in memory now, and the lists that name it. */
#pragma once

#include "record/output.h"

/* Fills the kernel's files of an output that is a folder. */
MUST_CHECK int kcore_save(const struct output *output);
