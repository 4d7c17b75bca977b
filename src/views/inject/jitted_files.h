/* Turns a jitdump into what stock perf can read: an ELF file and a mapping for each function. */
#pragma once

#include "base/map.h"
#include "format/header.h"
#include "format/writer.h"

/*
 * Sees a record before it is copied. At the mapping of a dump, it writes the files beside the dump
 * and adds their mappings. `pids` remembers whose dumps it has seen. Returns 1 if the record is to
 * be left out.
 */
MUST_CHECK int jitted_files_observe(struct map *pids, const struct header *header,
                                    const struct record *record, struct writer *writer,
                                    const struct notifier *notifier);
