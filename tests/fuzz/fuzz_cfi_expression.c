#include "support/garbage_expression.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    uint64_t value;

    garbage_evaluate(bytes, size, &value);
    return 0;
}
