/* A line for each stack: the thread's name and the functions, outermost first, then the period. */
#include "profile/quality.h"
#include "profile/stack_sums.h"
#include "views/export/export.h"

static int sum_recording(const struct export_job *job, size_t index, struct stack_sums *sums)
{
    AUTO(session) struct session *session = NULL;
    AUTO(profile) struct profile *profile = NULL;

    TRY(job->open(job->context, index, &session));
    TRY(profile_collect(session, &(struct profile_options){.stacks = true}, &profile));
    TRY(stack_sums_add(sums, profile));
    return quality_note(profile);
}

/* The format has room for one event, and the periods of two do not add up. */
static const struct summed_event *choose_event(const struct stack_sums *sums,
                                               const struct notifier *notifier)
{
    const struct summed_event *chosen = stack_sums_first_event(sums);
    AUTO_TEXT struct text others = {0};

    vec_each(event, &sums->events) {
        if (event->samples && !chosen)
            chosen = event;
        if (event->samples && event != chosen && !event->is_bookkeeping)
            text_printf(&others, "%s%s", others.size ? ", " : "", event->name);
    }
    if (others.size)
        notify(notifier, "exporting only %s; --event picks another: %s", chosen->name,
               text_string(&others));
    return chosen;
}

/* A semicolon becomes a colon, as in the scripts that defined the format. */
static const char *list_label(struct intern_table *labels, const char *name)
{
    AUTO_TEXT struct text label = {0};

    text_add_name(&label, name[0] ? name : "[unnamed]");
    for (size_t i = 0; i < label.size; i++)
        if (label.bytes[i] == ';')
            label.bytes[i] = ':';
    return text_status(&label) < 0 ? NULL : intern(labels, label.bytes, label.size);
}

/* Functions of two binaries can have one name, and so two stacks one line. */
struct folded_line {
    uint64_t period;
    uint32_t labels[];
};

static int fold_stacks(const struct stack_sums *sums, const struct summed_event *event,
                       struct intern_table *labels, struct intern_table *lines)
{
    uint32_t first_thread = stack_sums_function_count(sums);
    uint32_t name_count = first_thread + intern_count(&sums->thread_names);
    AUTO_FREE uint32_t *label_ids = TRY_MEMORY(mem_zeroed(name_count, sizeof(*label_ids)));
    AUTO_VEC VEC(uint32_t) key = {0};

    for (uint32_t id = 0; id < name_count; id++) {
        const char *name = id < first_thread ? stack_sums_function(sums, id)->name
                                             : stack_sums_thread_name(sums, id - first_thread);
        label_ids[id] = intern_id(TRY_MEMORY(list_label(labels, name)));
    }
    vec_each(each, &sums->stacks) {
        const struct summed_stack *stack = *each;
        size_t count = (size_t)stack->depth + 1;
        if (&sums->events.items[stack->event] != event)
            continue;

        TRY(vec_reserve(&key, count));
        key.items[0] = label_ids[first_thread + stack->thread];
        for (size_t i = 1; i < count; i++)
            key.items[i] = label_ids[stack->functions[i - 1]];
        struct folded_line *line = TRY_MEMORY(intern(lines, key.items, count * sizeof(uint32_t)));
        line->period += stack->weight.period;
    }
    return 0;
}

static int write_lines(const struct intern_table *labels, const struct intern_table *lines,
                       const struct sink *sink)
{
    AUTO_TEXT struct text out = {0};

    for (uint32_t id = 0; id < intern_count(lines); id++) {
        const struct folded_line *line = intern_at(lines, id);
        size_t count = intern_key_size(line) / sizeof(line->labels[0]);

        for (size_t i = 0; i < count; i++) {
            const char *label = intern_at(labels, line->labels[i]);
            text_add_bytes(&out, label, intern_key_size(label));
            text_add_char(&out, i + 1 < count ? ';' : ' ');
        }
        text_add_unsigned(&out, line->period, 0);
        text_add_char(&out, '\n');
        TRY(sink_flush_if_large(sink, &out));
    }
    return sink_flush(sink, &out);
}

static int write_folded(const struct export_job *job)
{
    AUTO(stack_sums) struct stack_sums *sums = NULL;

    TRY(stack_sums_new(&sums));
    for (size_t i = 0; i < job->recording_count; i++)
        TRY(sum_recording(job, i, sums));

    const struct summed_event *event = choose_event(sums, job->notifier);
    if (!event)
        return 0;

    CLEANUP(intern_release) struct intern_table labels;
    CLEANUP(intern_release) struct intern_table lines;
    intern_init(&labels, 0);
    intern_init(&lines, offsetof(struct folded_line, labels));
    TRY(fold_stacks(sums, event, &labels, &lines));
    return write_lines(&labels, &lines, &job->sink) ?: 1;
}

const struct export_format folded_format = {
    .name = "folded",
    .summary = "a line for each stack, for flame graph tools and speedscope",
    .write = write_folded,
};
