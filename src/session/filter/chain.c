#include "session/filter/chain.h"

#include "format/synthetic.h"
#include "session/dispatcher.h"
#include "session/filter/plugin.h"
#include "session/filter/selection.h"
#include "session/filter/stitcher.h"

#include <stdio_ext.h>

struct plugin_chain {
    struct plugin_subject subject;
    const struct event *event; /* the last that the subject had */
    struct dispatcher *dispatcher;
    struct plugin_output *output;
    struct plugin_output unused_output; /* stands in where there are no plugins */
    struct stitcher stitcher;           /* without a header unless it is wanted */
    bool interleaves;                   /* what plugins print goes among the view's lines */
    bool has_met_damage;
    bool wants_stacks;
    bool shows_rare_fields;
    VEC(uint64_t) callchain; /* of the subject, if it had to be unwound */
    size_t count;
    size_t started;
    struct plugin plugins[PLUGIN_LIMIT];
};

static ssize_t write_bytes(void *cookie, const char *bytes, size_t size)
{
    struct plugin_output *output = cookie;

    if (output->holder)
        text_add_bytes(output->holder, bytes, size);
    else if (!output->failure)
        output->failure = output->sink.write(output->sink.context, bytes, size);
    return output->failure ? 0 : (ssize_t)size;
}

int plugin_output_open(struct plugin_output *output)
{
    output->stream = fopencookie(output, "w", (cookie_io_functions_t){.write = write_bytes});
    return output->stream ? 0 : out_of_memory();
}

/* Empties the stream's buffer. Fails if any write so far has. */
static int plugin_output_flush(struct plugin_output *output)
{
    (void)fflush(output->stream); /* write_bytes() keeps the failure */
    if (output->failure)
        return failure(-output->failure, "cannot write what a plugin printed: %s",
                       strerror(-output->failure));
    return output->holder ? text_status(output->holder) : 0;
}

static int refusal(const struct plugin *plugin, const char *function, int returned)
{
    if (returned == -ENOMEM)
        return failure(ENOMEM, "the plugin %s is out of memory in %s", plugin->path, function);
    return failure(ECANCELED, "the plugin %s returned %d from %s", plugin->path, returned,
                   function);
}

static int copy_arguments(const struct plugin_options *options, size_t index, struct plugin *plugin)
{
    TRY(vec_reserve(&plugin->arguments, options->argument_count + 1));
    for (size_t i = 0; i < options->argument_count; i++) {
        if (options->arguments[i].plugin != index)
            continue;
        char *copy = TRY_MEMORY(mem_strdup(options->arguments[i].value));
        plugin->arguments.items[plugin->arguments.count++] = copy;
    }
    plugin->arguments.items[plugin->arguments.count] = NULL;
    return 0;
}

int plugin_chain_start(const struct session_options *session_options, struct dispatcher *dispatcher,
                       struct plugin_chain **started)
{
    struct plugin_chain *chain = TRY_MEMORY(*started = mem_new(struct plugin_chain));
    const struct plugin_options *options = &session_options->plugins;

    chain->stitcher.header = session_options->selection.stitches_calls ? dispatcher->header : NULL;
    chain->dispatcher = dispatcher;
    chain->output = options->output ?: &chain->unused_output;
    chain->interleaves = dispatcher->view->lists_samples;
    chain->count = options->count;
    chain->subject.selection = dispatcher->selection;
    chain->subject.sample.size = sizeof(chain->subject.sample);
    if (!options->output)
        TRY(plugin_output_open(chain->output));
    TRY(resolver_new(&dispatcher->resolver_setup, &chain->subject.delivery.resolver));

    for (size_t i = 0; i < chain->count; i++) {
        TRY(plugin_open(&chain->plugins[i], options->paths[i]));
        TRY(copy_arguments(options, i, &chain->plugins[i]));
        chain->plugins[i].subject = &chain->subject;
        chain->wants_stacks |= chain->plugins[i].wants_stacks;
    }
    for (; chain->started < chain->count; chain->started++) {
        struct plugin *plugin = &chain->plugins[chain->started];
        int returned = plugin->start ? plugin->start(&plugin->data, plugin) : 0;
        if (returned) {
            chain->started++; /* as in perf, it is stopped all the same */
            return refusal(plugin, "start", returned);
        }
    }
    return plugin_output_flush(chain->output);
}

