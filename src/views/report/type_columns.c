/* The keys that tell the type of the data. */
#include "views/report/columns.h"

#include <inttypes.h>

/* Adds the name of the type. */
static int start_label(struct draft *draft, struct data_place *place)
{
    TRY(row_types_find(draft->types, draft->labeler->profile, draft->row, place));
    text_add(draft->text, place->type ? place->type->name : "(unknown)");
    return 0;
}

static int describe_type(struct draft *draft)
{
    struct data_place place;
    return start_label(draft, &place);
}

static int describe_type_offset(struct draft *draft)
{
    struct data_place place;

    TRY(start_label(draft, &place));
    if (!place.type || place.type == &stack_operation_type)
        return 0;
    text_printf(draft->text, " +%#" PRIx64 " (", place.offset);
    if (!text_add_member_names(draft->text, &place))
        text_add(draft->text, "no field");
    text_add_char(draft->text, ')');
    return 0;
}

static int describe_type_line(struct draft *draft)
{
    struct data_place place;

    TRY(start_label(draft, &place));
    text_printf(draft->text, ": cache-line %" PRIu64, place.offset / DATA_LINE_SIZE);
    return 0;
}

#define TYPE(function) .traits = TRAIT_STATIC_DATA, .describe = (function), .overflows = true

const struct column type_columns[TYPE_COLUMN_COUNT] = {
    {"type", "Data Type", "type of the data", TYPE(describe_type)},
    {"typeoff", "Data Type Offset", "the same, with the offset and member",
     TYPE(describe_type_offset), .ragged = true},
    {"typecln", "Data Type Cacheline", "the same, with the cache line in it",
     TYPE(describe_type_line), .ragged = true},
};
