#include "kernel/cpus.h"
#include "kernel/event_syntax.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(event_specs_release) struct event_specs specs = {0};
    AUTO_CPU_LIST struct cpu_list cpus = {0};
    AUTO_FREE char *text = mem_strndup((const char *)data, size);

    /* So that no input mounts tracefs. */
    setenv("TRACEFS_PATH", "/sys/kernel/tracing", 0);
    if (text && (event_specs_parse(&specs, text) == 0) != (specs.list.count > 0))
        abort();
    if (specs.list.count && specs.list.items[0].is_member)
        abort();
    if (text && cpu_list_parse(&cpus, text) == 0 && cpus.numbers.count > CPU_LIMIT)
        abort();
    return 0;
}
