/* libperk(3) is the public headers: comments at the margin become prose, and the rest is code. */
#include "base/file.h"
#include "pages.h"

#define HEADER_SIZE_LIMIT (1 << 20)

static int read_header(const char *folder, const char *name, struct text *header)
{
    AUTO_TEXT struct text path = {0};

    text_printf(&path, "%s/%s", folder, name);
    TRY(file_read(text_string(&path), HEADER_SIZE_LIMIT, header));
    text_add_char(header, '\0');
    return text_status(header);
}

/* Whether the first line of `rest` is empty, or of use only to the compiler. */
static bool is_scaffolding(const char *rest)
{
    if (starts_with(rest, "#define ")) {
        const char *name = rest + strlen("#define ");
        return name[strcspn(name, " \n")] != ' ' || is_scaffolding(name) ||
               starts_with(name, "PERK_API ");
    }
    return strchr("#\n", *rest) || starts_with(rest, "PERK_BEGIN_DECLARATIONS") ||
           starts_with(rest, "PERK_END_DECLARATIONS");
}

/* `comment` runs from the opening slash to just before the closing star. */
static void add_prose(struct text *page, char *comment)
{
    for (char *rest = comment + strlen("/*"); rest;) {
        const char *line = strsep(&rest, "\n");
        const char *words = line + strspn(line, " *");
        if (*words)
            roff_add_line(page, words);
        else if (strchr(line, '*'))
            text_add(page, ".sp\n");
    }
}

/* Adds lines up to the next comment or empty line that is outside any braces. */
static void add_code(struct text *page, char **rest)
{
    size_t dropped = 0; /* from the start of a declaration, and of the lines aligned with it */
    bool in_braces = false;

    text_add(page, ".PP\n.EX\n.ft B\n");
    do {
        const char *line = strsep(rest, "\n");
        if (line[0] != ' ')
            dropped = starts_with(line, "PERK_API ") ? strlen("PERK_API ") : 0;
        in_braces = line[0] != '}' && (in_braces || strchr(line, '{'));
        roff_add_line(page, line + MIN(dropped, strlen(line)));
    } while (*rest && (in_braces || !strchr("\n/", **rest)));
    text_add(page, ".ft\n.EE\n");
}

/* Steps over a comment, if one is next. */
static char *take_comment(char **rest)
{
    char *comment = *rest;
    char *end = starts_with(comment, "/*") ? strstr(comment, "*/\n") : NULL;
    if (!end)
        return NULL;
    *end = '\0';
    *rest = end + strlen("*/\n");
    return comment;
}

/* As is usual in a manual, a declaration comes before what is said about it. */
static void add_header(struct text *page, char *rest)
{
    while (rest) {
        char *comment = take_comment(&rest);
        bool has_code = !is_scaffolding(rest);

        if (has_code)
            add_code(page, &rest);
        else
            strsep(&rest, "\n");
        if (comment) {
            text_add(page, has_code ? ".RS\n" : ".PP\n");
            add_prose(page, comment);
            text_add(page, has_code ? ".RE\n" : "");
        }
    }
}

int page_library(struct text *page, const char *include_folder)
{
    roff_start(page, "libperk", 3, "count and sample performance events from C and C++");
    text_add(page, ".SH SYNOPSIS\n.EX\n"
                   ".B #include <perk/perk.h>\n.PP\n"
                   "cc program.c $(pkg\\-config \\-\\-cflags \\-\\-libs perk)\n.EE\n"
                   ".SH DESCRIPTION\n");

    AUTO_TEXT struct text umbrella = {0};
    TRY(read_header(include_folder, "perk/perk.h", &umbrella));
    for (char *rest = umbrella.bytes; (rest = strstr(rest, "<perk/"));) {
        rest++;
        const char *name = strsep(&rest, ">");
        AUTO_TEXT struct text header = {0};

        TRY(read_header(include_folder, name, &header));
        text_printf(page, ".SS <%s>\n", name);
        add_header(page, header.bytes);
    }
    text_add(page, ".SH SEE ALSO\n.BR perk (1),\n.BR perf_event_open (2)\n");
    return 0;
}
