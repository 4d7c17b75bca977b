/* The view behind perk_session_run(): a fold that makes the user's callbacks. */
#include "base/sized.h"
#include "format/header_api.h"
#include "format/sample_api.h"
#include "format/tracepoint/formats.h"
#include "machine/resolver.h"
#include "session/session_api.h"
#include "session/session_state.h"

/* Programs copy a callback's sample into their own struct, and its size must not outgrow that. */
#define FIRST_SAMPLE_SIZE sized_through(struct perk_sample, code_page_size)

struct relay {
    struct view view;
    struct perk_session *handle;
    perk_sample_callback *on_sample;
    void *context;
    bool with_sources;

    const struct delivery *current; /* during a callback */
    struct text aligned_record;
    VEC(struct perk_frame) frames;
    VEC(const struct perk_frame *) frame_pointers;
    struct perk_field field;
    struct text field_text;
};

static void relay_release(struct relay *relay)
{
    text_release(&relay->aligned_record);
    text_release(&relay->field_text);
    vec_release(&relay->frames);
    vec_release(&relay->frame_pointers);
}

static const void *moved(const void *pointer, const struct record *from, const void *to)
{
    uintptr_t offset = (uintptr_t)pointer - (uintptr_t)from;
    return offset <= from->size ? (const char *)to + offset : pointer;
}

/* A stream's records can lie at any address, but the public arrays have aligned types. */
static int call_with_aligned_copy(struct relay *relay, const struct record *from,
                                  struct perk_sample sample)
{
    const struct perf_event_header *to;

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

static int call_back(struct relay *relay, const struct delivery *delivery)
{
    struct perk_session *handle = relay->handle;
    const struct sample *own = &delivery->sample;
    struct perk_sample sample;

    if (UNLIKELY(delivery->form == ITEM_OTHER_RECORD))
        return session_tell(handle, &handle->on_record, own->record,
                            own->time == UINT64_MAX ? 0 : own->time);
    if (!relay->on_sample)
        return 0;
    sample_export_whole(own, &sample);
    sample.size = FIRST_SAMPLE_SIZE;
    if (UNLIKELY((uintptr_t)own->record % sizeof(uint64_t)))
        return call_with_aligned_copy(relay, own->record, sample);
    return session_heed(handle, relay->on_sample(handle, &sample, relay->context));
}

static int call_for_group(struct view *view, const struct delivery_group *group)
{
    struct relay *relay = CONTAINER_OF(view, struct relay, view);
    int result = session_heed(relay->handle, 0);

    for (size_t i = 0; view->needs_ips && i < group->count; i++)
        prefetch(group->items[i].ip.location);
    for (size_t i = 0; view->needs_ips && i < group->count; i++)
        prefetch(atomic_load_explicit(&group->items[i].ip.location->symbol, memory_order_relaxed));
    for (size_t i = 0; result == 0 && i < group->count; i++)
        result = call_back(relay, relay->current = &group->items[i]);
    relay->current = NULL;
    return result;
}

int perk_session_run(struct perk_session *session, unsigned flags, perk_sample_callback *on_sample,
                     void *context)
{
    CLEANUP(relay_release)
    struct relay relay = {
        .view = {.fold = call_for_group,
                 .needs_records = session->on_record.call,
                 .needs_ips = on_sample && flags,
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
    const struct delivery *current = session->relay ? session->relay->current : NULL;
    return current ? current->thread->label->comm : NULL;
}

static bool is_in_on_sample(const struct relay *relay)
{
    return relay && relay->current && relay->current->form != ITEM_OTHER_RECORD;
}

int perk_session_field(struct perk_session *session, const char *name,
                       const struct perk_field **result)
{
    struct relay *relay = session->relay;
    if (!is_in_on_sample(relay))
        return failure(EINVAL, "there are fields only during a call of on_sample");

    const struct sample *sample = &relay->current->sample;
    const struct trace_field *field;
    struct cursor value;
    TRY(trace_formats_find_field(session_formats(session->session), sample->event, name, &field));
    if (!field || (value = trace_field_value(field, sample)).overrun)
        return failure(ENOENT, "this sample of %s has no field '%s'", sample->event->name, name);

    relay->field = (struct perk_field){
        .bytes = value.next,
        .size = cursor_left(&value),
        .element_size = field->element_size,
        .flags = (field->kind == FIELD_KIND_SIGNED ? PERK_FIELD_SIGNED : 0) |
                 (field->is_array ? PERK_FIELD_ARRAY : 0),
    };
    if (field->kind == FIELD_KIND_TEXT) {
        relay->field_text.size = 0;
        text_add_bytes(&relay->field_text, value.next, cursor_left(&value));
        relay->field.text = text_string(&relay->field_text);
    } else if (!field->is_array) {
        relay->field.number = trace_field_take(field, &value);
    }
    *result = &relay->field;
    return text_status(&relay->field_text);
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
    if (!is_in_on_sample(relay))
        return failure(EINVAL, "there are frames only during a call of on_sample");

    const struct call_stack *stack = &relay->current->stack;
    const struct sample *sample = &relay->current->sample;
    struct frame last = stack->depth ? session_cut_marker(session->session) : relay->current->ip;

    if (!relay->view.needs_ips) /* most runs without a flag never ask */
        TRY(resolve_frame(relay->current, sample_cpumode(sample), sample->ip, false, &last));
    relay->frames.count = relay->frame_pointers.count = 0;
    for (size_t i = 0; i < stack->depth; i++)
        TRY(add_frames(relay, &stack->frames[i]));
    if (!stack->depth || stack->cut)
        TRY(add_frames(relay, &last));
    vec_each(frame, &relay->frames)
        TRY(vec_push(&relay->frame_pointers, frame));
    *frames = relay->frame_pointers.items;
    return (int)relay->frames.count;
}
