/* Any bytes as a recording's list of attachments. */
#include "symbols/attachments.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct cursor list = cursor_over(bytes, size, false);
    CLEANUP(intern_release) struct intern_table index;
    int result = attachments_index(list, &index);
    AUTO_CLOSE int fd = result ?: attachments_open(&index, "a");

    if (fd >= 0 && !attachments_have(&index, "a"))
        abort();
    return 0;
}
