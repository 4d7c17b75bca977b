#include "record/rewrite/wakeups.h"

#include "base/file.h"
#include "base/path.h"
#include "format/encode.h"
#include "format/tracepoint/fields.h"
#include "kernel/sysfs.h"

#define EVERY_HIT "/period=1,name=" OFF_CPU_EVENT_NAME "/"

enum {
    COMMON_PID = 4,             /* its offset in every tracepoint */
    LONGEST_WAKER_CHAIN = 1024, /* it shares a record with that of the wait */
};

/* With one name, they are enabled and disabled together. */
int wakeups_plan(struct event_specs *specs, bool is_privileged)
{
    CLEANUP(event_specs_release) struct event_specs trial = {0};
    int result = is_privileged ? event_specs_parse(&trial, "sched:sched_waking") : -EACCES;

    if (result == -ENOMEM)
        return result;
    /* A tracepoint has the kernel's tid beside perk's. */
    TRY(event_specs_parse(specs, result >= 0 && pid_namespace_find(&(struct stat){0})
                                     ? "sched:sched_switch" EVERY_HIT
                                     : "context-switches" EVERY_HIT));
    vec_last(&specs->list)->is_off_cpu = true;
    if (result < 0)
        return 0;
    TRY(event_specs_parse(specs, "sched:sched_waking" EVERY_HIT));
    vec_last(&specs->list)->is_wakeups = true;
    return 0;
}

int wakeups_init(struct wakeups *wakeups, const struct header *header, const struct event *event)
{
    const struct feature *feature = &header->features[FEATURE_TRACING_DATA];
    CLEANUP(tracing_data_release) struct tracing_data data = {0};
    CLEANUP(arena_release) struct arena arena = {0};
    struct trace_layout layout = {0};

    TRY(tracing_data_parse(feature->bytes, feature->size, &data));
    const struct tracepoint_format *format = tracing_data_find(&data, event);
    if (format)
        TRY(trace_layout_parse(&data, format, &arena, &layout));
    const struct trace_field *woken = trace_field_find(layout.fields, "pid", strlen("pid"));
    if (!woken)
        return failure(ENOTSUP, "this kernel's sched:sched_waking has no field 'pid'");
    wakeups->woken_offset = woken->offset;
    wakeups->has_other_tids = pid_namespace_find(&(struct stat){0});
    return 0;
}

void wakeups_release(struct wakeups *wakeups)
{
    map_release(&wakeups->tids);
    map_release(&wakeups->named);
    text_release(&wakeups->note);
}

static uint32_t tid_at(const struct sample *sample, size_t offset)
{
    return offset + sizeof(uint32_t) <= sample->raw_size ? load_u32(sample->raw + offset) : 0;
}

int wakeups_see_switch(struct wakeups *wakeups, const struct sample *sample)
{
    if (!wakeups->has_other_tids)
        return 0;

    int kernel_tid = (int)tid_at(sample, COMMON_PID);
    return map_put(&wakeups->tids, kernel_tid, sample->tid) ?: kernel_tid;
}

uint32_t wakeups_woken_tid(const struct wakeups *wakeups, const struct sample *waking)
{
    uint32_t tid = tid_at(waking, wakeups->woken_offset);
    return wakeups->has_other_tids ? (uint32_t)map_get(&wakeups->tids, tid) : tid;
}

static int add_name(struct wakeups *wakeups, const struct sample *waking, struct text *out)
{
    char name[64];

    if (map_get(&wakeups->named, waking->tid))
        return 0;
    if (file_read_line(format_path("/proc/%d/task/%d/comm", waking->pid, waking->tid).text, name,
                       sizeof(name)) >= 0)
        encode_comm(out, waking->event, waking->pid, waking->tid, name);
    return map_put(&wakeups->named, waking->tid, true);
}

int wakeups_describe(struct wakeups *wakeups, const struct sample *waking, bool is_recorded,
                     struct text *out)
{
    struct wait_note note = {WAIT_NOTE_MARK, -1, -1, waker_kind_of(waking)};

    if (note.waker_kind == WAKER_THREAD)
        note = (struct wait_note){WAIT_NOTE_MARK, waking->pid, waking->tid, WAKER_THREAD};
    if (note.waker_kind == WAKER_THREAD && !is_recorded)
        TRY(add_name(wakeups, waking, out));

    bool has_user_frames = note.waker_kind == WAKER_THREAD && is_recorded;
    uint32_t count = 0;
    while (note.waker_kind != WAKER_UNKNOWN && count < waking->callchain_count &&
           (has_user_frames || waking->callchain[count] != PERF_CONTEXT_USER))
        count++;

    note.callchain_count = MIN(count, LONGEST_WAKER_CHAIN + 1);
    wakeups->note.size = 0;
    text_add_bytes(&wakeups->note, &note, sizeof(note));
    text_add_bytes(&wakeups->note, waking->callchain,
                   MIN(count, LONGEST_WAKER_CHAIN) * sizeof(uint64_t));
    if (count > LONGEST_WAKER_CHAIN)
        encode_u64(&wakeups->note, PERF_CONTEXT_USER); /* marks it as cut */
    return text_status(&wakeups->note);
}
