/*
 * The view behind perk_session_run(). Workers parse and unwind, and write parcels as their output;
 * the session's thread opens them in order, and calls back.
 */
#include "base/sized.h"
#include "format/header_api.h"
#include "format/sample_api.h"
#include "session/session_api.h"

/* Programs copy a callback's sample into their own struct, and its size must not outgrow that. */
#define FIRST_SAMPLE_SIZE sized_through(struct perk_sample, code_page_size)

struct parcel {
    struct perk_sample sample;
    const struct record *record; /* NULL for a synthesized sample */
    const char *thread_name;
    bool is_sample;
    size_t depth;
    struct frame frames[];
};

struct relay {
    struct view view;
    struct perk_session *handle;
    perk_sample_callback *on_sample;
    void *context;
    bool with_sources;

    const struct parcel *current; /* during a callback */
    struct text aligned_record;
    VEC(struct perk_frame) frames;
    VEC(const struct perk_frame *) frame_pointers;
};

static void relay_release(struct relay *relay)
{
    text_release(&relay->aligned_record);
    vec_release(&relay->frames);
    vec_release(&relay->frame_pointers);
}

static size_t parcel_size(size_t depth)
{
    return sizeof(struct parcel) + depth * sizeof(struct frame);
}

static int pack(const struct relay *relay, const struct delivery *delivery, struct text *output)
{
    bool has_stack = relay->view.needs_stacks && delivery->stack.depth;
    size_t recorded = has_stack ? delivery->stack.depth : 1;
    size_t depth = recorded + (has_stack && delivery->stack.cut);
    struct parcel *parcel = (void *)text_reserve(output, parcel_size(depth));
    if (!parcel)
        return text_status(output);

    parcel->sample.size = FIRST_SAMPLE_SIZE;
    parcel->record = delivery->sample.record;
    parcel->thread_name = delivery->thread->label->comm;
    parcel->is_sample = delivery->form != ITEM_OTHER_RECORD;
    parcel->depth = depth;
    memcpy(parcel->frames, has_stack ? delivery->stack.frames : &delivery->ip,
           recorded * sizeof(struct frame));
    if (depth > recorded)
        parcel->frames[recorded] = session_cut_marker(relay->handle->session);
    output->size += parcel_size(depth);
    return sample_export(&delivery->sample, &parcel->sample);
}

static int pack_group(struct view *view, const struct delivery_group *group)
{
    const struct relay *relay = CONTAINER_OF(view, struct relay, view);

    for (size_t i = 0; i < group->count; i++)
        if (relay->on_sample || group->items[i].form == ITEM_OTHER_RECORD)
            TRY(pack(relay, &group->items[i], group->output));
    return 0;
}

static const void *moved(const void *pointer, const struct record *from, const void *to)
{
    uintptr_t offset = (uintptr_t)pointer - (uintptr_t)from;
    return offset <= from->size ? (const char *)to + offset : pointer;
}

/* A stream's records can lie at any address, but the public arrays have aligned types. */
static int call_with_aligned_copy(struct relay *relay, const struct parcel *parcel)
{
    const struct record *from = parcel->record;
    const struct perf_event_header *to;
    struct perk_sample sample = parcel->sample;

    TRY(record_export(from, &relay->aligned_record, &to));
    sample.callchain = moved(sample.callchain, from, to);
    sample.raw = moved(sample.raw, from, to);
    sample.branches = moved(sample.branches, from, to);
    sample.branch_counters = moved(sample.branch_counters, from, to);
    sample.user_registers.values = moved(sample.user_registers.values, from, to);
    sample.interrupt_registers.values = moved(sample.interrupt_registers.values, from, to);
    sample.stack = moved(sample.stack, from, to);
    return session_heed(relay->handle, relay->on_sample(relay->handle, &sample, relay->context));
}

