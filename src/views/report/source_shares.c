#include "views/report/source_shares.h"

#include "base/percent.h"
#include "views/colours.h"

#include <linux/perf_event.h>
#include <stdio.h>

/* A data source is in the first class whose bits it has. The last of a field takes the rest. */
struct source_class {
    const char *name;
    uint64_t mask;
    uint64_t bits;
};

#define EXACTLY(part, width, value)                                              \
    ((UINT64_C(1) << (width)) - 1) << PERF_MEM_##part##_SHIFT, (uint64_t)(value) \
                                                                   << PERF_MEM_##part##_SHIFT
#define HAVING(part, bit) PERF_MEM_S(part, bit), PERF_MEM_S(part, bit)
#define OPERATION(bits) EXACTLY(OP, 5, bits)
#define LEVEL(number) EXACTLY(LVLNUM, 4, number) /* older headers lack some of their names */
#define SNOOP(bit) EXACTLY(SNOOP, 5, PERF_MEM_SNOOP_##bit)
#define TLB_HIT(levels) EXACTLY(TLB, 7, PERF_MEM_TLB_HIT | (levels))

static const struct source_class classes[SHARE_FIELD_END][MOST_SOURCE_CLASSES] = {
    [SHARES_OF_OPERATIONS] = {{"Load", OPERATION(PERF_MEM_OP_LOAD)},
                              {"Store", OPERATION(PERF_MEM_OP_STORE)},
                              {"Ld+St", OPERATION(PERF_MEM_OP_LOAD | PERF_MEM_OP_STORE)},
                              {"Pfetch", HAVING(OP, PFETCH)},
                              {"Exec", HAVING(OP, EXEC)},
                              {"Other"}},
    [SHARES_OF_CACHES] = {{"L1", LEVEL(1)},
                          {"L2", LEVEL(2)},
                          {"L3", LEVEL(3)},
                          {"L4", LEVEL(4)},
                          {"L1-buf", LEVEL(12)},
                          {"L2-buf", LEVEL(5)},
                          {"Other"}},
    [SHARES_OF_MEMORIES] = {{"RAM", LEVEL(13)},
                            {"MSC", LEVEL(6)},
                            {"Uncach", LEVEL(8)},
                            {"CXL", LEVEL(9)},
                            {"IO", LEVEL(10)},
                            {"PMEM", LEVEL(14)},
                            {"Other"}},
    [SHARES_OF_SNOOPS] = {{"Hit", SNOOP(HIT)},
                          {"HitM", SNOOP(HITM)},
                          {"Miss", SNOOP(MISS)},
                          {"Other"}},
    [SHARES_OF_TLB] = {{"L1-Hit", TLB_HIT(PERF_MEM_TLB_L1)},
                       {"L2-Hit", TLB_HIT(PERF_MEM_TLB_L2)},
                       {"L?-Hit", TLB_HIT(PERF_MEM_TLB_L1 | PERF_MEM_TLB_L2)},
                       {"Miss", HAVING(TLB, MISS)},
                       {"Other"}},
};

void source_shares_count(struct source_shares *shares, uint64_t data_source, uint64_t weight)
{
    for (size_t field = SHARES_OF_OPERATIONS; field < SHARE_FIELD_END; field++) {
        size_t i = 0;

        while ((data_source & classes[field][i].mask) != classes[field][i].bits)
            i++;
        shares->weights[field][i] += weight;
    }
}

void source_shares_add(struct source_shares *sum, const struct source_shares *more)
{
    for (size_t field = SHARES_OF_OPERATIONS; field < SHARE_FIELD_END; field++)
        for (size_t i = 0; i < MOST_SOURCE_CLASSES; i++)
            sum->weights[field][i] += more->weights[field][i];
}

void source_totals_name(struct source_totals *totals)
{
    for (size_t field = SHARES_OF_OPERATIONS; field < SHARE_FIELD_END; field++) {
        char *end = totals->titles[field];

        for (size_t i = 0; i < MOST_SOURCE_CLASSES; i++)
            if (totals->sums.weights[field][i])
                end += snprintf(end, SHARE_WIDTH + 1, "%*s", SHARE_WIDTH, classes[field][i].name);
    }
}

void text_add_share_banner(struct text *text, const char *title, size_t width)
{
    if (width <= SHARE_WIDTH) {
        text_printf(text, "%*s", (int)width, title);
        return;
    }
    size_t dashes = width - MIN(width, strlen(title) + 2);
    text_add_repeated(text, '-', dashes / 2);
    text_printf(text, " %s ", title);
    text_add_repeated(text, '-', dashes - dashes / 2);
}

void text_add_shares(struct text *text, enum share_field field, const struct source_shares *shares,
                     const struct source_totals *totals, bool has_colours)
{
    uint64_t whole = 0;

    for (size_t i = 0; i < MOST_SOURCE_CLASSES; i++)
        whole += totals->sums.weights[field][i];
    for (size_t i = 0; i < MOST_SOURCE_CLASSES; i++) {
        if (!totals->sums.weights[field][i])
            continue;
        double percent = percent_of(shares->weights[field][i], whole);
        const char *colour_end = has_colours ? text_start_colour(text, percent) : "";

        text_add_fixed(text, percent, SHARE_WIDTH - 1, 1);
        text_add_char(text, '%');
        text_add(text, colour_end);
    }
}
