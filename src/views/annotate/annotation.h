/*
 * One function, line by line: its instructions in the order of their addresses, each run of them
 * after the source that it came from, and what each cost. Text and the browser both show this.
 *
 * Every string here has been through text_add_name(), and holds no tab: it is safe to show.
 */
#pragma once

#include "base/arena.h"
#include "views/report/section.h"

struct annotate_options {
    bool is_intel;         /* x86 in Intel's syntax, not AT&T's */
    bool hides_source;     /* no source lines */
    bool trusts_source;    /* show a source file even if it is newer than the binary */
    bool shows_types;      /* of the data that each instruction touches */
    const char *prefix;    /* NULL, or what goes before the paths of source files */
    uint64_t prefix_strip; /* how many of their folders it replaces */
};

enum line_kind {
    LINE_INSTRUCTION,
    LINE_SOURCE, /* a line of a source file */
    LINE_PLACE,  /* says which file and inlined function the next lines are of */
};

enum line_flow {
    FLOW_NEXT, /* goes on to the next instruction */
    FLOW_JUMP, /* conditional or not; a tail call is a jump with a callee */
    FLOW_CALL,
    FLOW_RETURN,
};

#define NO_LINE SIZE_MAX

struct annotation_line {
    enum line_kind kind;
    const char *text; /* "call   1030 <memset@plt>", a line of code, or "inner() a.h:7" */

    /* One for each event. Those of the other kinds sum the instructions just after it. */
    struct weight *costs;

    const char *file; /* with its folder; NULL if unknown */
    uint32_t line_number;

    /* The rest is for instructions. */
    uint64_t address; /* as the linker gave it */
    uint32_t offset;  /* from the start of the function */
    uint32_t size;    /* its bytes are at annotation.code + offset */
    enum line_flow flow;
    bool is_jump_target;
    size_t target_line;          /* where it jumps to within this function, or NO_LINE */
    const struct symbol *callee; /* the other function of this binary that it goes to, or NULL */
};

struct annotation {
    struct binary *binary;
    const struct symbol *symbol;
    const uint8_t *code;
    VEC(struct annotation_line) lines;
    size_t event_count;
    struct weight *totals;   /* of the function, for each event */
    size_t hottest_line;     /* the instruction that cost the first event most, or NO_LINE */
    VEC(const char *) notes; /* why some source is not shown, and the like */
    struct arena arena;
};

/* Rows of other functions and other events are passed over, so the whole profile will do. */
struct annotation_request {
    struct binary *binary;         /* a location's key.binary */
    const struct symbol *symbol;   /* it needs no sample */
    const struct section *section; /* for its events */
    const struct profile_row *const *rows;
    size_t row_count;
};

/* It keeps the disassembler and the source files between functions. One thread uses it at a time.
 */
struct annotator;

/* Fails, and says why, without Capstone or for an architecture that perk cannot disassemble. */
MUST_CHECK int annotator_new(struct session *session, const struct annotate_options *options,
                             struct annotator **annotator);
void annotator_free(struct annotator *annotator);
DEFINE_AUTO(annotator)

/*
 * Fails with ENODATA, and says why, if the code that ran cannot be had. The result needs the
 * session, but neither the annotator nor the rows.
 */
MUST_CHECK int annotation_build(struct annotator *annotator,
                                const struct annotation_request *request,
                                struct annotation **annotation);

/* Only source: the line at `place`, and `context` more on each side. It may have only a note. */
MUST_CHECK int annotation_build_excerpt(struct annotator *annotator, struct binary *binary,
                                        struct source_frame place, uint32_t context,
                                        struct annotation **annotation);
void annotation_free(struct annotation *annotation);
DEFINE_AUTO(annotation)

static inline void annotation_add_costs(const struct annotation *annotation, struct weight *sums,
                                        const struct weight *more)
{
    for (size_t i = 0; i < annotation->event_count; i++)
        weight_add(&sums[i], more[i]);
}
