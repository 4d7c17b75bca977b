/* The input is an Arm SPE trace. */
#include "support/garbage_spe.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    garbage_spe_check(bytes, size);
    return 0;
}