static int call_back(struct relay *relay, const struct parcel *parcel)
{
    struct perk_session *handle = relay->handle;
    uint64_t time = parcel->sample.time;

    if (UNLIKELY(!parcel->is_sample))
        return session_tell(handle, &handle->on_record, parcel->record,
                            time == UINT64_MAX ? 0 : time);
    if (UNLIKELY((uintptr_t)parcel->record % sizeof(uint64_t)))
        return call_with_aligned_copy(relay, parcel);
    return session_heed(handle, relay->on_sample(handle, &parcel->sample, relay->context));
}

static int unpack(void *context, const void *bytes, size_t size)
{
    struct relay *relay = context;
    int result = session_heed(relay->handle, 0);

    for (size_t offset = 0; result == 0 && offset < size;) {
        relay->current = (const void *)((const char *)bytes + offset);
        offset += parcel_size(relay->current->depth);
        result = call_back(relay, relay->current);
    }
    relay->current = NULL;
    return result;
}

int perk_session_run(struct perk_session *session, unsigned flags, perk_sample_callback *on_sample,
                     void *context)
{
    CLEANUP(relay_release)
    struct relay relay = {
        .view = {.deliver = pack_group,
                 .sink = {unpack, &relay},
                 .sinks_on_session_thread = true,
                 .needs_records = session->on_record.call,
                 .needs_ips = on_sample,
                 .needs_stacks = on_sample && flags & PERK_RUN_STACKS},
        .handle = session,
        .on_sample = on_sample,
        .context = context,
        .with_sources = flags & PERK_RUN_SOURCES,
    };

    TRY(session_check_flags(flags, PERK_RUN_STACKS | PERK_RUN_SOURCES));
    TRY(session_check_unstarted(session));
    session->relay = &relay;
    int result = session_run(session->session, &relay.view);
    session->relay = NULL;
    return session_outcome(session, result);
}

const char *perk_session_thread_name(const struct perk_session *session)
{
    const struct parcel *current = session->relay ? session->relay->current : NULL;
    return current ? current->thread_name : NULL;
}

static int add_source_frames(struct relay *relay, struct location *location,
                             struct perk_frame named)
{
    const struct source_stack *source;

    TRY(location_source(location, &source));
    for (uint32_t i = 0; i < source->count; i++) {
        struct perk_frame frame = named;
        frame.function = source->frames[i].function;
        frame.file = source->frames[i].file;
        frame.line = source->frames[i].line;
        frame.flags |= i + 1 < source->count ? PERK_FRAME_INLINED : 0;
        TRY(vec_push(&relay->frames, frame));
    }
    return 0;
}

static int add_frames(struct relay *relay, const struct frame *frame)
{
    const struct location_key *key = &frame->location->key;
    const struct binary_spec *binary = binary_spec(key->binary);
    const struct symbol *symbol;

    TRY(location_symbol(frame->location, &symbol));
    struct perk_frame named = {
        .address = frame->address,
        .binary = binary->kind == BINARY_UNMAPPED ? NULL : binary->path,
        .offset = key->offset,
        .function = symbol ? symbol->name : NULL,
        .function_offset = symbol ? key->offset - symbol->start : 0,
        .flags = key->cpumode == PERF_RECORD_MISC_KERNEL ? PERK_FRAME_KERNEL : 0,
    };
    if (location_is_marker(frame->location))
        named.flags |= PERK_FRAME_MARKER;
    return relay->with_sources ? add_source_frames(relay, frame->location, named)
                               : vec_push(&relay->frames, named);
}

int perk_session_frames(struct perk_session *session, const struct perk_frame *const **frames)
{
    struct relay *relay = session->relay;
    if (!relay || !relay->current || !relay->current->is_sample)
        return failure(EINVAL, "there are frames only during a call of on_sample");

    relay->frames.count = relay->frame_pointers.count = 0;
    for (size_t i = 0; i < relay->current->depth; i++)
        TRY(add_frames(relay, &relay->current->frames[i]));
    vec_each(frame, &relay->frames)
        TRY(vec_push(&relay->frame_pointers, frame));
    *frames = relay->frame_pointers.items;
    return (int)relay->frames.count;
}
