/* The sampled instruction, and the listing of those that ran between a sample's last branches. */
#include "decode/flow.h"
#include "format/branch_entry.h"
#include "machine/resolver.h"
#include "views/script/machine_code.h"
#include "views/script/printers.h"

#include <inttypes.h>

enum {
    BRANCH_TEXT_WIDTH = 30,
    LONGEST_BLOCK = 16 << 10,
    SEARCH_AFTER_LAST_BRANCH = 128,
};

int print_instruction(const struct line *line)
{
    field_set fields = line->plan->fields;
    uint8_t traced_length = line->delivery->sample.flow.instruction_length;
    struct machine_code code;

    TRY(machine_code_read(line->ip, line->delivery->thread->kernel_space, line->plan->architecture,
                          &code));
    if (traced_length && code.decoded.length)
        code.decoded.length = traced_length;
    if (fields & FIELD(INSNLEN)) {
        text_add(line->output, " ilen: ");
        text_add_unsigned(line->output, code.decoded.length, 0);
    }
    if (fields & FIELD(INSN) && code.decoded.length) {
        text_add_char(line->output, ' ');
        machine_code_add_bytes(&code, line->output);
    }
    if (fields & FIELD(DISASM) && code.decoded.length) {
        text_add(line->output, "\t\t");
        machine_code_add_assembly(&code, line->output);
    }
    return 0;
}

/* Each row starts with its newline. */
struct instruction_listing {
    const struct line *line;
    const struct symbol *function; /* of the latest label */
    uint64_t cycles;
    struct frame frame; /* these two are of the current instruction */
    struct machine_code code;
};

static int move_to(struct instruction_listing *listing, uint64_t address)
{
    TRY(resolve_in_any_mode(listing->line->delivery, address, &listing->frame));
    return machine_code_read(&listing->frame, listing->line->delivery->thread->kernel_space,
                             listing->line->plan->architecture, &listing->code);
}

static int add_label(struct instruction_listing *listing)
{
    const struct line_plan *plan = listing->line->plan;
    struct text *output = listing->line->output;
    struct location *location = listing->frame.location;
    const struct symbol *symbol;

    TRY(location_symbol(location, &symbol));
    if (!symbol || symbol == listing->function)
        return 0;

    listing->function = symbol;
    text_add(output, "\n\t");
    text_add_name(output, symbol->name);
    if (location->key.offset != symbol->start)
        text_printf(output, "+%" PRIu64, location->key.offset - symbol->start);
    text_add_char(output, ':');
    return plan->fields & FIELD(SRCLINE)
               ? place_add_source_line(output, "\t", location, plan->options->full_source_paths)
               : 0;
}

static void add_outcome(struct instruction_listing *listing, uint64_t flags, unsigned instructions)
{
    struct text *output = listing->line->output;
    unsigned cycles = branch_entry_cycles(flags);

    text_printf(output, "\t#%s%s%s%s", flags & ENTRY_PREDICTED ? " PRED" : "",
                flags & ENTRY_MISPREDICTED ? " MISPRED" : "", flags & ENTRY_IN_TX ? " INTX" : "",
                flags & ENTRY_ABORT ? " ABORT" : "");
    listing->cycles += cycles;
    if (cycles)
        text_printf(output, " %u cycles [%" PRIu64 "]", cycles, listing->cycles);
    if (cycles && instructions) {
        text_add_char(output, ' ');
        text_add_fixed(output, (float)instructions / (float)cycles, 0, 2);
        text_add(output, " IPC");
    }
}

/* `branch` is NULL unless it was taken here, as the last of so many `instructions`. */
static int add_instruction(struct instruction_listing *listing, const struct sample_branch *branch,
                           unsigned instructions)
{
    const struct line *line = listing->line;
    field_set fields = line->plan->fields;
    struct text *output = line->output;

    TRY(add_label(listing));
    text_printf(output, "\n\t%016" PRIx64 "\t", listing->code.address);

    size_t start = output->size;
    if (fields & FIELD(BRSTACKDISASM))
        machine_code_add_assembly(&listing->code, output);
    else
        machine_code_add_bytes(&listing->code, output);
    pad_to(output, branch ? start + BRANCH_TEXT_WIDTH : 0);
    if (fields & FIELD(BRSTACKINSNLEN))
        text_printf(output, "\tilen: %u", listing->code.decoded.length);
    if (branch)
        add_outcome(listing, branch->flags, instructions);
    return fields & FIELD(SRCCODE)
               ? source_code_print(&line->past->sources, line->delivery->sample.tid,
                                   listing->frame.location, output)
               : 0;
}

/* From `start` up to the branch. Code that cannot be had is left out. */
static int add_block(struct instruction_listing *listing, uint64_t start,
                     const struct sample_branch *branch, bool is_whole)
{
    unsigned count = 0;

    if (branch->from - start > LONGEST_BLOCK)
        return 0;
    for (uint64_t at = start; at <= branch->from; at += listing->code.decoded.length) {
        TRY(move_to(listing, at));
        if (!listing->code.decoded.length)
            break;
        count++;
        if (at == branch->from)
            return add_instruction(listing, branch, is_whole ? count : 0);
        TRY(add_instruction(listing, NULL, 0));
    }
    if (count)
        text_add(listing->line->output, "\n\tmismatch of LBR data and executable");
    return 0;
}

/* The stack may lag behind the sample, so this way can turn out to lead elsewhere. */
static int add_way_to_sample(struct instruction_listing *listing, uint64_t start)
{
    uint64_t ip = listing->line->delivery->sample.ip;
    uint64_t length = ip < start ? SEARCH_AFTER_LAST_BRANCH : ip - start;

    if (length > LONGEST_BLOCK) {
        start = ip;
        length = 0;
    }
    for (uint64_t done = 0; done <= length; done += listing->code.decoded.length) {
        TRY(move_to(listing, start + done));
        if (!listing->code.decoded.length)
            break;
        TRY(add_instruction(listing, NULL, 0));

        uint16_t flags = listing->code.decoded.flags;
        if (flags && !(flags & BRANCH_CONDITIONAL) && start + done != ip) {
            text_add(listing->line->output, "\n\t... not reaching sample ...");
            break;
        }
    }
    return 0;
}

int print_listing(const struct line *line)
{
    const struct sample *sample = &line->delivery->sample;
    const struct sample_branch *branches = sample->branches;
    struct instruction_listing listing = {line};
    if (!sample->branch_count)
        return 0;

    size_t oldest = MIN(sample->branch_count - 1, line->plan->options->max_blocks ?: UINT32_MAX);
    TRY(add_block(&listing, branches[oldest].from, &branches[oldest], false));
    for (size_t i = oldest; i > 0; i--)
        TRY(add_block(&listing, branches[i].to, &branches[i - 1], true));
    if (branches[0].from != sample->ip && !(branches[0].flags & ENTRY_ABORT))
        TRY(add_way_to_sample(&listing, branches[0].to));
    text_add_char(line->output, '\n');
    return 0;
}
