#include "cli/commands/mem.h"
#include "cli/commands/report.h"
#include "views/report/accesses.h"

struct mem_report_options {
    struct report_command_options common;
    struct access_list_options list;
    bool lists;
    unsigned operations;
    bool by_type;
};

#define AT(member) offsetof(struct mem_report_options, member)

static const struct flag mem_report_flags[] = {
    {'t', "type", VALUE_REQUIRED, "OPERATIONS", store_memory_operations, AT(operations),
     "load, store or both; store leaves out the columns of loads"},
    {'T', "type-profile", VALUE_NONE, NULL, store_bool, AT(by_type), "sum by the type of the data"},
    {'p', "phys-data", VALUE_NONE, NULL, store_bool, AT(list.shows_physical_addresses),
     "add a column with the data's physical address"},
    {0, "data-page-size", VALUE_NONE, NULL, store_bool, AT(list.shows_page_sizes),
     "add a column with the size of the data's page"},
    {'D', "dump-raw-samples", VALUE_NONE, NULL, store_bool, AT(lists),
     "print each sample on a line, and sum nothing"},
    {'x', "field-separator", VALUE_REQUIRED, "TEXT", store_string, AT(common.report.separator),
     "put this between columns"},
    {0},
};

static int list_samples(struct mem_report_options *options)
{
    const struct report_options *report = &options->common.report;
    struct session_options *input = &options->common.input;
    AUTO(session) struct session *session = NULL;
    const char *conflict = flags_first_given((const struct given_flag[]){
        {report->sort != NULL, "--sort"},
        {report->fields != NULL, "--fields"},
        {report->is_hierarchy, "--hierarchy"},
        {options->by_type, "--type-profile"},
        {options->common.output == OUTPUT_BROWSER, "--tui"},
        {0},
    });

    if (conflict)
        return failure(EINVAL, "-D sums nothing, so it cannot be used with %s", conflict);
    if (!input->itrace.is_chosen)
        TRY(itrace_options_parse(&input->itrace, "M"));
    options->list.separator = report->separator;
    options->list.hides_unnamed = report->hides_unnamed;
    TRY(input_open(input, &session));
    TRY(header_show(&options->common.header, session));
    if (options->common.header.shows_only_header)
        return 0;
    return access_list_write(session, &options->list, &console_stdout);
}

/* Adds nothing if the usual keys will do. */
static void add_keys(const struct mem_report_options *options, struct text *keys)
{
    const struct access_list_options *list = &options->list;

    if (options->common.report.sort)
        text_add(keys, options->common.report.sort);
    else if (options->by_type)
        text_add(keys, "mem,snoop,tlb,type");
    else if (options->operations == MEMORY_STORES) /* which have no latency */
        text_add(keys, "mem,sym,dso,symbol_daddr,dso_daddr,tlb,locked");
    else if (list->shows_physical_addresses || list->shows_page_sizes)
        text_add(keys, "local_weight,mem,sym,dso,symbol_daddr,dso_daddr,snoop,tlb,locked,blocked");
    text_add(keys, list->shows_physical_addresses ? ",phys_daddr" : "");
    text_add(keys, list->shows_page_sizes ? ",data_page_size" : "");
    if (options->by_type && !strstr(text_string(keys), "type"))
        text_add(keys, ",type");
}

static int run_mem_report(const struct invocation *invocation)
{
    struct mem_report_options *options = invocation->options;
    AUTO_TEXT struct text keys = {0};

    if (options->lists)
        return list_samples(options);
    add_keys(options, &keys);
    if (keys.size)
        options->common.report.sort = text_string(&keys);
    TRY(text_status(&keys));
    return report_command_run(&options->common);
}

const struct command mem_report_command = {
    .name = "mem report",
    .summary = "Show where loads and stores were served from, and what they cost",
    .usage = "[FLAGS]",
    .syntax = {.groups = REPORT_FLAG_GROUPS(mem_report_flags), .unsupported = "--gtk"},
    .options_size = sizeof(struct mem_report_options),
    .defaults =
        &(const struct mem_report_options){
            .common.report = {.children = true,
                              .by_memory = true,
                              .is_mem_report = true,
                              .show_samples = true,
                              .graph.threshold = DEFAULT_THRESHOLD},
        },
    .add_help = report_describe_keys,
    .run = run_mem_report,
};
