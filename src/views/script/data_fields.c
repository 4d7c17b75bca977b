/* The fields about memory, registers and other data that a sample carries. */
#include "format/data_source.h"
#include "format/registers.h"
#include "format/synthetic.h"
#include "machine/resolver.h"
#include "views/script/fields.h"

#include <inttypes.h>

enum {
    NUMBER_WIDTH = 16,
    DATA_SOURCE_WIDTH = 96,
    REGISTER_NAME_WIDTH = 5,
    BPF_BYTES_PER_ROW = 8,
};

int print_address(const struct line *line)
{
    const struct sample *sample = &line->delivery->sample;
    field_set fields = line->plan->fields;
    struct frame frame;

    text_add_hex(line->output, sample->addr, NUMBER_WIDTH);
    if (!event_is_page_fault(sample->event) || !(fields & (FIELD(SYM) | FIELD(DSO) | FIELD(DSOFF))))
        return 0;

    TRY(resolve_in_any_mode(line->delivery, sample->addr, &frame));
    if (fields & FIELD(SYM)) {
        text_add_char(line->output, ' ');
        TRY(place_add_function(line->output, frame.location, fields));
    }
    if (fields & (FIELD(DSO) | FIELD(DSOFF))) {
        text_add_char(line->output, ' ');
        place_add_binary(line->output, frame.location, fields);
    }
    return 0;
}

int print_data_source(const struct line *line)
{
    static const char *const labels[] = {
        [DATA_SOURCE_OPERATION] = " |OP ", [DATA_SOURCE_LEVEL] = "|LVL ",
        [DATA_SOURCE_SNOOP] = "|SNP ",     [DATA_SOURCE_TLB] = "|TLB ",
        [DATA_SOURCE_LOCK] = "|LCK ",      [DATA_SOURCE_BLOCK] = "|BLK "};
    uint64_t source = line->delivery->sample.data_source;
    size_t start = line->output->size;

    text_add_hex(line->output, source, NUMBER_WIDTH);
    for (unsigned part = 0; part < COUNT_OF(labels); part++) {
        text_add(line->output, labels[part]);
        data_source_add_part(line->output, source, part);
    }
    pad_to(line->output, start + DATA_SOURCE_WIDTH);
    return 0;
}

int print_weight(const struct line *line)
{
    text_add_unsigned(line->output, sample_weight(&line->delivery->sample), NUMBER_WIDTH);
    return 0;
}

int print_instruction_latency(const struct line *line)
{
    text_add_unsigned(line->output, (uint16_t)(line->delivery->sample.weight >> 32), NUMBER_WIDTH);
    return 0;
}

int print_retire_latency(const struct line *line)
{
    text_add_unsigned(line->output, line->delivery->sample.weight >> 48, NUMBER_WIDTH);
    return 0;
}

int print_cgroup(const struct line *line)
{
    const char *path = map_get_pointer(&line->past->cgroups, line->delivery->sample.cgroup);

    text_add_char(line->output, ' ');
    text_add_name(line->output, path ?: "unknown");
    return 0;
}

static int print_registers(const struct line *line, const struct sample_registers *registers)
{
    const unaligned_u64 *value = registers->values;
    struct text *output = line->output;
    if (!value)
        return 0;

    text_add(output, " ABI:");
    text_add_unsigned(output, registers->abi, 0);
    text_add_char(output, ' ');
    for (uint64_t mask = registers->mask; mask; mask &= mask - 1) {
        struct register_name name =
            register_name(line->plan->architecture, (unsigned)__builtin_ctzll(mask));

        text_add_repeated(output, ' ',
                          REGISTER_NAME_WIDTH - strnlen(name.text, REGISTER_NAME_WIDTH));
        text_add(output, name.text);
        text_add(output, ":0x");
        text_add_hex(output, *value++, 0);
        text_add_char(output, ' ');
    }
    return 0;
}

int print_interrupt_registers(const struct line *line)
{
    return print_registers(line, &line->delivery->sample.interrupt_registers);
}

int print_user_registers(const struct line *line)
{
    return print_registers(line, &line->delivery->sample.user_registers);
}

static bool is_printable(uint8_t byte)
{
    return byte >= ' ' && byte <= '~';
}

/* Printable characters, then nothing but zeros, and at least one of those. */
static bool is_padded_string(const uint8_t *bytes, size_t size)
{
    size_t length = 0;

    while (length < size && is_printable(bytes[length]))
        length++;
    for (size_t i = length; i < size; i++)
        if (bytes[i])
            return false;
    return length < size;
}

int print_bpf_output(const struct line *line)
{
    const uint8_t *bytes = line->delivery->sample.raw;
    size_t size = line->delivery->sample.raw_size;
    struct text *output = line->output;

    text_add_char(output, '\n');
    for (size_t row = 0; row < size; row += BPF_BYTES_PER_ROW) {
        size_t count = MIN(size - row, BPF_BYTES_PER_ROW);

        text_printf(output, "%17s %04zx:", row ? "" : "BPF output:", row);
        for (size_t i = 0; i < count; i++)
            text_printf(output, " %02x", bytes[row + i]);
        text_add_repeated(output, ' ', 3 * (BPF_BYTES_PER_ROW - count) + 2);
        for (size_t i = 0; i < count; i++)
            text_add_char(output, (char)(is_printable(bytes[row + i]) ? bytes[row + i] : '.'));
        text_add_char(output, '\n');
    }
    if (is_padded_string(bytes, size))
        text_printf(output, "%17s \"%s\"\n", "BPF string:", (const char *)bytes);
    return 0;
}

int print_physical_address(const struct line *line)
{
    text_add_hex(line->output, line->delivery->sample.physical_addr, NUMBER_WIDTH);
    return 0;
}

int print_data_page_size(const struct line *line)
{
    text_add_char(line->output, ' ');
    page_size_add(line->output, line->delivery->sample.data_page_size);
    return 0;
}

int print_code_page_size(const struct line *line)
{
    text_add_char(line->output, ' ');
    page_size_add(line->output, line->delivery->sample.code_page_size);
    return 0;
}
