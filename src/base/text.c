#include "base/text.h"

#include "base/vec.h"

#include <locale.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

char *text_grow(struct text *text, size_t extra)
{
    /* The byte beyond `extra` is for text_string(). */
    if (text->failed || extra == SIZE_MAX ||
        vec_grow(&text->bytes, &text->capacity, text->size, extra + 1, 1) < 0) {
        text->failed = true;
        return NULL;
    }
    return text->bytes + text->size;
}

void text_release(struct text *text)
{
    free(text->bytes);
    *text = (struct text){0};
}

void text_add_repeated(struct text *text, char character, size_t count)
{
    char *to = text_reserve(text, count);
    if (to) {
        memset(to, character, count);
        text->size += count;
    }
}

void text_printf(struct text *text, const char *format, ...)
{
    for (size_t room = 128;;) {
        char *to = text_reserve(text, room);
        if (!to)
            return;

        va_list arguments;
        va_start(arguments, format);
        int length = vsnprintf(to, room + 1, format, arguments);
        va_end(arguments);
        if (length < 0) {
            text->failed = true;
            return;
        }
        if ((size_t)length <= room) {
            text->size += (size_t)length;
            return;
        }
        room = (size_t)length;
    }
}

void text_add_fixed(struct text *text, double value, unsigned width, unsigned decimals)
{
    static const uint32_t scales[] = {0, 10, 100, 1000};
    uint64_t scale = decimals < COUNT_OF(scales) ? scales[decimals] : 0;
    double scaled = value * (double)scale;

    /* Away from a tie, the error of the product cannot change which way it rounds. */
    if (scale && !signbit(value) && scaled < 1e9 && fabs(scaled - floor(scaled) - 0.5) > 1e-6) {
        uint64_t rounded = (uint64_t)lround(scaled);
        char *to = text_reserve(text, width + 2 * DIGITS_ROOM);
        if (!to)
            return;
        to = put_unsigned(to, rounded / scale, width - MIN(width, decimals + 1));
        *to = '.';
        text_advance(text, put_digits(to + 1, rounded % scale, decimals));
        return;
    }
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    if (!plain) {
        text->failed = true;
        return;
    }
    locale_t previous = uselocale(plain);
    text_printf(text, "%*.*f", (int)width, (int)decimals, value);
    uselocale(previous);
    freelocale(plain);
}

/* The length of the printable character at `bytes`, or 0. mbrtowc would depend on the locale. */
static size_t printable_length(const uint8_t *bytes)
{
    static const uint32_t smallest[] = {[2] = 0xa0, [3] = 0x800, [4] = 0x10000};

    if (bytes[0] < 0x80)
        return bytes[0] >= ' ' && bytes[0] != 0x7f;
    if (bytes[0] < 0xc2 || bytes[0] > 0xf4)
        return 0;

    size_t length = 2U + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    uint32_t code = bytes[0] & 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3f);
    }
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    bool invalid_in_xml = code == 0xfffe || code == 0xffff;
    bool ends_line = code == 0x2028 || code == 0x2029; /* for Python and JavaScript */
    bool is_valid = code >= smallest[length] && code <= 0x10ffff && !surrogate;
    return is_valid && !invalid_in_xml && !ends_line ? length : 0;
}

void text_add_name(struct text *text, const char *name)
{
    const uint8_t *next = (const uint8_t *)name;

    while (*next) {
        const uint8_t *start = next;
        while (*next >= ' ' && *next < 0x7f)
            next++;
        for (size_t length; (length = printable_length(next));)
            next += length;
        text_add_bytes(text, start, (size_t)(next - start));
        if (*next)
            text_printf(text, "\\x%02x", *next++);
    }
}

static bool needs_json_escape(char byte)
{
    return byte == '"' || byte == '\\' || (uint8_t)byte < ' ';
}

void text_escape_for_json(struct text *text, size_t start)
{
    while (start < text->size && !needs_json_escape(text->bytes[start]))
        start++;
    if (LIKELY(start >= text->size))
        return;

    size_t size = text->size - start;
    AUTO_FREE char *rest = mem_copy(text->bytes + start, size);
    text->failed |= !rest;
    text->size = start;
    for (size_t i = 0; rest && i < size; i++) {
        if ((uint8_t)rest[i] < ' ')
            text_printf(text, "\\u%04x", rest[i]);
        else if (needs_json_escape(rest[i]))
            text_add_bytes(text, (char[]){'\\', rest[i]}, 2);
        else
            text_add_char(text, rest[i]);
    }
}

const char *text_string(struct text *text)
{
    char *end = text_reserve(text, 0);
    if (!end || text->failed)
        return "";
    *end = '\0';
    return text->bytes;
}
