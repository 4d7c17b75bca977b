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

static bool is_scaffolding(const char *line)
{
    if (starts_with(line, "#define "))
        return !strchr(line + strlen("#define "), ' ') || strstr(line, "_DECLARATIONS") ||
               strstr(line, "PERK_API");
    return line[0] == '#' || strstr(line, "_DECLARATIONS");
}

/* Returns whether the comment goes on. */
static bool add_comment_line(struct text *page, char *line)
{
    char *end = strstr(line, "*/");
    if (end)
        *end = '\0';

    const char *words = line + MIN(strlen(line), strlen(" * "));
    if (*words)
        roff_add_line(page, words);
    else if (!end && line[0] != '/')
        text_add(page, ".PP\n");
    return !end;
}

static void add_code_line(struct text *page, const char *line)
{
    size_t indent = strspn(line, " ");

    if (starts_with(line, "PERK_API "))
        line += strlen("PERK_API ");
    else if (indent > 2 * strlen("PERK_API ")) /* aligned with the line above */
        line += strlen("PERK_API ");
    text_add(page, "\\fB");
    roff_add(page, line);
    text_add(page, "\\fR\n");
}

static void add_header(struct text *page, char *rest)
{
    bool in_comment = false;
    bool in_code = false;

    while (rest) {
        char *line = strsep(&rest, "\n");
        bool opens_comment = starts_with(line, "/*");

        if (opens_comment)
            text_add(page, in_code ? ".EE\n.PP\n" : ".PP\n");
        if (opens_comment || in_comment) {
            in_comment = add_comment_line(page, line);
            in_code = false;
        } else if (*line && !is_scaffolding(line)) {
            text_add(page, in_code ? "" : ".PP\n.EX\n");
            add_code_line(page, line);
            in_code = true;
        } else if (in_code) {
            text_add(page, ".EE\n");
            in_code = false;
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
