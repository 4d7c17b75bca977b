/* The sampled instruction, and the listing of those that ran between a sample's last branches. */
#include "build_options.h"
#include "decode/flow.h"
#include "decode/pt/instruction.h"
#include "format/branch_entry.h"
#include "format/tracepoint/pointers.h"
#include "machine/address_space.h"
#include "machine/resolver.h"
#include "views/script/fields.h"

#include <elf.h>
#include <inttypes.h>
#if HAVE_ZYDIS
#include <Zydis/Zydis.h>
#endif

enum {
    ARM_INSTRUCTION_LENGTH = 4,
    BRANCH_TEXT_WIDTH = 30,
    LONGEST_BLOCK = 16 << 10,
    SEARCH_AFTER_LAST_BRANCH = 128,
};

struct machine_code {
    uint64_t address;
    unsigned mode;              /* 32 or 64 */
    struct instruction decoded; /* its length is 0 if the code cannot be had */
    uint8_t bytes[INSTRUCTION_MAX_LENGTH];
};

static bool is_arm(const char *architecture)
{
    return starts_with(architecture, "aarch64") || starts_with(architecture, "arm");
}

int machine_code_check_support(const char *architecture, const char *field)
{
    if (is_arm(architecture) && starts_with(field, "insn"))
        return 0;
    if (*architecture && !starts_with(architecture, "x86") && !ends_with(architecture, "86"))
        return failure(ENOTSUP, "the field '%s' is for x86 code, and this recording is of %s",
                       field, architecture);
    return HAVE_ZYDIS ? 0 : failure(ENOTSUP, "the field '%s' needs a perk built with Zydis", field);
}

static int machine_code_read(const struct line *line, const struct frame *frame,
                             struct machine_code *code)
{
    const struct address_space *kernel = line->delivery->thread->kernel_space;
    const struct location_key *key = &frame->location->key;
    enum binary_kind kind = binary_spec(key->binary)->kind;
    uint8_t elf_class = ends_with(line->plan->architecture, "86") ? ELFCLASS32 : ELFCLASS64;

    if (kind == BINARY_FILE || kind == BINARY_VDSO)
        TRY(binary_read_code(key->binary, EI_CLASS, &elf_class, 1));
    *code = (struct machine_code){frame->address, elf_class == ELFCLASS32 ? 32 : 64};

    int size = binary_read_code(key->binary, key->offset, code->bytes, sizeof(code->bytes));
    TRY(size);
    size_t known =
        code_patches_apply(kernel ? kernel->patches : NULL, kernel ? kernel->patch_count : 0,
                           code->address, code->bytes, (size_t)size, sizeof(code->bytes));
    if (is_arm(line->plan->architecture)) /* only a trace tells where code is Thumb's */
        code->decoded.length = known < ARM_INSTRUCTION_LENGTH ? 0 : ARM_INSTRUCTION_LENGTH;
    else
        instruction_decode(code->bytes, known, code->address, code->mode, &code->decoded);
    return 0;
}

static void machine_code_add_bytes(const struct machine_code *code, struct text *text)
{
    text_add(text, code->decoded.length ? "insn: " : "insn:");
    trace_add_hex_bytes(text, cursor_over(code->bytes, code->decoded.length, false), " ");
}

/* In AT&T syntax. */
static void machine_code_add_assembly(const struct machine_code *code, struct text *text)
{
#if HAVE_ZYDIS
    ZydisMachineMode mode =
        code->mode == 64 ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LEGACY_32;
    ZydisDisassembledInstruction result;

    if (ZYAN_SUCCESS(
            ZydisDisassembleATT(mode, code->address, code->bytes, code->decoded.length, &result))) {
        for (const char *letter = result.text; *letter; letter++)
            text_add_char(text,
                          (char)(*letter >= 'A' && *letter <= 'F' ? *letter + 'a' - 'A' : *letter));
        return;
    }
#endif
    machine_code_add_bytes(code, text);
}

int print_instruction(const struct line *line)
{
    field_set fields = line->plan->fields;
    uint8_t traced_length = line->delivery->sample.flow.instruction_length;
    struct machine_code code;

    TRY(machine_code_read(line, line->ip, &code));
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
    return machine_code_read(listing->line, &listing->frame, &listing->code);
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
    return fields & FIELD(SRCCODE) ? source_code_print(line, listing->frame.location) : 0;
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
