/* Any bytes as a recording's list of attachments. */
#include "symbols/attachments.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct cursor list = cursor_over(bytes, size, false);
    AUTO_CLOSE int fd = attachments_open(list, "a");

    if (fd >= 0 && !attachments_have(list, "a"))
        abort();
    return 0;
}
