/* A row's call graph is that of the one entry in a report of its stacks. */
#include "views/c2c/tables.h"
#include "views/report/graph.h"
#include "views/report/layout.h"

struct c2c_graphs {
    struct report_options options;
    struct layout layout;
    struct labeler labeler;
    struct graph_builder *builder;
    const struct map *rows_by_hash;
    struct map last_stacks;   /* by a row's hash: 1 + an index among the profile's rows */
    uint32_t *earlier_stacks; /* likewise for each of those, or 0 */
};

void c2c_graphs_free(struct c2c_graphs *graphs)
{
    if (graphs->builder)
        graph_builder_free(graphs->builder);
    labeler_release(&graphs->labeler);
    map_release(&graphs->last_stacks);
    free(graphs->earlier_stacks);
    free(graphs);
}
DEFINE_AUTO(c2c_graphs)
DEFINE_AUTO(section)

int c2c_graphs_new(const struct c2c_lines *lines, struct c2c_graphs **graphs)
{
    AUTO(c2c_graphs) struct c2c_graphs *made = TRY_MEMORY(mem_new(struct c2c_graphs));
    struct profile *stacks = lines->stacks;

    /* The profile does not tell CPUs apart, so this key leaves all its rows in one entry. */
    made->options = (struct report_options){
        .sort = "cpu", .formats = session_formats(lines->session), .graph = lines->options->graph};
    made->rows_by_hash = &lines->rows_by_hash;
    TRY(layout_plan(&made->options, &made->layout));
    TRY(labeler_init(&made->labeler, stacks, &made->layout));
    made->earlier_stacks = TRY_MEMORY(mem_zeroed(stacks->rows.count, sizeof(uint32_t)));
    for (size_t i = 0; i < stacks->rows.count; i++) {
        struct profile_row *stack = &stacks->rows.items[i];
        uint64_t row = profile_trait(stacks, stack, TRAIT_DATA_ADDRESS);

        stack->event = stacks->rows.items->event; /* loads and stores are in one graph */
        made->earlier_stacks[i] = (uint32_t)map_get(&made->last_stacks, row);
        TRY(map_put(&made->last_stacks, row, i + 1));
    }
    *graphs = TAKE(made);
    return 0;
}

int c2c_graphs_draw(struct c2c_graphs *graphs, const struct c2c_row *row, struct text *output)
{
    AUTO(section) struct section *section = TRY_MEMORY(mem_new(struct section));
    const struct profile_row *stacks = graphs->labeler.profile->rows.items;
    const struct graph_options *options = &graphs->options.graph;
    uint64_t hash = c2c_row_hash(&row->key);
    struct graph_node root;

    intern_init(&section->tasks, 0);
    if (map_get(graphs->rows_by_hash, hash + 1))
        return 0; /* two rows have this hash, so their stacks are mixed */
    for (uint64_t number = map_get(&graphs->last_stacks, hash); number;
         number = graphs->earlier_stacks[number - 1])
        TRY(vec_push(&section->rows, &stacks[number - 1]));
    if (!section->rows.count)
        return 0;
    TRY(vec_push(&section->events, (struct section_event){stacks->event}));
    TRY(section_sum(section, &graphs->labeler));

    const struct entry *entry = section->entries.items[0];
    const struct drawing drawing = {output, options, ";", .event_period = row->line->period,
                                    .entry_period = entry->sums->self.period};
    if (graphs->builder)
        graph_builder_free(TAKE(graphs->builder)); /* it has no room for the steps of new stacks */
    TRY(graph_build(&graphs->builder, &graphs->labeler.frames, entry,
                    graph_least_period(options, row->line->period), &root));
    return draw_graph(&drawing, &root);
}
