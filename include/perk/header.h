/*
 * A header is what a recording says about itself: its events and its features. It belongs to a
 * reader or a session. That of a stream can change at any record, so what these calls return is
 * valid until the next one is read.
 *
 * Threads: the one that uses its owner.
 */
#ifndef PERK_HEADER_H
#define PERK_HEADER_H

#include <perk/sample.h>

PERK_BEGIN_DECLARATIONS

struct perk_header;

/* Events are numbered from 0. There is at least one. */
PERK_API size_t perk_header_event_count(const struct perk_header *header);

/* NULL past the last event. */
PERK_API const char *perk_header_event_name(const struct perk_header *header, size_t event);

/* `size` is sizeof(*attr). Fields that do not fit are left out; attr->size says how much came. */
PERK_API int perk_header_get_attr(const struct perk_header *header, size_t event,
                                  struct perf_event_attr *attr, size_t size);

/* The ids by which records name the event. Returns their number, which is 0 past the last event. */
PERK_API size_t perk_header_event_ids(const struct perk_header *header, size_t event,
                                      const uint64_t **ids);

/* The features that are one string. The others go by perf's HEADER_* numbers too, up to 255. */
enum perk_feature {
    PERK_FEATURE_HOSTNAME = 3,
    PERK_FEATURE_OSRELEASE = 4,
    PERK_FEATURE_VERSION = 5,
    PERK_FEATURE_ARCH = 6,
    PERK_FEATURE_CPUDESC = 8,
    PERK_FEATURE_CPUID = 9
};

/* `feature` is one of PERK_FEATURE_*. NULL if the recording lacks it. */
PERK_API const char *perk_header_string(const struct perk_header *header, unsigned feature);

/* Any feature as it is stored, or NULL. `size` may be NULL. */
PERK_API const void *perk_header_feature(const struct perk_header *header, unsigned feature,
                                         size_t *size);

/* 1 if stored features are in the other byte order, else 0. Attrs and records never are. */
PERK_API int perk_header_is_swapped(const struct perk_header *header);

/* Some of the types that tools add to the kernel's PERF_RECORD_*. */
enum perk_record_type {
    PERK_RECORD_FINISHED_ROUND = 68,
    PERK_RECORD_AUXTRACE_INFO = 70,
    PERK_RECORD_AUXTRACE = 71, /* has a payload: a piece of an AUX area */
    PERK_RECORD_AUXTRACE_ERROR = 72
};

/*
 * Parses a sample, or the sample_id at the end of another kernel record. Set sample->size first.
 * Fails with ENOENT if the record belongs to no event, as those of tools do.
 */
PERK_API int perk_header_parse(const struct perk_header *header,
                               const struct perf_event_header *record, struct perk_sample *sample);

PERK_END_DECLARATIONS

#endif
