/* The first bytes of the input are code, and the rest a trace that gets a PSB in front. */
#include "base/text.h"
#include "support/garbage_trace.h"

enum {
    CODE_SIZE = 64
};

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    AUTO_TEXT struct text trace = {0};

    if (size < CODE_SIZE)
        return 0;
    text_add_bytes(&trace, pt_psb_bytes, PT_PSB_SIZE);
    text_add_bytes(&trace, bytes + CODE_SIZE, size - CODE_SIZE);
    garbage_trace_check(bytes, CODE_SIZE, (const uint8_t *)trace.bytes, trace.size, trace.size / 2);
    return 0;
}
