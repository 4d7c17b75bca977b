/* The flags with which `report` and `script` show a recording's header. */
#include "cli/input.h"

#include "cli/console.h"
#include "views/inspect/inspect.h"

#define OPTION(member) offsetof(struct header_options, member)

const struct flag header_flags[] = {
    {0, "header", VALUE_NONE, NULL, store_bool, OPTION(shows_header),
     "first show where and how the recording was made"},
    {0, "header-only", VALUE_NONE, NULL, store_bool, OPTION(shows_only_header),
     "show that and nothing else"},
    {'I', "show-info", VALUE_NONE, NULL, store_bool, OPTION(with_topology),
     "show the header with CPUs, caches and memory nodes"},
    {0},
};

int header_show(const struct header_options *options, const struct session *session)
{
    if (options->shows_header || options->shows_only_header || options->with_topology)
        return inspect_header(session, options->with_topology, &console_stdout);
    return 0;
}
