#include "cli/browser/pen.h"

#include <stdarg.h>
#include <stdio.h>

enum {
    ESCAPE_WIDTH = 4, /* \xNN */
    PRINTF_LIMIT = 512,
};

/* A character, or a byte that must be escaped. */
struct glyph {
    wchar_t character; /* 0 for such a byte */
    int width;
    size_t size;
};

/* A terminal that obeys these would reorder the rest of the line. */
static bool sets_direction(wchar_t character)
{
    return character == 0x61c || character == 0x200e || character == 0x200f ||
           (character >= 0x202a && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069);
}

static struct glyph glyph_at(const char *string)
{
    if (*string >= ' ' && *string <= '~')
        return (struct glyph){(wchar_t)*string, 1, 1};

    wchar_t character;
    size_t size = mbrtowc(&character, string, strnlen(string, MB_CUR_MAX), &(mbstate_t){0});
    if (size > MB_CUR_MAX || wcwidth(character) < 0 || sets_direction(character))
        return (struct glyph){0, ESCAPE_WIDTH, 1};
    return (struct glyph){character, wcwidth(character), size};
}

int string_width(const char *string)
{
    int width = 0;

    for (struct glyph glyph; *string && width < INT32_MAX / 2; string += glyph.size) {
        glyph = glyph_at(string);
        width += glyph.width;
    }
    return width;
}

size_t string_fitting(const char *string, int width)
{
    size_t size = 0;

    for (struct glyph glyph; string[size]; size += glyph.size) {
        glyph = glyph_at(string + size);
        width -= glyph.width;
        if (width < 0)
            break;
    }
    return size;
}

static void put(struct pen *pen, enum style style, const wchar_t *characters, size_t count)
{
    display_put(pen->line, pen->column, pen->forced ?: style, characters, count);
}

void pen_write(struct pen *pen, enum style style, const char *string)
{
    const char *end = string + string_fitting(string, pen_room(pen));

    for (struct glyph glyph; string < end; string += glyph.size, pen->column += glyph.width) {
        wchar_t escape[ESCAPE_WIDTH + 1];

        glyph = glyph_at(string);
        if (glyph.character) {
            put(pen, style, &glyph.character, 1);
        } else {
            swprintf(escape, COUNT_OF(escape), L"\\x%02x", (uint8_t)*string);
            put(pen, style, escape, ESCAPE_WIDTH);
        }
    }
}

void pen_printf(struct pen *pen, enum style style, const char *format, ...)
{
    char string[PRINTF_LIMIT];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(string, sizeof(string), format, arguments);
    va_end(arguments);
    pen_write(pen, style, string);
}

void pen_skip_to(struct pen *pen, enum style style, int column)
{
    for (; pen->column < MIN(column, pen->end); pen->column++)
        put(pen, style, L" ", 1);
}

void pen_write_cell(struct pen *pen, enum style style, const char *string, int width)
{
    struct pen cell = *pen;
    int end = cell.end = MIN(pen->column + width, pen->end);
    int mark_width = string_width(pen_ellipsis(pen));
    bool is_marked =
        string[string_fitting(string, pen_room(&cell))] && pen_room(&cell) > 2 * mark_width;

    cell.end -= is_marked ? mark_width : 0;
    pen_write(&cell, style, string);
    cell.end = end;
    pen_write(&cell, style, is_marked ? pen_ellipsis(pen) : "");
    pen_skip_to(&cell, style, end);
    pen->column = cell.column;
}

void pen_write_name(struct pen *pen, enum style style, const char *name, int width)
{
    AUTO_TEXT struct text shortened = {0};

    width = MIN(width, pen_room(pen));
    pen_write_cell(pen, style, name_shorten(name, width, pen_ellipsis(pen), &shortened), width);
}

enum style style_of_share(double percent)
{
    return percent >= 5 ? STYLE_HOT : percent >= 0.5 ? STYLE_WARM : STYLE_PLAIN;
}
