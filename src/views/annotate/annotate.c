#include "views/annotate/annotate.h"

#include "base/map.h"
#include "base/suggest.h"
#include "profile/pairing.h"
#include "views/advice.h"

#include <inttypes.h>

enum {
    MOST_SOURCE_NOTES = 5
};

/* A function's rows, of the events that are shown side by side. */
struct annotated_function {
    struct binary *binary;
    const struct symbol *symbol;
    uint64_t first_period; /* of the first of those events */
    uint64_t period;
    VEC(const struct profile_row *) rows;
};

struct event_set {
    struct section *section;
    VEC(struct annotated_function) functions;
    struct map numbers; /* by symbol: 1 + its index in `functions` */
};

struct annotation_writer {
    const struct profile *profile;
    const struct annotate_text_options *options;
    const struct sink *sink;
    const struct notifier *notifier;
    struct annotator *annotator;
    struct map noted; /* 1 for the hash of each note */
    size_t source_notes;
    bool is_name_short; /* the one that was asked for; see annotate_find_name() */
    size_t found;
    size_t shown;
    uint64_t unnamed_samples;
    struct text first_failure; /* held back, as it is the error if nothing can be shown */
    struct text output;
};

static void event_set_release(struct event_set *set)
{
    vec_each(function, &set->functions)
        vec_release(&function->rows);
    vec_release(&set->functions);
    map_release(&set->numbers);
}

static void writer_release(struct annotation_writer *writer)
{
    if (writer->annotator)
        annotator_free(writer->annotator);
    map_release(&writer->noted);
    text_release(&writer->first_failure);
    text_release(&writer->output);
}

/* Returns 1 the first time that it is given a text. */
static int is_new_note(struct annotation_writer *writer, const char *note)
{
    uint64_t key = hash_bytes(note, strlen(note));
    return map_get(&writer->noted, key) ? 0 : map_put(&writer->noted, key, 1) ?: 1;
}

static int note_missing_code(struct annotation_writer *writer,
                             const struct annotated_function *function)
{
    AUTO_TEXT struct text note = {0};

    text_add(&note, "cannot annotate ");
    if (writer->options->symbol) {
        text_add_name(&note, function->symbol->name);
        text_add(&note, " in ");
    }
    text_add_name(&note, binary_spec(function->binary)->short_name);
    text_printf(&note, ": %s", failure_message());

    int is_new = is_new_note(writer, text_string(&note));
    if (is_new > 0 && !writer->first_failure.size)
        text_add(&writer->first_failure, text_string(&note));
    else if (is_new > 0)
        notify(writer->notifier, "%s", text_string(&note));
    return is_new < 0 ? is_new : text_status(&note);
}

static int write_function(struct annotation_writer *writer, struct event_set *set,
                          const struct annotated_function *function)
{
    AUTO(annotation) struct annotation *annotation = NULL;
    struct annotation_request request = {function->binary, function->symbol, set->section,
                                         function->rows.items, function->rows.count};

    int result = annotation_build(writer->annotator, &request, &annotation);
    if (result == -ENODATA)
        return writer->options->skips_missing ? 0 : note_missing_code(writer, function);
    TRY(result);
    vec_each(note, &annotation->notes) {
        int is_new = is_new_note(writer, *note);
        TRY(is_new);
        if (is_new && writer->source_notes++ < MOST_SOURCE_NOTES)
            notify(writer->notifier, "%s", *note);
    }

    struct annotation_listing listing = {writer->options, annotation, set->section,
                                         session_header(writer->profile->session)};
    writer->shown++;
    TRY(listing_add(&listing, &writer->output));
    return sink_flush_if_large(writer->sink, &writer->output);
}

/* Whether `name` is `wanted` but for outer scopes and a compiler's suffixes. */
static bool is_short_for(const char *wanted, const char *name)
{
    size_t size = function_base_name_size(name);
    size_t length = strlen(wanted);

    if (!length || length > size || memcmp(name + size - length, wanted, length) != 0)
        return false;
    return length == size || strchr(":.", name[size - length - 1]);
}

/* The same, or for one of the identical functions that the linker folded into it. */
static bool answers_to(const struct symbol *symbol, const char *wanted)
{
    for (const char *const *name = symbol->folded_names; name && *name; name++)
        if (is_short_for(wanted, *name) || strcmp(wanted, *name) == 0)
            return true;
    return is_short_for(wanted, symbol->name);
}

int annotate_find_name(const struct profile *profile, const char *wanted, const char **name)
{
    const char *longer = NULL;

    *name = wanted;
    for (size_t i = 0; wanted && i < profile->rows.count; i++) {
        const struct symbol *symbol;
        TRY(location_symbol(profile->rows.items[i].location, &symbol));
        if (symbol && strcmp(symbol->name, wanted) == 0)
            return 0;
        if (symbol && !longer && answers_to(symbol, wanted))
            longer = symbol->name;
    }
    *name = longer ?: wanted;
    return 0;
}

static bool is_wanted(const struct annotation_writer *writer, const struct symbol *symbol)
{
    const char *wanted = writer->options->symbol;
    return !wanted ||
           (writer->is_name_short ? answers_to(symbol, wanted) : !strcmp(wanted, symbol->name));
}

