/*
 * The keys that belong to a whole sample or branch, not to a frame of its stack. Each turns a row
 * into a label, which is all that sorting and printing see of it.
 */
#pragma once

#include "profile/row_types.h"
#include "views/report/frames.h"

#include <regex.h>

/* Interned. Labels are ordered by `is_missing`, `rank`, `text` and then `scope`. */
struct label {
    const char *text;
    const char *scope; /* parts what has the same text, such as functions of two binaries */
    uint64_t rank;
    uint16_t is_missing;
    uint16_t plain_size; /* of a text that is known to need no escaping, or else 0 */
    uint32_t width;      /* that it asks for */
};

/* A label in the making. */
struct draft {
    struct labeler *labeler;
    const struct profile_row *row;
    const struct column *column;
    unsigned argument; /* the column's */
    struct text *text;
    struct row_types *types;
    struct label label; /* a width of 0 stands for that of the text */
};

struct name_pattern {
    regex_t compiled;
    bool is_compiled;
    struct map verdicts; /* by symbol: 1 + whether it matches */
};

struct labeler {
    const struct profile *profile;
    const struct layout *layout;
    struct frame_table frames;
    struct name_pattern parents;
    struct name_pattern leaves;
    struct intern_table *labels; /* for each labelled column */
    size_t column_count;
    struct intern_table lists;
    struct label_maker *makers; /* one for each worker */
};

/* Makes its frame table too. It is to be released even if this fails, and a zeroed one may be. */
MUST_CHECK int labeler_init(struct labeler *labeler, const struct profile *profile,
                            const struct layout *layout);
void labeler_release(struct labeler *labeler);

/*
 * Yields a label for each of the layout's `labelled` columns. Workers may call it at once, unless
 * the layout has DETAIL_PARENT.
 */
MUST_CHECK int labeler_describe(struct labeler *labeler, unsigned worker,
                                const struct profile_row *row, const struct label **labels);

/* For a row that is soon to be described. */
void labeler_prefetch(const struct labeler *labeler, unsigned worker,
                      const struct profile_row *row);

/* The first function in the row's stack that matches --parent, or NULL. */
MUST_CHECK int labeler_find_parent(struct labeler *labeler, const struct profile_row *row,
                                   const struct symbol **parent);

/* If a frame matches --ignore-callees, yields a copy of the row that fell in the outermost such. */
MUST_CHECK int labeler_cut_callees(struct labeler *labeler, struct arena *arena,
                                   const struct profile_row **row);

int label_compare(const struct label *a, const struct label *b);

static inline uint64_t draft_trait(const struct draft *draft, enum trait trait)
{
    return profile_trait(draft->labeler->profile, draft->row, trait);
}
