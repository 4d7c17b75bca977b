#include "views/trace/screen.h"

#include <ctype.h>

static const char PRINT_FORMAT[] = "\nprint fmt:";
static const char FIELD_ACCESS[] = "REC->";

static size_t word_length(const char *word, const char *end)
{
    const char *next = word;

    while (next < end && (isalnum((unsigned char)*next) || *next == '_'))
        next++;
    return (size_t)(next - word);
}

/* A field's name comes after its type, and before its array size or semicolon. */
static bool is_declared(const char *fields, const char *end, const char *name, size_t length)
{
    for (const char *at = fields + 1;
         length && at < end && (at = memmem(at, (size_t)(end - at), name, length)); at++)
        if (!word_length(at - 1, at) && (at[length] == ';' || at[length] == '['))
            return true;
    return false;
}

size_t trace_format_safe_size(const struct tracepoint_format *format)
{
    const char *end = format->text + format->size;
    const char *print = memmem(format->text, format->size, PRINT_FORMAT, strlen(PRINT_FORMAT));
    const size_t access_length = strlen(FIELD_ACCESS);
    bool in_string = false;
    bool in_table = false;

    for (const char *at = print ?: end; at < end; at++) {
        in_string ^= *at == '"';
        if (in_string) {
            at += *at == '\\' && at + 1 < end;
            continue;
        }
        in_table = *at == '{' || (in_table && *at != '}');

        /* The values in a table of names are worked out while parsing, without a check for zero. */
        bool is_unsafe = in_table && (*at == '/' || *at == '%');
        if ((size_t)(end - at) >= access_length && memcmp(at, FIELD_ACCESS, access_length) == 0) {
            const char *name = at + access_length;
            is_unsafe = !is_declared(format->text, print, name, word_length(name, end));
        }
        if (is_unsafe)
            return (size_t)(print - format->text) + strlen(PRINT_FORMAT);
    }
    return format->size;
}
