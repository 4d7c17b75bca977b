#include "views/export/export.h"

#include "base/suggest.h"

const struct export_format *const export_formats[] = {
    &folded_format, &pprof_format, &firefox_format, &perfetto_format, &jsonl_format, NULL,
};

int export_find_format(const char *name, const struct export_format **format)
{
    struct suggestion suggestion = {.typed = name ?: ""};
    AUTO_TEXT struct text known = {0};

    for (size_t i = 0; (*format = export_formats[i]); i++) {
        if (strcmp((*format)->name, suggestion.typed) == 0)
            return 0;
        suggestion_offer(&suggestion, (*format)->name);
        text_printf(&known, "%s%s", i ? ", " : "", (*format)->name);
    }
    if (!name)
        return failure(EINVAL, "say what to write with --format: %s", text_string(&known));
    return failure(EINVAL, "there is no format '%s', only %s%s", name, text_string(&known),
                   suggestion_hint(&suggestion, ""));
}
