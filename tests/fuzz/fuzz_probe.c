/* Reads the input as a probe, a NUL, and the ELF file to resolve it in. Nothing goes to tracefs. */
#include "kernel/named_probes.h"
#include "support/fuzzing.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    AUTO_EXECUTABLE struct executable program = {0};
    AUTO_EXECUTABLE struct executable module = {0};
    CLEANUP(named_probe_release) struct named_probe named = {{&program}};
    struct probe_adding adding = {.is_dry = true};
    struct cursor input = cursor_over(bytes, size, false);
    const char *text = cursor_string(&input);
    char path[] = "/tmp/fuzz_probe.XXXXXX.ko"; /* a probe's file needs a real path */
    AUTO_CLOSE int fd = mkstemps(path, strlen(".ko"));

    /* The probe is also a filter, of which just one sense takes a name. */
    AUTO_FREE char *opposite = mem_printf("!(%s)", text);
    if (opposite && probe_filter_check(text) == 0 && probe_filter_check(opposite) == 0 &&
        probe_filter_matches(text, "a", "b:a") == probe_filter_matches(opposite, "a", "b:a"))
        abort();
    if (file_write_all(fd, input.next, cursor_left(&input), path) < 0)
        abort();
    if (named_probe_parse(text, &named) == 0 && executable_open(path, &program) == 0 &&
        named_probe_add(&named, &adding) == 0 && !adding.definitions.list.count)
        abort();
    if (executable_open_kernel(NULL, path, &module) == 0 && !module.binary)
        abort();
    unlink(path);
    names_release(&adding.definitions);
    return 0;
}
