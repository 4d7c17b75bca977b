/* The members of each type that samples touched, with their costs, as `annotate --data-type`. */
#include "base/percent.h"
#include "profile/row_types.h"
#include "views/annotate/annotate.h"

#include <inttypes.h>

enum {
    MEMBER_INDENT = 4,
    NUMBERS_WIDTH = 24, /* of the offset and the size */
    RULE_WIDTH = 76,
};

/* A row that has a type. */
struct typed_row {
    const struct data_type *type;
    const char *path; /* of the binary whose code used it */
    uint64_t offset;
    size_t event; /* its place in the section */
    struct weight weight;
};

/* The rows of one type and binary, by rising offset. */
struct annotated_type {
    const struct typed_row *rows;
    size_t count;
    uint64_t first_period; /* of the first event */
    uint64_t samples;
};

struct type_writer {
    const struct profile *profile;
    const struct annotate_text_options *options;
    struct row_types known;
    struct section *section;
    VEC(struct typed_row) rows;
    VEC(struct annotated_type) types;
    size_t found;
    struct text output;
};

static void type_writer_release(struct type_writer *writer)
{
    row_types_release(&writer->known);
    vec_release(&writer->rows);
    vec_release(&writer->types);
    text_release(&writer->output);
}

/* "struct" and "union" may be left out. */
static bool is_wanted(const char *wanted, const char *name)
{
    if (!wanted || strcmp(wanted, name) == 0)
        return true;
    return (starts_with(name, "struct ") || starts_with(name, "union ")) &&
           strcmp(wanted, strchr(name, ' ') + 1) == 0;
}

static int add_row(struct type_writer *writer, const struct profile_row *row)
{
    struct section_event *member = section_member_of(writer->section, row);
    const char *function = writer->options->symbol;
    const struct symbol *symbol;
    struct data_place place;

    weight_add(&member->total, row_weight(row));
    TRY(location_symbol(row->location, &symbol));
    if (function && (!symbol || strcmp(symbol->name, function) != 0))
        return 0;
    TRY(row_types_find(&writer->known, writer->profile, row, &place));
    if (!place.type || !place.type->size ||
        !is_wanted(writer->options->type_name, place.type->name))
        return 0;
    return vec_push(
        &writer->rows,
        (struct typed_row){place.type, binary_spec(row->location->key.binary)->path, place.offset,
                           (size_t)(member - writer->section->events.items), row_weight(row)});
}

static int compare_members(const struct data_type *a, const struct data_type *b)
{
    int order = COMPARE(a->member_count, b->member_count);

    for (size_t i = 0; !order && i < a->member_count; i++)
        order = COMPARE(a->members[i].offset, b->members[i].offset)
                    ?: strcmp(a->members[i].name ?: "", b->members[i].name ?: "");
    return order;
}

/* Each unit has its own copy of a type, and two may give one name to different types. */
static int compare_types(const struct typed_row *a, const struct typed_row *b)
{
    if (a->type == b->type && a->path == b->path)
        return 0;
    return strcmp(a->path, b->path)
               ?: strcmp(a->type->name, b->type->name)
               ?: COMPARE(a->type->size, b->type->size)
               ?: compare_members(a->type, b->type);
}

static int compare_rows(const void *left, const void *right)
{
    const struct typed_row *a = left;
    const struct typed_row *b = right;
    return compare_types(a, b) ?: COMPARE(a->offset, b->offset);
}

static int compare_costs(const void *left, const void *right)
{
    const struct annotated_type *a = left;
    const struct annotated_type *b = right;
    return COMPARE(b->first_period, a->first_period) ?: compare_types(a->rows, b->rows);
}

static struct weight cost_of(const struct annotated_type *type, size_t event, uint64_t start,
                             uint64_t size)
{
    struct weight cost = {0};

    for (size_t i = 0; i < type->count && type->rows[i].offset < start + size; i++)
        if (type->rows[i].offset >= start && type->rows[i].event == event)
            weight_add(&cost, type->rows[i].weight);
    return cost;
}

static size_t margin_of(const struct type_writer *writer)
{
    return writer->section->events.count * annotate_cost_width(writer->options);
}

/* `member` has its offset in the whole type. */
static void add_member(struct type_writer *writer, const struct annotated_type *type,
                       struct data_member member, size_t indent)
{
    struct text *text = &writer->output;

