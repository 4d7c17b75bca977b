/* The steps from the user's files to the vendors' tables. */
#pragma once

#include "base/text.h"
#include "kernel/vendor_tables.h"

enum {
    VENDOR_FILE_LIMIT = 256 << 20
};

struct vendor_reader {
    struct vendor_tables *tables;
    const char *core_pmu;     /* whose are the entries that name no PMU; "" for every core's */
    bool reads_standards;     /* entries are only kept for a later ArchStdEvent to name */
    struct json_t *standards; /* by name in lower case; or NULL */
};

/* Says why no JSON can be read, or returns NULL if it can. */
const char *vendor_json_lack(void);

/* Adds what one JSON text holds. `path` gives the topic, and is for messages. */
MUST_CHECK int vendor_json_read(struct vendor_reader *reader, const char *path,
                                const struct text *json);
void vendor_reader_release(struct vendor_reader *reader);

/* Sorts what has been read. */
MUST_CHECK int vendor_tables_finish(struct vendor_tables *tables);

/* Whether this machine has a PMU whose identifier matches `compat`: 1, 0 or a failure. */
MUST_CHECK int vendor_compat_is_present(const char *compat);

/* What the first perf on $PATH that is not perk lists. Nothing if there is none, or it is old. */
MUST_CHECK int installed_perf_list(struct text *json);

struct processor_id processor_id_of_cpu(int cpu);

static inline bool processor_id_is_arm(const struct processor_id *id)
{
    return starts_with(id->text, "0x");
}

/* These yield 1 for a match, 0 for none, or a failure. */
MUST_CHECK int processor_id_compare(const struct processor_id *id, const char *pattern);
MUST_CHECK int regex_matches_whole(const char *pattern, const char *string);
