#include "support/garbage_format.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* After the sample comes a whole format, a print format, or the choices that make one. */
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct cursor input = cursor_over(bytes, size, false);
    AUTO_TEXT struct text format = {0};
    AUTO_TEXT struct text output = {0};
    uint8_t variant = cursor_u8(&input);
    struct cursor raw = cursor_split(&input, cursor_u8(&input));

    if (variant & 4)
        garbage_format(&input, &format);
    else if (variant & 8)
        text_add(&format, GARBAGE_FIELDS);
    text_add_bytes(&format, input.next, cursor_left(&input));
    garbage_print(&format, raw, variant, &output);
    return 0;
}