    for (size_t i = 0; i < writer->section->events.count; i++) {
        struct weight cost = cost_of(type, i, member.offset, member.size);
        double share = percent_of(cost.period, cost_of(type, i, 0, UINT64_MAX).period);

        annotate_add_cost(writer->options, cost, share, true, text);
    }
    text_printf(text, " %#10" PRIx64 " %#10" PRIx64 "  %*s", member.offset, member.size,
                (int)indent, "");
    text_add_name(text, member.type->name);
    text_add_char(text, '\t');
    text_add_name(text, member.name ?: "");
    if (member.bit_count)
        text_printf(text, ":%" PRIu64, member.bit_count);
    if (member.type->member_count) {
        text_add(text, " {\n");
        for (size_t i = 0; i < member.type->member_count; i++) {
            struct data_member inner = member.type->members[i];

            inner.offset += member.offset;
            add_member(writer, type, inner, indent + MEMBER_INDENT);
        }
        text_add_repeated(text, ' ', margin_of(writer) + NUMBERS_WIDTH + indent);
        text_add_char(text, '}');
    }
    text_add(text, ";\n");
}

static void add_type(struct type_writer *writer, const struct annotated_type *type)
{
    const struct data_type *whole = type->rows->type;
    const struct section *section = writer->section;
    struct text *text = &writer->output;

    text_add(text, "Annotate type: '");
    text_add_name(text, whole->name);
    text_add(text, "' in ");
    text_add_name(text, type->rows->path);
    text_printf(text, " (%" PRIu64 " samples):\n", type->samples);
    for (size_t i = 0; section->events.count > 1 && i < section->events.count; i++) {
        text_printf(text, " event[%zu] = ", i);
        text_add_name(text, section->events.items[i].event->name);
        text_add_char(text, '\n');
    }
    text_add_repeated(text, '=', RULE_WIDTH);
    text_printf(text, "\n%*s %10s %10s  field\n", (int)margin_of(writer),
                annotate_cost_title(writer->options), "offset", "size");
    add_member(writer, type, (struct data_member){.type = whole, .size = whole->size}, 0);
    text_add_char(text, '\n');
}

static int write_section(struct type_writer *writer, const struct sink *sink)
{
    struct section *section = writer->section;

    writer->rows.count = writer->types.count = 0;
    TRY(annotate_start_section(writer->options, writer->profile->session, section));
    vec_each(row, &section->rows)
        TRY(add_row(writer, *row));
    vec_sort(&writer->rows, compare_rows);
    vec_each(row, &writer->rows) {
        if (row == writer->rows.items || compare_types(row - 1, row) != 0)
            TRY(vec_push(&writer->types, (struct annotated_type){row}));

        struct annotated_type *type = vec_last(&writer->types);
        type->count++;
        type->samples += row->weight.samples;
        type->first_period += row->event ? 0 : row->weight.period;
    }
    vec_sort(&writer->types, compare_costs);
    writer->found += writer->types.count;

    vec_each(type, &writer->types) {
        if (percent_of(type->first_period, section->events.items->total.period) <
            writer->options->percent_limit)
            break;
        add_type(writer, type);
        TRY(sink_flush(sink, &writer->output));
    }
    return 0;
}

int annotate_write_types(struct session *session, const struct annotate_text_options *options,
                         const struct sink *sink)
{
    AUTO(profile) struct profile *profile = NULL;
    CLEANUP(sections_release) struct sections sections = {0};
    struct annotate_text_options fitted = *options;

    TRY(profile_collect(session, &(struct profile_options){.traits = TRAIT_STATIC_DATA}, &profile));
    TRY(annotate_find_name(profile, options->symbol, &fitted.symbol));
    TRY(sections_divide(profile, options->grouping, &sections));

    CLEANUP(type_writer_release) struct type_writer writer = {profile, &fitted};
    for (size_t i = 0; i < sections.count; i++) {
        writer.section = sections.items[i];
        if (writer.section)
            TRY(write_section(&writer, sink));
    }
    if (writer.found)
        return 0;
    if (options->type_name)
        return failure(ENODATA,
                       "no sample touched a type called '%s'; 'perk report -s type' lists "
                       "them",
                       options->type_name);
    return failure(ENODATA, "no sample touched data of a known type; compile with -g, and record "
                            "with 'perk mem record'");
}
