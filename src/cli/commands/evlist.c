#include "cli/command.h"
#include "cli/input.h"
#include "views/inspect/inspect.h"

struct evlist_options {
    struct session_options input;
    struct event_list_options list;
};

#define AT(member) offsetof(struct evlist_options, member)

static const struct flag evlist_flags[] = {
    {'i', "input", VALUE_REQUIRED, "FILE", store_sole_input, AT(input.input), INPUT_HELP},
    {'f', "force", VALUE_NONE, NULL, store_bool, AT(input.trusts_other_owners), FORCE_HELP},
    {'F', "freq", VALUE_NONE, NULL, store_bool, AT(list.with_rates),
     "show each event's frequency or period"},
    {'v', "verbose", VALUE_NONE, NULL, store_bool, AT(list.with_attrs),
     "show every setting of each event"},
    {'g', "group", VALUE_NONE, NULL, store_bool, AT(list.in_groups), "show a line for each group"},
    {0, "trace-fields", VALUE_NONE, NULL, store_bool, AT(list.with_trace_fields),
     "show the fields of tracepoints"},
    {0},
};

static int run_evlist(const struct invocation *invocation)
{
    struct evlist_options *options = invocation->options;
    struct event_list_options *list = &options->list;
    AUTO(session) struct session *session = NULL;

    if (list->in_groups && (list->with_attrs || list->with_rates || list->with_trace_fields))
        return failure(EINVAL,
                       "--group shows only names; use it without -F, -v and --trace-fields");
    list->shows_zero_config = started_as_perf();
    TRY(input_open(&options->input, &session));
    return inspect_events(session, list, &console_stdout);
}

const struct command evlist_command = {
    .name = "evlist",
    .summary = "List the events of a recording",
    .usage = "[FLAGS]",
    .syntax = {.groups = (const struct flag_group[]){{evlist_flags, 0}, {0}}},
    .options_size = sizeof(struct evlist_options),
    .run = run_evlist,
};
