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

struct folding {
    struct intern_table labels;
    struct intern_table lines;
    VEC(uint32_t) function_labels;
    VEC(uint32_t) thread_labels;
    VEC(uint32_t) key;
    struct text out;
};

static void folding_release(struct folding *folding)
{
    intern_release(&folding->labels);
    intern_release(&folding->lines);
    vec_release(&folding->function_labels);
    vec_release(&folding->thread_labels);
    vec_release(&folding->key);
    text_release(&folding->out);
}

static int list_labels(struct folding *folding, const struct stack_sums *sums)
{
    for (uint32_t id = 0; id < stack_sums_function_count(sums); id++) {
        const char *label = list_label(&folding->labels, stack_sums_function(sums, id)->name);
        TRY(label ? vec_push(&folding->function_labels, intern_id(label)) : -ENOMEM);
    }
    for (uint32_t id = 0; id < intern_count(&sums->thread_names); id++) {
        const char *label = list_label(&folding->labels, stack_sums_thread_name(sums, id));
        TRY(label ? vec_push(&folding->thread_labels, intern_id(label)) : -ENOMEM);
    }
    return 0;
}

static int fold(struct folding *folding, const struct summed_stack *stack)
{
    TRY(vec_reserve(&folding->key, (size_t)stack->depth + 1));

    uint32_t *key = folding->key.items;
    size_t count = 0;
    key[count++] = folding->thread_labels.items[stack->thread];
    for (uint32_t i = 0; i < stack->depth; i++)
        key[count++] = folding->function_labels.items[stack->functions[i]];

    struct folded_line *line = TRY_MEMORY(intern(&folding->lines, key, count * sizeof(*key)));
    line->period += stack->weight.period;
    return 0;
}

static int write_lines(struct folding *folding, const struct sink *sink)
{
    struct text *out = &folding->out;

    for (uint32_t id = 0; id < intern_count(&folding->lines); id++) {
        const struct folded_line *line = intern_at(&folding->lines, id);
        size_t count = intern_key_size(line) / sizeof(line->labels[0]);

        for (size_t i = 0; i < count; i++) {
            const char *label = intern_at(&folding->labels, line->labels[i]);
            text_add_bytes(out, label, intern_key_size(label));
            text_add_char(out, i + 1 < count ? ';' : ' ');
        }
        text_add_unsigned(out, line->period, 0);
        text_add_char(out, '\n');
        TRY(sink_flush_if_large(sink, out));
    }
    return sink_flush(sink, out);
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

    CLEANUP(folding_release) struct folding folding = {.out.size = 0};
    intern_init(&folding.labels, 0);
    intern_init(&folding.lines, offsetof(struct folded_line, labels));
    TRY(list_labels(&folding, sums));
    vec_each(stack, &sums->stacks)
        if (&sums->events.items[(*stack)->event] == event)
            TRY(fold(&folding, *stack));
    return write_lines(&folding, &job->sink) ?: 1;
}

const struct export_format folded_format = {
    .name = "folded",
    .summary = "a line for each stack, for flame graph tools and speedscope",
    .write = write_folded,
};
