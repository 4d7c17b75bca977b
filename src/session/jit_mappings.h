/* Which mappings hold code that a runtime generated. */
#pragma once

#include "format/side_band.h"

bool mapping_is_generated_code(const struct mmap_record *mmap);