int plugin_chain_end(struct plugin_chain *chain, int result)
{
    struct saved_failure outcome = {0};

    failure_save(&outcome, result);
    for (struct plugin *plugin = chain->plugins; plugin < chain->plugins + chain->started;
         plugin++) {
        int returned = plugin->stop ? plugin->stop(plugin->data, plugin) : 0;
        if (returned < 0)
            failure_save(&outcome, refusal(plugin, "stop", returned));
    }
    for (size_t i = 0; i < chain->count; i++)
        plugin_close(&chain->plugins[i]);
    if (chain->unused_output.stream)
        (void)fclose(chain->unused_output.stream);
    else if (chain->count)
        failure_save(&outcome, plugin_output_flush(chain->output));
    stitcher_release(&chain->stitcher);

    if (chain->subject.delivery.resolver)
        resolver_free(chain->subject.delivery.resolver);
    vec_release(&chain->callchain);
    free(chain->subject.answers);
    map_release(&chain->subject.binaries);
    arena_release(&chain->subject.arena);
    free(chain);
    return failure_restore(&outcome);
}

void plugin_chain_forget(struct plugin_chain *chain)
{
    resolver_forget(chain->subject.delivery.resolver);
    free(TAKE(chain->subject.answers));
}

static void present_rare_fields(const struct sample *sample, struct perf_dlfilter_sample *shown)
{
    bool has_three_weights = event_samples(sample->event, PERF_SAMPLE_WEIGHT_STRUCT);

    shown->weight = has_three_weights ? (uint32_t)sample->weight : sample->weight;
    shown->ins_lat = has_three_weights ? (uint16_t)(sample->weight >> 32) : 0;
    shown->p_stage_cyc = has_three_weights ? (uint16_t)(sample->weight >> 48) : 0;
    shown->transaction = sample->transaction;
    shown->insn_cnt = sample->ipc_instructions;
    shown->cyc_cnt = sample->ipc_cycles;
    shown->data_src = sample->data_source;
    shown->phys_addr = sample->physical_addr;
    shown->data_page_size = sample->data_page_size;
    shown->code_page_size = sample->code_page_size;
    shown->cgroup = sample->cgroup;
    shown->raw_size = sample->raw_size;
    shown->raw_data = sample->raw;
    shown->brstack_nr = sample->branch_count;
    shown->brstack = (const void *)sample->branches;
    shown->raw_callchain_nr = sample->callchain_count;
    shown->raw_callchain = (const void *)sample->callchain;
}

static ALWAYS_INLINE void present(struct plugin_chain *chain)
{
    struct plugin_subject *subject = &chain->subject;
    const struct sample *sample = &subject->delivery.sample;
    struct perf_dlfilter_sample *shown = &subject->sample;

    if (UNLIKELY(chain->event != sample->event)) {
        chain->event = sample->event;
        shown->vcpu = sample->record ? -1 : 0; /* perf leaves it and misc 0 in what it makes up */
        subject->attr = sample->event->attr;
        shown->addr_correlates_sym = event_has_named_address(sample->event);
    }
    shown->event = sample->event->name;
    shown->ip = sample->ip;
    shown->pid = sample->pid;
    shown->tid = sample->tid;
    shown->time = sample->time;
    shown->addr = sample->addr;
    shown->id = sample->id;
    shown->stream_id = sample->stream_id;
    shown->period = sample->period;
    shown->cpu = sample->cpu;
    shown->flags = sample->flow.flags;
    shown->cpumode = (uint8_t)sample_cpumode(sample);
    shown->misc = sample->record ? sample->misc : 0;

    bool has_rare_fields =
        sample->event->layout.has_varying_fields || subject->delivery.form == ITEM_PARSED_SAMPLE;
    if (has_rare_fields || chain->shows_rare_fields)
        present_rare_fields(sample, shown);
    chain->shows_rare_fields = has_rare_fields;
}

static bool has_stack_beyond_callchain(const struct event *event)
{
    return event_has_stack_copies(event) ||
           event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK;
}

/* In the kernel's form: a marker comes before each frame whose address is no return address. */
static int present_whole_stack(struct plugin_chain *chain)
{
    struct delivery *delivery = &chain->subject.delivery;
    uint64_t context = 0;

    TRY(plugin_subject_unwind(&chain->subject));
    chain->callchain.count = 0;
    for (size_t i = 0; i < delivery->stack.depth; i++) {
        const struct frame *frame = &delivery->stack.frames[i];
        uint64_t own = frame->location->key.cpumode == PERF_RECORD_MISC_USER ? PERF_CONTEXT_USER
                                                                             : PERF_CONTEXT_KERNEL;
        if (own != context || frame->made_no_call)
            TRY(vec_push(&chain->callchain, own));
        context = own;
        TRY(vec_push(&chain->callchain, frame->address));
    }
    chain->subject.sample.raw_callchain_nr = chain->callchain.count;
    chain->subject.sample.raw_callchain = (const void *)chain->callchain.items;
    return 0;
}

