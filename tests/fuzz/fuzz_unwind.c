#include "support/garbage_stack.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static struct resolver resolver;

    if (!resolver.library && garbage_open(&resolver) < 0)
        abort();
    garbage_unwind(&resolver, bytes, size);
    return 0;
}