static int add_row(struct annotation_writer *writer, struct event_set *set,
                   const struct profile_row *row)
{
    struct section_event *member = section_member_of(set->section, row);
    const struct symbol *symbol;

    weight_add(&member->total, row_weight(row));
    TRY(location_symbol(row->location, &symbol));
    writer->unnamed_samples += symbol ? 0 : row->samples;
    if (!symbol || !is_wanted(writer, symbol))
        return 0;
    if (!map_get(&set->numbers, (uintptr_t)symbol)) {
        TRY(vec_push(&set->functions,
                     (struct annotated_function){row->location->key.binary, symbol}));
        TRY(map_put(&set->numbers, (uintptr_t)symbol, set->functions.count));
    }

    struct annotated_function *function =
        &set->functions.items[map_get(&set->numbers, (uintptr_t)symbol) - 1];
    function->first_period += member == set->section->events.items ? row->period : 0;
    function->period += row->period;
    return vec_push(&function->rows, row);
}

static int compare_functions(const void *left, const void *right)
{
    const struct annotated_function *a = left;
    const struct annotated_function *b = right;

    return COMPARE(b->first_period, a->first_period)
               ?: COMPARE(b->period, a->period)
               ?: strcmp(binary_spec(a->binary)->path, binary_spec(b->binary)->path)
               ?: strcmp(a->symbol->name, b->symbol->name)
               ?: COMPARE(a->symbol->start, b->symbol->start);
}

int annotate_start_section(const struct annotate_text_options *options,
                           const struct session *session, struct section *section)
{
    if (options->skips_empty)
        TRY(section_drop_empty_events(section, session));
    vec_each(member, &section->events) {
        struct sample_sum hidden = session_mismatched(session, member->event);
        member->total = (struct weight){hidden.period, hidden.samples};
    }
    return 0;
}

static int write_section(struct annotation_writer *writer, struct section *section)
{
    CLEANUP(event_set_release) struct event_set set = {section};

    TRY(annotate_start_section(writer->options, writer->profile->session, section));
    vec_each(row, &section->rows)
        TRY(add_row(writer, &set, *row));
    vec_sort(&set.functions, compare_functions);
    writer->found += set.functions.count;

    vec_each(function, &set.functions) {
        if (100.0 * (double)function->first_period <
            writer->options->percent_limit * (double)section->events.items->total.period)
            break;
        notify_progress(writer->notifier, "annotating", (uint64_t)(function - set.functions.items),
                        set.functions.count);
        TRY(write_function(writer, &set, function));
    }
    return 0;
}

static int explain_no_function(const struct annotation_writer *writer)
{
    struct suggestion suggestion = {.typed = writer->options->symbol};

    if (!suggestion.typed)
        return failure(ENODATA, "no sample fell in a function that has a name; "
                                "'perk report -s dso' shows the binaries that lack symbols");
    vec_each(row, &writer->profile->rows) {
        const struct symbol *symbol;
        TRY(location_symbol(row->location, &symbol));
        if (symbol && strstr(symbol->name, suggestion.typed))
            return failure(ENOENT, "no sample fell in a function called '%s'; did you mean '%s'?",
                           suggestion.typed, symbol->name);
        if (symbol)
            suggestion_offer(&suggestion, symbol->name);
    }
    const char *hint = suggestion_hint(&suggestion, "");
    if (!*hint && writer->unnamed_samples)
        hint = ", though some fell in code without names; 'perk report' shows where";
    return failure(ENOENT, "no sample fell in a function called '%s'%s", suggestion.typed,
                   *hint ? hint
                         : "; 'perk report' lists them, and an inlined one is in its caller");
}

static int conclude(struct annotation_writer *writer)
{
    if (!writer->found)
        return explain_no_function(writer);
    if (writer->first_failure.size && !writer->shown)
        return failure(ENODATA, "%s", text_string(&writer->first_failure));
    if (writer->first_failure.size)
        notify(writer->notifier, "%s", text_string(&writer->first_failure));
    if (writer->source_notes > MOST_SOURCE_NOTES)
        notify(writer->notifier,
               "more source files that are not shown: %zu; --prefix says where they are",
               writer->source_notes - MOST_SOURCE_NOTES);
    if (writer->unnamed_samples && !writer->options->symbol)
        notify(writer->notifier, "samples in code that has no name are left out: %" PRIu64,
               writer->unnamed_samples);
    return 0;
}

int annotate_write_profile(const struct profile *profile,
                           const struct annotate_text_options *options, const struct sink *sink)
{
    struct session *session = profile->session;
    CLEANUP(writer_release)
    struct annotation_writer writer = {profile, options, sink, session_options(session)->notifier};

    TRY(annotator_new(session, &options->model, &writer.annotator));
    if (!profile->rows.count && session_has_filters(session))
        return failure(ENODATA, "no sample matches the selection");
    if (!profile->rows.count)
        return failure(ENODATA, "the recording has no samples; %s", advice_when_empty(session));

    const char *name;
    TRY(annotate_find_name(profile, options->symbol, &name));
    writer.is_name_short = name != options->symbol;

    CLEANUP(sections_release) struct sections sections = {0};
    TRY(sections_divide(profile, options->grouping, &sections));
    for (size_t i = 0; i < sections.count; i++)
        if (sections.items[i])
            TRY(write_section(&writer, sections.items[i]));
    notify_progress(writer.notifier, NULL, 0, 0);
    TRY(sink_flush(sink, &writer.output));
    return conclude(&writer);
}

int annotate_write(struct session *session, const struct annotate_text_options *options,
                   const struct sink *sink)
{
    AUTO(profile) struct profile *profile = NULL;

    TRY(profile_collect(session, &(struct profile_options){0}, &profile));
    return annotate_write_profile(profile, options, sink);
}