/* For a sample from a trace that follows one of its event and thread, as nearly all do. */
static inline void present_next_flow(struct plugin_subject *subject, const struct flow_sample *flow)
{
    struct sample *sample = &subject->delivery.sample;
    struct perf_dlfilter_sample *shown = &subject->sample;

    shown->ip = sample->ip = flow->ip;
    shown->addr = flow->addr;
    shown->time = sample->time = flow->time;
    shown->period = sample->period = flow->period;
    shown->cpu = sample->cpu = flow->cpu;
    shown->flags = flow->flow.flags;
    shown->cpumode = flow->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    sample->misc = flow->misc;
    sample->flow.instruction_length = flow->flow.instruction_length;
}

/* Returns 1 if all plugins keep the sample, and 0 once one drops it. */
static ALWAYS_INLINE int ask_plugins(struct plugin_chain *chain, bool is_early)
{
    for (struct plugin *plugin = chain->plugins; plugin < chain->plugins + chain->count; plugin++) {
        plugin_filter *filter = is_early ? plugin->filter_early : plugin->filter;
        int returned = filter ? filter(plugin->data, &chain->subject.sample, plugin) : 0;

        TRY(failure_restore(&chain->subject.failure));
        if (UNLIKELY(returned < 0))
            return refusal(plugin, is_early ? "filter_event_early" : "filter_event", returned);
        if (returned)
            return 0;
    }
    return 1;
}

/* The subject is a sample that they have not seen. Returns 1 to keep it and 0 to drop it. */
static ALWAYS_INLINE int judge_subject(struct plugin_chain *chain)
{
    struct plugin_subject *subject = &chain->subject;

    subject->ip.size = subject->addr.size = 0;
    int kept = ask_plugins(chain, true);
    if (kept > 0 && subject->selection)
        kept = selection_keeps(subject->selection, 0, &subject->delivery);
    return kept > 0 ? ask_plugins(chain, false) : kept;
}

/* Makes the item the subject. Returns false if it is damaged or no sample. */
static ALWAYS_INLINE bool present_item(struct plugin_chain *chain, const struct batch_item *item)
{
    struct delivery *delivery = &chain->subject.delivery;

    if (item->form == ITEM_FLOW_SAMPLE && delivery->form == ITEM_FLOW_SAMPLE &&
        item->thread == delivery->thread && item->event == chain->event) {
        present_next_flow(&chain->subject, item->data);
        return true;
    }
    chain->has_met_damage = batch_item_parse(item, delivery) < 0;
    if (UNLIKELY(chain->has_met_damage || item->form == ITEM_OTHER_RECORD))
        return false;
    present(chain);
    return true;
}

/* Returns 1 to keep the item and 0 to drop it. A worker will report damage in its turn. */
static inline int judge(struct plugin_chain *chain, const struct batch_item *item)
{
    struct selection *selection = chain->subject.selection;

    chain->subject.is_unwound = false;
    if (!present_item(chain, item))
        return chain->has_met_damage || !selection || !chain->interleaves ||
               selection_lists_record(selection, &chain->subject.delivery);
    if (UNLIKELY(chain->wants_stacks) && has_stack_beyond_callchain(chain->event))
        TRY(present_whole_stack(chain));
    return judge_subject(chain);
}

/* What has been printed since the last call goes before the item at `index`. */
static int mark_place(struct plugin_chain *chain, struct batch *batch, size_t index)
{
    if (__fpending(chain->output->stream))
        TRY(plugin_output_flush(chain->output));
    if (batch->printed.size ==
        (batch->plugin_texts.count ? vec_last(&batch->plugin_texts)->end : 0))
        return 0;
    return vec_push(&batch->plugin_texts, (struct plugin_text){index, batch->printed.size});
}

/* The record of an item far ahead, and the answer about the ip of a nearer one. */
static inline void prefetch_ahead(const struct plugin_subject *subject,
                                  const struct batch_item *item)
{
    const struct batch_item *near = item + GROUP_SIZE / 2;
    const struct record *record = near->data;

    prefetch(item[GROUP_SIZE].data);
    prefetch((const char *)item[GROUP_SIZE].data + MIN(item[GROUP_SIZE].size, CACHE_LINE_SIZE) - 1);
    if (!subject->answers || near->size < near->event->layout.fixed_size || !near->event->layout.ip)
        return;

    const struct address_space *space =
        space_of(near->thread, record->misc & PERF_RECORD_MISC_CPUMODE_MASK);
    if (space) {
        const struct answer *answer =
            answer_slot(subject, space, load_u64((const char *)record + near->event->layout.ip));
        prefetch(answer);
        prefetch(&answer->al.comm);
    }
}

