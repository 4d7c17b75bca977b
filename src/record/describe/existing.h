/* Records for the threads and mappings that were there before recording began, made from /proc. */
#pragma once

#include "format/encode.h"
#include "kernel/target.h"

/*
 * Adds FORK and COMM records for the target's threads and MMAP2 records for their processes, with
 * a time of 0. The header's attrs say whether to add build-ids, mappings of data and namespaces.
 * What has exited, or may not be read, is left out. Call it once the kernel reports changes, so
 * that none falls in between.
 */
MUST_CHECK int existing_encode(struct text *out, const struct header *header,
                               const struct target *target);

/* Parses a line of /proc/PID/maps, into which `mmap` then points. */
bool existing_parse_mapping(const char *line, struct mmap_record *mmap);

/* Adds a CGROUP record for each cgroup. */
MUST_CHECK int existing_encode_cgroups(struct text *out, const struct header *header);
