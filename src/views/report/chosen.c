#include "views/report/chosen.h"

static int hide_column(const char *key, const char *name, struct column_list *shown,
                       struct text *heading)
{
    const struct column *column;
    size_t count = 0;

    if (!name)
        return 0;
    TRY(column_find(key, &column));
    for (size_t i = 0; i < shown->count; i++)
        if (shown->items[i] != column)
            shown->items[count++] = shown->items[i];
    if (count < shown->count) {
        text_printf(heading, "# %s: ", key);
        text_add_name(heading, name);
        text_add_char(heading, '\n');
    }
    shown->count = count;
    return 0;
}

int chosen_hide_columns(const struct session *session, struct layout *layout, struct text *heading)
{
    struct sole_names names = session_sole_names(session);
    struct column_list shown = layout->shown;
    AUTO_TEXT struct text lines = {0};

    TRY(hide_column("comm", names.comm, &shown, &lines));
    TRY(hide_column("dso", names.binary, &shown, &lines));
    TRY(hide_column("symbol", names.symbol, &shown, &lines));

    bool has_key = false;
    for (size_t i = 0; i < shown.count; i++)
        has_key |= !shown.items[i]->number;
    if (has_key)
        layout->shown = shown;
    if (!layout->options->quiet)
        text_add_bytes(heading, lines.bytes, lines.size);
    return text_status(&lines);
}