static inline int keep(struct plugin_chain *chain, struct batch *batch, struct batch_item item)
{
    if (chain->interleaves)
        TRY(mark_place(chain, batch, batch->items.count));
    batch->items.items[batch->items.count++] = item;
    return 0;
}

/* Only the samples that are kept are ever written out, each at its own place from `first` on. */
static int filter_path(struct plugin_chain *chain, struct batch *batch,
                       const struct batch_item *item, struct flow_sample *first)
{
    const struct flow_event *branches = flow_sample_path(first);
    const size_t length = first->path_length;
    struct plugin_subject *subject = &chain->subject;

    present_item(chain, item);
    for (size_t i = 0; i < length; i++) {
        subject->sample.ip = subject->delivery.sample.ip = branches[i].ip;
        subject->sample.addr = branches[i].value;
        subject->sample.flags = branches[i].flags;
        subject->delivery.sample.flow.instruction_length = branches[i].length;
        subject->is_unwound = false;

        int kept = judge_subject(chain);
        if (!kept)
            continue;
        TRY(kept);
        flow_sample_of_branch(first, &branches[i], &first[i]);
        TRY(keep(chain, batch,
                 (struct batch_item){&first[i], chain->event, subject->delivery.thread, NOT_STORED,
                                     sizeof(*first), ITEM_FLOW_SAMPLE}));
    }
    return 0;
}

static int filter_items(struct plugin_chain *chain, struct batch *batch, size_t count)
{
    const bool has_paths = batch->has_paths;

    batch->has_paths = false;
    for (size_t i = 0; i < count && !chain->has_met_damage;) {
        const struct batch_item *item = &batch->items.items[i];
        size_t path_length =
            has_paths && item->form == ITEM_FLOW_SAMPLE ? batch->flow_samples[i].path_length : 0;

        if (path_length) {
            TRY(filter_path(chain, batch, item, &batch->flow_samples[i]));
            i += path_length;
            continue;
        }
        if (!has_paths && i + GROUP_SIZE < count && item[GROUP_SIZE / 2].form == ITEM_SAMPLE_RECORD)
            prefetch_ahead(&chain->subject, item);

        int kept = judge(chain, item);
        TRY(kept > 0 ? keep(chain, batch, *item) : kept);
        i++;
    }
    return 0;
}

/* A damaged sample is left for a worker to report. */
static int stitch_items(struct plugin_chain *chain, struct batch *batch, size_t count)
{
    struct sample sample = {0};

    for (struct batch_item *item = batch->items.items; count--; item++) {
        if (item->form != ITEM_SAMPLE_RECORD || sample_parse(item->event, item->data, &sample) < 0)
            continue;
        int is_longer = stitcher_extend(&chain->stitcher, &sample, &batch->arena);
        TRY(is_longer);
        if (!is_longer)
            continue;
        item->data = TRY_MEMORY(arena_copy(&batch->arena, &sample, sizeof(sample)));
        item->size = sizeof(sample);
        item->form = ITEM_PARSED_SAMPLE;
    }
    return 0;
}

static int end_batch(struct plugin_chain *chain, struct batch *batch)
{
    int result = plugin_output_flush(chain->output) ?: mark_place(chain, batch, batch->items.count);

    chain->subject.is_present = false;
    chain->output->holder = NULL;
    return result;
}

int plugin_chain_filter(struct plugin_chain *chain, struct batch *batch)
{
    size_t count = batch->items.count;

    batch->items.count = 0;
    if (chain->stitcher.header && !batch->has_paths)
        TRY(stitch_items(chain, batch, count));
    chain->subject.delivery.form = ITEM_OTHER_RECORD; /* its thread may be gone since */
    chain->output->holder = chain->interleaves ? &batch->printed : NULL;
    chain->output->chain = chain;
    chain->subject.is_present = true;
    int result = filter_items(chain, batch, count);
    int flushed = end_batch(chain, batch);
    return result ?: flushed;
}

int plugin_chain_deliver_rest(struct plugin_chain *chain)
{
    TRY(end_batch(chain, chain->dispatcher->filtering));
    return dispatcher_deliver_filtered(chain->dispatcher);
}
