#include "support/garbage_stack.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static struct garbage_process process;

    if (!process.library && garbage_open(&process) < 0)
        abort();
    garbage_unwind(&process, bytes, size);
    return 0;
}
