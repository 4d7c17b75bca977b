/* The lists of names and of numbers that select samples. A zeroed one was not given. */
#pragma once

#include "base/sorted.h"
#include "base/text.h"
#include "format/header.h"

struct name_list {
    bool is_given;
    struct text bytes;
    VEC(const char *) names; /* sorted */
};

/* `typed` may be NULL. The list is to be released even if this fails. */
MUST_CHECK int name_list_parse(struct name_list *list, const char *typed);
void name_list_release(struct name_list *list);
bool name_list_has(const struct name_list *list, const char *name);

struct range {
    uint64_t first;
    uint64_t last;
};

struct range_list {
    bool is_given;
    VEC(struct range) ranges; /* sorted and disjoint, once finished */
};

/* Numbers and ranges, as in 0-3,8. `typed` may be NULL. */
MUST_CHECK int range_list_parse(struct range_list *list, const char *typed);

/* "START,STOP START,STOP" in seconds, or parts of the recording, as in "10%/2,30%-40%"; or NULL. */
MUST_CHECK int times_parse(struct range_list *times, const char *typed,
                           const struct header *header);

/* Call it after adding ranges. */
void range_list_finish(struct range_list *list);

/* A list that was not given admits every number. */
static inline bool range_list_admits(const struct range_list *list, uint64_t number)
{
    size_t at = BISECT(i, 0, list->ranges.count, list->ranges.items[i].last < number);

    return at < list->ranges.count ? list->ranges.items[at].first <= number : !list->is_given;
}
