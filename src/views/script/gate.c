/* Hides samples by what came before them: --graph-function, --switch-on and --switch-off. */
#include "base/suggest.h"
#include "decode/flow.h"
#include "views/script/fields.h"

static bool is_listed(const char *list, const char *name)
{
    size_t length = strlen(name);

    for (const char *at = list; at; at = strchr(at, ','), at += !!at)
        if (strncmp(at, name, length) == 0 && (!at[length] || at[length] == ','))
            return true;
    return false;
}

static int is_in_function(const struct line *line)
{
    const struct sample *sample = &line->delivery->sample;
    uint64_t thread =
        sample->tid > 0 ? (uint32_t)sample->tid : UINT64_C(1) << 32 | (uint32_t)sample->cpu;
    uint64_t entry_level = map_get(&line->past->entry_levels, thread);
    uint64_t level = branch_level(sample) + 1;
    bool calls = sample->flow.flags & BRANCH_CALL && sample->addr;

    /* Returns may not be among the samples; then the next call at its level tells. */
    if (entry_level && level >= entry_level + calls)
        return 1;
    if (entry_level)
        map_remove(&line->past->entry_levels, thread);
    if (!calls && !(sample->flow.flags & BRANCH_TRACE_BEGIN))
        return 0;

    const struct symbol *symbol;
    uint64_t address;
    TRY(branch_function(line, &symbol, &address));
    if (!symbol || !is_listed(line->plan->options->graph_functions, symbol->name))
        return 0;
    TRY(map_put(&line->past->entry_levels, thread, level));
    return 1;
}

static int check_event(const struct header *header, const char *flag, const char *name)
{
    struct suggestion suggestion = {.typed = name};

    if (!name)
        return 0;
    vec_each(event, &header->events) {
        if (strcmp((*event)->name, name) == 0)
            return 0;
        suggestion_offer(&suggestion, (*event)->name);
    }
    const char *hint = suggestion_hint(&suggestion, "");
    return failure(EINVAL, "%s: the recording has no event '%s'%s", flag, name,
                   *hint ? hint : "; 'perk evlist' lists its events");
}

int gate_admits(const struct header *header, const struct line *line)
{
    const struct script_options *options = line->plan->options;
    struct script_past *past = line->past;

    /* A stream has told of its events only by now. */
    if (!past->gate_has_started) {
        TRY(check_event(header, "--switch-on", options->switch_on));
        TRY(check_event(header, "--switch-off", options->switch_off));
        past->gate_has_started = true;
        past->gate_is_open = !options->switch_on;
    }
    int is_inside = options->graph_functions ? is_in_function(line) : 1;
    if (is_inside <= 0)
        return is_inside;

    const char *awaited = past->gate_is_open ? options->switch_off : options->switch_on;
    if (!awaited || strcmp(awaited, line->delivery->sample.event->name) != 0)
        return past->gate_is_open;
    past->gate_is_open = !past->gate_is_open;
    return options->shows_switch_events;
}
