/* A sample's last branches, newest first: brstack, brstacksym and brstackoff. */
#include "format/branch_entry.h"
#include "machine/resolver.h"
#include "views/script/fields.h"

static int add_end(const struct line *line, uint64_t address)
{
    field_set fields = line->plan->fields;
    field_set form = fields & FIELD(BRSTACK) ?: fields & FIELD(BRSTACKSYM) ?: FIELD(BRSTACKOFF);
    bool with_binary = fields & (FIELD(DSO) | FIELD(DSOFF));
    struct frame frame = {0};

    if (form != FIELD(BRSTACK) || with_binary)
        TRY(resolve_in_any_mode(line->delivery, address, &frame));
    if (form == FIELD(BRSTACKOFF))
        TRY(binary_link_address(frame.location->key.binary, frame.location->key.offset, &address));

    if (form == FIELD(BRSTACKSYM)) {
        TRY(place_add_function(line->output, frame.location, FIELD(SYMOFF)));
    } else {
        text_add(line->output, "0x");
        text_add_hex(line->output, address, 0);
    }
    if (with_binary)
        place_add_binary(line->output, frame.location, fields);
    text_add_char(line->output, '/');
    return 0;
}

static void add_outcome(struct text *output, uint64_t flags)
{
    text_add(output, flags & ENTRY_PREDICTED ? "P" : flags & ENTRY_MISPREDICTED ? "M" : "-");
    text_add(output, flags & ENTRY_NOT_TAKEN ? "N/" : "/");
    text_add(output, flags & ENTRY_IN_TX ? "X/" : "-/");
    text_add(output, flags & ENTRY_ABORT ? "A/" : "-/");
    text_add_unsigned(output, branch_entry_cycles(flags), 0);
    text_add_char(output, '/');
    text_add(output, branch_entry_type(flags));
    text_add_char(output, ' ');
}

int print_branch_stack(const struct line *line)
{
    const struct sample *sample = &line->delivery->sample;

    for (uint32_t i = 0; i < sample->branch_count; i++) {
        text_add_char(line->output, ' ');
        TRY(add_end(line, sample->branches[i].from));
        TRY(add_end(line, sample->branches[i].to));
        add_outcome(line->output, sample->branches[i].flags);
    }
    return 0;
}
