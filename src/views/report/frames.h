/*
 * Turns locations into what a report tells apart, once for each. All is interned, strings too, so
 * it compares by pointer.
 */
#pragma once

#include "base/map.h"
#include "views/report/report.h"

/* What the columns ask for. The rest is left out of keys, so that entries merge. */
enum detail {
    DETAIL_COMM = 1 << 0,
    DETAIL_THREAD = 1 << 1,
    DETAIL_PROCESS = 1 << 2,
    DETAIL_CPU = 1 << 3,
    DETAIL_BINARY = 1 << 4,
    DETAIL_FUNCTION = 1 << 5,
    DETAIL_LINE = 1 << 6,
    DETAIL_FILE = 1 << 7,
    DETAIL_SIZE = 1 << 8,
    DETAIL_OFFSET = 1 << 9,
    DETAIL_PARENT = 1 << 10,
    DETAIL_SOCKET = 1 << 11,
    DETAIL_OWNER = 1 << 12, /* of the data's memory */
    DETAIL_CORE = 1 << 13,
};

struct site_key {
    const char *binary;   /* NULL for an unmapped address */
    const char *function; /* NULL if it has no name */
    const char *line;
    const char *file;
    uint64_t address;  /* the start of the symbol, or the address to show if there is none */
    uint64_t size;     /* of the symbol */
    const char *place; /* the function and the offset in it */
    uint32_t level;    /* as location_level() */
    uint32_t inlined;
};

/* The code that an entry stands for. */
struct site {
    const struct tree_node *last_on_path; /* scratch for walking a tree */
    struct entry *last_entry;             /* saves a search while the root stays the same */
    uint32_t last_root;
    bool first_was_unnamed;
    struct site_key key;
};

/* A line of a call graph. */
struct step {
    const char *label; /* ready to print */
    const char *scope; /* the path of the binary, the source line, or "" */
    uint64_t address;
};

struct report_frame {
    struct site *site;
    const struct step *step;
};

/* The frames of one location, innermost first. */
struct frame_list {
    uint32_t count;
    bool unnamed;
    uint64_t address; /* what it shows if so */
    const struct report_frame *frames[];
};

struct frame_table {
    const struct session *session;
    unsigned details;
    uint32_t root_count; /* in all sections */
    const struct report_options *options;
    const struct frame_list **lists; /* two for each location: without and with inlined frames */
    struct map lists_by_symbol;
    struct intern_table lists_by_address;
    struct intern_table strings;
    struct intern_table sites;
    struct intern_table steps;
    struct intern_table frames;
    struct arena arena;
    struct text scratch;
};

/* The session has run. */
MUST_CHECK int frame_table_new(const struct session *session, unsigned details,
                               const struct report_options *options, struct frame_table **table);
void frame_table_free(struct frame_table *table);
DEFINE_AUTO(frame_table)

/* The source line of a location, or what stands in for one. */
MUST_CHECK int frame_table_line(struct frame_table *table, struct location *location,
                                const char **line);

MUST_CHECK int frame_table_fill(struct frame_table *table, uint32_t location, bool inlines);

static inline const struct frame_list **frame_table_slot(const struct frame_table *table,
                                                         uint32_t location, bool inlines)
{
    return &table->lists[2 * (size_t)location + inlines];
}

MUST_CHECK static inline int frame_table_get(struct frame_table *table, uint32_t location,
                                             bool inlines, const struct frame_list **list)
{
    const struct frame_list **slot = frame_table_slot(table, location, inlines);
    if (UNLIKELY(!*slot))
        TRY(frame_table_fill(table, location, inlines));
    *list = *slot;
    return 0;
}

/* As in perf, code without a name shows its offset where a sample fell, but its address in a stack.
 */
MUST_CHECK int frame_table_get_unnamed(struct frame_table *table, uint32_t location, bool inlines,
                                       uint64_t address, const struct frame_list **list);
