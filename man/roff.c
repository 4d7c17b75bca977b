#include "build_options.h"
#include "pages.h"

#include <ctype.h>

void roff_start(struct text *page, const char *name, int section, const char *summary)
{
    text_add(page, ".TH ");
    for (const char *letter = name; *letter; letter++)
        text_add_char(page, (char)toupper(*letter));
    text_printf(page, " %d \"\" \"perk " PERK_VERSION_STRING "\" \"perk manual\"\n", section);
    text_printf(page, ".nh\n.ad l\n.SH NAME\n%s \\- ", name);
    roff_add_line(page, summary);
}

void roff_add(struct text *page, const char *words)
{
    static const char *const escapes[UINT8_MAX + 1] = {
        ['\\'] = "\\e",  ['-'] = "\\-",   ['\''] = "\\(aq",
        ['`'] = "\\(ga", ['^'] = "\\(ha", ['~'] = "\\(ti",
    };

    for (; *words; words++) {
        const char *escape = escapes[(uint8_t)*words];
        if (*words == '.' && page->size && page->bytes[page->size - 1] == '\n')
            text_add(page, "\\&");
        if (escape)
            text_add(page, escape);
        else
            text_add_char(page, *words);
    }
}

void roff_add_line(struct text *page, const char *words)
{
    roff_add(page, words);
    text_add_char(page, '\n');
}
