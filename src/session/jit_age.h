/* When a recording was made at the earliest, by which the JIT files that it lacks are judged. */
#pragma once

#include "format/reader.h"
#include "symbols/jit_process.h"

/* Completes `evidence`, which has what the file's times and this machine's clocks say. */
void jit_age_find(const struct reader *reader, struct jit_evidence *evidence);
