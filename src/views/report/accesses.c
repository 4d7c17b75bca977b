#include "views/report/accesses.h"

#include "format/data_source.h"

#include <inttypes.h>

struct access_list {
    struct view view;
    const struct access_list_options *options;
};

static void add_hex(struct text *text, uint64_t value, const char *separator)
{
    text_add(text, "0x");
    text_add_hex(text, value, 0);
    text_add(text, separator);
}

static int add_access(const struct access_list_options *options, const struct delivery *delivery,
                      struct text *text)
{
    const struct sample *sample = &delivery->sample;
    const char *separator = options->separator ?: " ";
    struct location *code = delivery->ip.location;
    const struct symbol *symbol;

    TRY(location_symbol(code, &symbol));
    if (!symbol && options->hides_unnamed)
        return 0;
    text_add_signed(text, sample->pid, 0);
    text_add(text, separator);
    text_add_signed(text, sample->tid, 0);
    text_add(text, separator);
    add_hex(text, sample->ip, separator);
    add_hex(text, sample->addr, separator);
    if (options->shows_physical_addresses)
        text_printf(text, "0x%016" PRIx64 "%s", sample->physical_addr, separator);
    if (options->shows_page_sizes) {
        page_size_add(text, sample->data_page_size);
        text_add(text, separator);
    }
    text_add_unsigned(text, sample_weight(sample), 0);
    text_add(text, separator);
    add_hex(text, sample->data_source, separator);
    text_add_name(text, location_is_unmapped(code)
                            ? "???"
                            : binary_spec_label(binary_spec(code->key.binary)));
    text_add_char(text, ':');
    text_add_name(text, symbol ? symbol->name : "???");
    text_add_char(text, '\n');
    return 0;
}

static int add_accesses(struct view *view, const struct delivery_group *group)
{
    const struct access_list *list = CONTAINER_OF(view, struct access_list, view);

    for (size_t i = 0; i < group->count; i++)
        TRY(add_access(list->options, &group->items[i], group->output));
    return text_status(group->output);
}

int access_list_write(struct session *session, const struct access_list_options *options,
                      const struct sink *sink)
{
    struct access_list list = {
        {.map = add_accesses, .sink = *sink, .needs_ips = true, .needs_names = true}, options};
    AUTO_TEXT struct text titles = {0};

    text_printf(&titles, "# PID, TID, IP, ADDR, %s%sLOCAL WEIGHT, DSRC, SYMBOL\n",
                options->shows_physical_addresses ? "PHYS ADDR, " : "",
                options->shows_page_sizes ? "DATA PAGE SIZE, " : "");
    TRY(sink_flush(sink, &titles));
    return session_run(session, &list.view);
}
