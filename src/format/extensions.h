/* What perk adds to perf.data, in places that perf passes over. See docs/reference/format.md. */
#pragma once

#include "format/records.h"

/* In place of the offset of a file's unused list of event types, until the file is finished. */
#define UNFINISHED_MARK UINT64_C(0x314e504f4b524550) /* "PERKOPN1" */

/*
 * After a file's table of features, before the offset and the size of its attachments. They have no
 * bit in the header, since `perf inject` crashes on a feature that it does not know.
 */
#define ATTACHMENTS_ENTRY_MARK UINT64_C(0x315441484b524550) /* "PERKHAT1" */

/* Starts a RECORD_EVENT_TYPE with attachments so far, for a recording that is never finished. */
#define EARLY_ATTACHMENTS_MARK UINT64_C(0x314444414b524550) /* "PERKADD1" */

/* Starts a RECORD_EVENT_TYPE whose `misc` has bits of enum partial. */
#define PARTIAL_MARK UINT64_C(0x31544d4f4b524550) /* "PERKOMT1" */

/* Starts the RECORD_EVENT_TYPE that ends a stream. */
#define STREAM_END_MARK UINT64_C(0x31444e454b524550) /* "PERKEND1" */

/* A mapping of such a path has no file. Its names are the attachment of that name, a JIT's map. */
#define IMPORTED_PATH_PREFIX "[imported]/"

#define FEATURE_PART_MARK UINT64_C(0x315452504b524550) /* "PERKPRT1" */

/*
 * The body of a RECORD_EVENT_TYPE, the only kind of record that every perf skips. The bytes of the
 * part follow, padded to 8. The parts of a feature come in order.
 */
struct feature_part {
    uint64_t mark;
    uint32_t feature;
    uint32_t size;
    uint32_t offset;
    uint32_t total_size;
};

enum {
    /* In a RECORD_ATTR: it has further ids for the event that already has the first of them. */
    MISC_ATTR_CONTINUES = 1 << 15,
    /* In a RECORD_FEATURE: the stream is whole only if STREAM_END_MARK follows. */
    MISC_END_FOLLOWS = 1 << 15,
};

/* Why a recording that is sound holds less than all of its run. */
enum partial {
    PARTIAL_OVERWRITTEN = 1 << 0,
    PARTIAL_IN_SERIES = 1 << 1,
    PARTIAL_SIZE_LIMIT = 1 << 2,
    PARTIAL_REPAIRED = 1 << 3,
    PARTIAL_THREADS = 1 << 4,
};
