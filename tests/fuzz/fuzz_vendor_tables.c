/* Reads the input as a vendor's table, and looks up what it holds. */
#include "kernel/vendor_tables.h"
#include "support/fuzzing.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    AUTO(vendor_tables) struct vendor_tables *tables = NULL;
    char path[32];
    AUTO_CLOSE int fd = file_in_memory(bytes, size, path);

    if (vendor_tables_load(path, &tables) < 0)
        return 0;
    vec_each(event, &tables->events) {
        const struct vendor_event *found;
        if (!vendor_tables_find(tables, event->name) ||
            (vendor_tables_find_on(tables, event->name, "cpu", &found) == 0 && !found &&
             !*event->pmu))
            abort();
    }
    vec_each(metric, &tables->metrics) {
        if (!*metric->name || !*metric->expression)
            abort();
    }
    return 0;
}
