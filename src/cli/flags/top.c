#include "cli/flags/top.h"

#include "base/clock.h"
#include "base/parse.h"
#include "cli/flags/annotation.h"
#include "cli/flags/entry.h"
#include "cli/flags/sample.h"
#include "cli/flags/selection.h"
#include "cli/flags/target.h"
#include "cli/input.h"
#include "cli/plugins.h"
#include "cli/recording.h"

#include <ctype.h>

static int store_delay(void *field, struct flag_use use)
{
    double seconds;

    TRY(parse_decimal(use.value, &seconds));
    if (!(seconds >= 0.01 && seconds <= 86400))
        return failure(ERANGE, "'%s' is not from 0.01 to 86400 seconds", use.value);
    *(uint64_t *)field = (uint64_t)(seconds * NS_PER_SECOND);
    return 0;
}

/* The length of a leading "fp", "dwarf,16K" or the like, or 0. */
static size_t measure_mode(const char *value)
{
    static const char *const modes[] = {"fp", "dwarf", "auto", "lbr"};
    size_t length = strcspn(value, ",");

    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        if (strlen(modes[i]) != length || !starts_with(value, modes[i]))
            continue;
        if (!value[length] || !isdigit((unsigned char)value[length + 1]))
            return length;
        return length + 1 + strcspn(value + length + 1, ",");
    }
    return 0;
}

static int store_stacks_and_graph(void *field, struct flag_use use)
{
    struct top_options *options = field;
    size_t length = measure_mode(use.value);
    AUTO_FREE char *mode = TRY_MEMORY(mem_strndup(use.value, length));

    options->wants_stacks = true;
    if (length)
        TRY(store_call_graph(&options->record, (struct flag_use){mode}));
    return store_graph(&options->report.graph, (struct flag_use){use.value + length});
}

#define AT(member) offsetof(struct top_options, member)

static const struct flag top_flags[] = {
    {'d', "delay", VALUE_REQUIRED, "SECONDS", store_delay, AT(delay),
     "the time between refreshes (default: 2)"},
    {'E', "entries", VALUE_REQUIRED, "N", store_unsigned, AT(entries),
     "print this many entries; it implies --stdio"},
    {'z', "zero", VALUE_NONE, NULL, store_bool, AT(live.forgets),
     "show only the samples since the last refresh"},
    {'K', "hide_kernel_symbols", VALUE_NONE, NULL, store_bool, AT(live.hides_kernel),
     "leave out samples in the kernel"},
    {'U', "hide_user_symbols", VALUE_NONE, NULL, store_bool, AT(live.hides_user),
     "leave out samples in user space"},
    {'g', NULL, VALUE_NONE, NULL, store_bool, AT(wants_stacks),
     "show call graphs, by frame pointers unless --call-graph says otherwise"},
    {0, "call-graph", VALUE_REQUIRED, "MODE", store_stacks_and_graph, 0,
     "take stacks by auto[,SIZE], fp[,DEPTH], dwarf[,SIZE] or lbr;\n"
     "the words of report's -g may follow, as in fp,graph,0.5,caller"},
    {0, "off-cpu", VALUE_NONE, NULL, store_bool, AT(record.off_cpu),
     "also show where threads are blocked, and how long"},
    {0, "max-stack", VALUE_REQUIRED, "N", store_unsigned, AT(session.max_stack),
     "use only the innermost N frames of a stack"},
    {0, "inline", VALUE_NONE, NULL, store_bool, AT(shows_inlines),
     "show inlined functions as frames"},
    {0, "demangle", VALUE_NONE, NULL, store_inverted_bool, AT(session.symbols.keep_mangled),
     "demangle names (the default); --no-demangle does not"},
    {0, "fields", VALUE_REQUIRED, "KEYS", store_string, AT(report.fields),
     "the columns to show; +KEYS adds to the usual ones"},
    {'i', "no-inherit", VALUE_NONE, NULL, store_bool, AT(record.no_inherit),
     "leave out new threads and children"},
    {'b', "branch-any", VALUE_NONE, NULL, store_branches, AT(record.branches),
     "count taken branches"},
    {'j', "branch-filter", VALUE_REQUIRED, "KINDS", store_branches, AT(record.branches),
     "count branches of these kinds, as in any_call,u"},
    {0},
};

const struct flag_group top_flag_groups[] = {
    {output_choice_flags, AT(output)},   {top_flags, 0},
    {sampling_flags, AT(record)},        {target_flags, AT(record.target)},
    {entry_flags, AT(report)},           {annotation_flags, AT(annotation)},
    {name_selection_flags, AT(session)}, {weight_flags, AT(session)},
    {plugin_flags, AT(session)},         {session_flags, AT(session)},
    {hybrid_flags, AT(session)},         {0},
};
