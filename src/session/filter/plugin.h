/* One loaded dlfilter plugin, and the sample that its calls are about. */
#pragma once

#include "base/map.h"
#include "decode/pt/instruction.h"
#include "machine/resolver.h"
#include "perk/plugin/perf/perf_dlfilter.h"

enum {
    ANSWER_CACHE_SIZE = 1 << 15
};

/* All that a plugin can learn about an address, in one place, so that one prefetch brings it. */
struct answer {
    _Alignas(CACHE_LINE_SIZE) uint64_t lineage; /* plus one */
    uint64_t address;
    struct perf_dlfilter_al al;
};

/* Shared by the plugins of a chain, so that what one has asked for is there for the next. */
struct plugin_subject {
    struct delivery delivery;
    struct perf_dlfilter_sample sample;
    struct perf_dlfilter_al ip; /* `size` is 0 until it is resolved */
    struct perf_dlfilter_al addr;
    uint8_t instruction[INSTRUCTION_MAX_LENGTH];
    struct perf_event_attr attr; /* a copy, since a plugin could write to it */
    bool is_present;
    bool is_unwound;
    struct selection *selection;
    struct answer *answers; /* ANSWER_CACHE_SIZE, or NULL until a plugin asks for one */
    struct map binaries;    /* to their facts, which are in the arena */
    struct arena arena;
    struct saved_failure failure; /* of a call, which can itself only say that it has no answer */
};

/* Fills in the stack of its delivery, once. */
MUST_CHECK int plugin_subject_unwind(struct plugin_subject *subject);

static inline struct answer *answer_slot(const struct plugin_subject *subject,
                                         const struct address_space *space, uint64_t address)
{
    return &subject->answers[hash_mix(space->lineage << 40, address) % ANSWER_CACHE_SIZE];
}

typedef int plugin_filter(void *data, const struct perf_dlfilter_sample *sample, void *context);

/* Also the `ctx` of its calls. A zeroed one can be closed. */
struct plugin {
    const char *path;
    void *library;
    int (*start)(void **data, void *context);
    int (*stop)(void *data, void *context);
    plugin_filter *filter_early;
    plugin_filter *filter;
    const char *(*describe)(const char **long_description);
    bool wants_stacks;

    void *data;
    VEC(char *) arguments; /* followed by NULL */
    struct plugin_subject *subject;
};

/* A path without a slash is left to the loader. */
MUST_CHECK int plugin_open(struct plugin *plugin, const char *path);
void plugin_close(struct plugin *plugin);

extern const struct perf_dlfilter_fns plugin_calls;
extern const struct perk_dlfilter_fns plugin_own_calls;
