/* Takes the items of a batch to the view, a group at a time. */
#include "session/dispatcher.h"
#include "session/filter/selection.h"

/* Enough for a call chain, or for what comes before a stack copy. */
enum {
    RECORD_PREFETCH_SIZE = 384
};

struct batch_pass {
    struct batch *batch;
    batch_items *items;
    struct batch_worker *worker;
    size_t next;
    size_t next_frame;
};

int batch_item_parse_other(const struct batch_item *item, struct sample *sample)
{
    const struct record *record = item->data;

    if (record_is_from_kernel(record))
        return sample_parse_trailer(item->event, record, sample);
    sample_reset(sample, item->event);
    sample->record = record;
    return 0;
}

/* Also prefetches the item a group ahead, unless merging has just brought all of it. */
static ALWAYS_INLINE int parse_next(const struct batch_pass *pass, struct delivery *delivery)
{
    const struct batch_item *item = &pass->items->items[pass->next];

    if (pass->next + GROUP_SIZE < pass->items->count &&
        (item[GROUP_SIZE].size > CACHE_LINE_SIZE || pass->items != &pass->worker->merged))
        prefetch_range(item[GROUP_SIZE].data, MIN(item[GROUP_SIZE].size, RECORD_PREFETCH_SIZE));
    delivery->number = pass->batch->serial << 32 | pass->next;
    return batch_item_parse(item, delivery);
}

static int is_selected(const struct dispatcher *dispatcher, unsigned worker,
                       const struct delivery *delivery)
{
    if (delivery->form != ITEM_OTHER_RECORD)
        return selection_keeps(dispatcher->selection, worker, delivery);
    return !dispatcher->view->lists_samples ||
           selection_lists_record(dispatcher->selection, delivery);
}

static ALWAYS_INLINE void weigh(const struct dispatcher *dispatcher, struct delivery *delivery)
{
    if (UNLIKELY(dispatcher->selection) && delivery->form != ITEM_OTHER_RECORD)
        selection_weigh(dispatcher->selection, &delivery->sample);
}

static int call_view(const struct batch_pass *pass, view_step *step, size_t count)
{
    struct text *output = &pass->batch->output;
    struct batch_worker *worker = pass->worker;
    struct weight *room[GROUP_SIZE];
    struct weight **counters = worker->repeats.key ? memset(room, 0, sizeof(room)) : NULL;
    const struct delivery_group group = {worker->deliveries, count, worker->index, output,
                                         counters};
    size_t earlier_output = output->size;

    int result = step(pass->batch->dispatcher->view, &group);
    if (result < 0) {
        output->size = MIN(output->size, earlier_output); /* a dump may have flushed */
        return result;
    }
    for (size_t i = 0; counters && i < count; i++)
        if (counters[i])
            TRY(repeat_counters_add(&worker->repeats, &group.items[i], counters[i]));
    return 0;
}

static bool resolves(const struct view *view)
{
    return view->needs_ips || view->needs_stacks;
}

static int keep_for_fold(struct batch *batch, const struct delivery *deliveries, size_t count)
{
    const struct delivery *end = deliveries + (resolves(batch->dispatcher->view) ? count : 0);

    for (const struct delivery *next = deliveries; next < end; next++) {
        TRY(vec_reserve(&batch->frames, next->stack.depth));
        TRY(vec_push(&batch->resolved, (struct resolved_item){next->ip, next->stack}));
        for (size_t i = 0; i < next->stack.depth; i++)
            batch->frames.items[batch->frames.count++] = next->stack.frames[i];
    }
    batch->kept_items += count;
    return 0;
}

static int map_group(struct batch_pass *pass, size_t end)
{
    struct batch *batch = pass->batch;
    const struct dispatcher *dispatcher = batch->dispatcher;
    const struct view *view = dispatcher->view;
    struct delivery *deliveries = pass->worker->deliveries;
    bool selects = dispatcher->selection && !dispatcher->plugins;
    size_t count = 0;
    int parsed = 0;

    /* Those before a damaged sample are still delivered. */
    for (; pass->next < end && count < GROUP_SIZE; pass->next++) {
        if ((parsed = parse_next(pass, &deliveries[count])) < 0)
            break;
        int kept = selects ? is_selected(dispatcher, pass->worker->index, &deliveries[count]) : 1;
        TRY(kept);
        if (selects && view->fold)
            pass->items->items[batch->kept_items + count] = pass->items->items[pass->next];
        if (kept)
            weigh(dispatcher, &deliveries[count]);
        count += (size_t)kept;
    }
    TRY(resolve_group(pass->worker->resolver, deliveries, count, view->needs_ips,
                      view->needs_stacks));
    TRY(view->fold ? keep_for_fold(batch, deliveries, count) : call_view(pass, view->map, count));
    if (parsed == 0)
        return 0;

    /* Parsing again restores the message. */
    batch->damaged_record = pass->items->items[pass->next].data;
    return parse_next(pass, deliveries);
}

/* Parsing again is quicker than fetching what another CPU has parsed. */
static int fold_group(struct batch_pass *pass, size_t end)
{
    const struct batch *batch = pass->batch;
    size_t count = 0;

    for (; pass->next < end && count < GROUP_SIZE; pass->next++) {
        struct delivery *delivery = &pass->worker->deliveries[count++];
        TRY(parse_next(pass, delivery));
        weigh(batch->dispatcher, delivery);
        if (!resolves(batch->dispatcher->view))
            continue;
        delivery->ip = batch->resolved.items[pass->next].ip;
        delivery->stack = batch->resolved.items[pass->next].stack;
        if (delivery->stack.depth)
            delivery->stack.frames = batch->frames.items + pass->next_frame;
        pass->next_frame += delivery->stack.depth;
    }
    return call_view(pass, batch->dispatcher->view->fold, count);
}

static ALWAYS_INLINE int take_groups(struct batch_pass pass, size_t count, bool adds_output,
                                     int (*take_group)(struct batch_pass *, size_t))
{
    struct batch *batch = pass.batch;
    size_t printed = 0;

    vec_each(text, &batch->plugin_texts) {
        if (!adds_output || text->next_item > count)
            break;
        while (pass.next < text->next_item)
            TRY(take_group(&pass, text->next_item));
        text_add_bytes(&batch->output, batch->printed.bytes + printed, text->end - printed);
        printed = text->end;
    }
    while (pass.next < count)
        TRY(take_group(&pass, count));
    return 0;
}

int batch_map(struct batch *batch, batch_items *items, struct batch_worker *worker)
{
    return take_groups((struct batch_pass){batch, items, worker}, items->count,
                       !batch->dispatcher->view->fold, map_group);
}

int batch_fold(struct batch *batch, struct batch_worker *worker)
{
    return take_groups((struct batch_pass){batch, &batch->items, worker}, batch->kept_items, true,
                       fold_group);
}
