/* Call graphs as text, in perf's four shapes. */
#include "views/report/graph.h"

#include "base/percent.h"

enum {
    MARGIN = 12,
    LEVEL_WIDTH = 11,
    CHAIN_VALUE_MARGIN = 11,
    CHAIN_FRAME_MARGIN = 16,
};

/* Where a line of a tree starts. */
struct indent {
    unsigned margin;
    unsigned levels;
    uint32_t bars; /* the levels that show one; they repeat after 32, as perf's do */
};

/* A whole stack, for the flat and the folded shape. */
struct chain {
    const struct graph_node *end;
    struct weight own;
    size_t position;
};

typedef VEC(struct chain) chain_list;
typedef VEC(const char *) chain_labels;

static void add_value(const struct drawing *drawing, struct weight weight, uint64_t whole)
{
    if (drawing->options->value == SHOW_PERCENT) {
        text_add_fixed(drawing->text, percent_of(weight.period, whole), 0, 2);
        text_add_char(drawing->text, '%');
    } else {
        bool period = drawing->options->value == SHOW_PERIOD;
        text_add_unsigned(drawing->text, period ? weight.period : weight.samples, 0);
    }
}

static void add_line(struct text *text, const char *label)
{
    text_add(text, label);
    text_add_char(text, '\n');
}

static uint32_t bar(unsigned level)
{
    return 1U << level % 32;
}

static void add_indent(struct text *text, struct indent indent)
{
    size_t size = indent.margin + (size_t)indent.levels * LEVEL_WIDTH;

    text_add_repeated(text, ' ', size);
    for (unsigned level = 0; level < indent.levels && !text->failed; level++)
        if (indent.bars & bar(level))
            text->bytes[text->size - size + indent.margin + (size_t)level * LEVEL_WIDTH] = '|';
}

/* The line that starts a branch, with the value in place of the last level's spaces. */
static void add_fork(const struct drawing *drawing, struct indent indent, struct weight weight,
                     uint64_t whole, const char *label)
{
    indent.levels--;
    add_indent(drawing->text, indent);
    text_add(drawing->text, indent.bars & bar(indent.levels) ? "|--" : " --");
    add_value(drawing, weight, whole);
    text_add(drawing->text, "--");
    add_line(drawing->text, label);
}

static void draw_branches(const struct drawing *drawing, const struct graph_node *parent,
                          uint64_t whole, struct indent indent)
{
    bool fractal = drawing->options->shape == GRAPH_FRACTAL;
    uint64_t limit = drawing->options->print_limit;
    struct weight rest = {whole, parent->below.samples};
    struct indent closed = indent;

    closed.bars &= ~bar(indent.levels - 1);
    for (uint32_t i = 0; i < parent->child_count && (!limit || i < limit); i++) {
        const struct graph_node *node = &parent->children[i];
        rest.period -= node->total.period;
        rest.samples -= node->total.samples;
        bool last = i + 1 == parent->child_count && !(fractal && rest.period);
        struct indent inner = last ? closed : indent;

        add_indent(drawing->text, indent);
        text_add_char(drawing->text, '\n');
        add_fork(drawing, inner, node->total, whole, node->step->label);
        while (graph_runs_on(node)) {
            node = node->children;
            add_indent(drawing->text, inner);
            add_line(drawing->text, node->step->label);
        }
        inner.bars |= bar(inner.levels++);
        draw_branches(drawing, node, fractal ? node->below.period : whole, inner);
    }
    if (fractal && rest.period && rest.period != whole &&
        (rest.samples || drawing->options->value != SHOW_COUNT))
        add_fork(drawing, closed, rest, whole, "[...]");
}

/* The frames that all of the entry's samples share need no value. Returns the last of them. */
static const struct graph_node *draw_trunk(const struct drawing *drawing,
                                           const struct graph_node *first, struct indent *indent)
{
    uint64_t limit = drawing->options->print_limit;
    uint64_t printed = 0;

    for (const struct graph_node *node = first;; node = node->children) {
        if ((node != first || !drawing->omit_first) && (!limit || printed < limit)) {
            text_add_repeated(drawing->text, ' ', indent->margin);
            if (printed++ == 0) {
                add_line(drawing->text, "|");
                text_add_repeated(drawing->text, ' ', indent->margin);
                text_add(drawing->text, "---");
                indent->margin += 3;
            }
            add_line(drawing->text, node->step->label);
        }
        if (!graph_runs_on(node))
            return node;
    }
}

static int collect_chains(const struct graph_node *parent, uint64_t least_period,
                          chain_list *chains)
{
    for (uint32_t i = 0; i < parent->child_count; i++) {
        const struct graph_node *node = &parent->children[i];
        while (graph_runs_on(node))
            node = node->children;
        TRY(collect_chains(node, least_period, chains));

        struct weight own = {node->total.period - node->below.period,
                             node->total.samples - node->below.samples};
        struct chain chain = {node, own, chains->count};
        if (own.period && own.period >= least_period)
            TRY(vec_push(chains, chain));
    }
    return 0;
}

static int compare_chains(const void *left, const void *right)
{
    const struct chain *a = left;
    const struct chain *b = right;
    return COMPARE(b->own.period, a->own.period) ?: COMPARE(a->position, b->position);
}

static int draw_chain(const struct drawing *drawing, chain_labels *labels,
                      const struct chain *chain)
{
    struct text *text = drawing->text;

    labels->count = 0;
    for (const struct graph_node *node = chain->end; node->step; node = node->parent)
        TRY(vec_push(labels, node->step->label));

    if (drawing->options->shape == GRAPH_FOLDED) {
        add_value(drawing, chain->own, drawing->event_period);
        for (size_t i = labels->count; i--;) {
            text_add(text, i + 1 == labels->count ? " " : drawing->separator);
            text_add(text, labels->items[i]);
        }
    } else {
        text_add_repeated(text, ' ', CHAIN_VALUE_MARGIN);
        add_value(drawing, chain->end->total, drawing->event_period);
        text_add_char(text, '\n');
        for (size_t i = labels->count; i--;) {
            text_add_repeated(text, ' ', CHAIN_FRAME_MARGIN);
            add_line(text, labels->items[i]);
        }
    }
    text_add_char(text, '\n');
    return 0;
}

static int draw_chains(const struct drawing *drawing, const struct graph_node *root)
{
    AUTO_VEC chain_list chains = {0};
    AUTO_VEC chain_labels labels = {0};
    uint64_t limit = drawing->options->print_limit;

    TRY(collect_chains(root, graph_least_period(drawing->options, drawing->event_period), &chains));
    vec_sort(&chains, compare_chains);
    for (size_t i = 0; i < chains.count && (!limit || i < limit); i++)
        TRY(draw_chain(drawing, &labels, &chains.items[i]));
    return 0;
}

int draw_graph(const struct drawing *drawing, const struct graph_node *root)
{
    bool fractal = drawing->options->shape == GRAPH_FRACTAL;
    struct indent indent = {.margin = MARGIN, .levels = 1, .bars = bar(0)};
    size_t start = drawing->text->size;

    if (drawing->options->shape == GRAPH_FLAT || drawing->options->shape == GRAPH_FOLDED)
        return draw_chains(drawing, root);
    if (root->child_count == 1 && root->children->total.period == drawing->entry_period)
        root = draw_trunk(drawing, root->children, &indent);
    draw_branches(drawing, root, fractal ? drawing->entry_period : drawing->event_period, indent);
    if (drawing->text->size > start)
        text_add_char(drawing->text, '\n');
    return 0;
}
