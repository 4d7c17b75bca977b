/* Every field of a sample, in the layout of `perf report -D`. */
#include "format/branch_entry.h"
#include "format/data_source.h"
#include "format/registers.h"
#include "views/inspect/dump.h"

#include <inttypes.h>

static inline void add_word(struct text *text, const char *before, uint64_t word)
{
    char digits[2 * sizeof(word)];

    put_eight_hex_digits(digits, (uint32_t)(word >> 32));
    put_eight_hex_digits(digits + 8, (uint32_t)word);
    text_add(text, before);
    text_add_bytes(text, digits, sizeof(digits));
}

static inline void begin_entry(struct text *text, uint32_t index, uint64_t address)
{
    text_add(text, "..... ");
    text_add_unsigned(text, index, 2);
    add_word(text, ": ", address);
}

static void add_entry(struct text *text, uint32_t index, uint64_t address)
{
    begin_entry(text, index, address);
    text_add_char(text, '\n');
}

static void add_callchain(const struct sample *sample, struct text *text)
{
    dump_decimal(text, "... FP chain: nr:", sample->callchain_count);
    text_add_char(text, '\n');
    for (uint32_t i = 0; i < sample->callchain_count; i++)
        add_entry(text, i, sample->callchain[i]);
}

static void add_branch(struct text *text, uint32_t index, const struct sample_branch *branch)
{
    uint64_t flags = branch->flags;

    begin_entry(text, index, branch->from);
    add_word(text, " -> ", branch->to);
    dump_decimal(text, " ", branch_entry_cycles(flags));
    text_add(text, " cycles ");
    text_add_char(text, flags & ENTRY_MISPREDICTED ? 'M' : ' ');
    text_add_char(text, flags & ENTRY_PREDICTED ? 'P' : ' ');
    text_add_char(text, flags & ENTRY_ABORT ? 'A' : ' ');
    text_add(text, flags & ENTRY_IN_TX ? "T " : "  ");
    text_add_hex(text, flags >> 33, 0);
    text_add_char(text, ' ');
    text_add(text, branch_entry_type(flags));
    text_add_char(text, '\n');
}

static void add_branches(const struct sample *sample, struct text *text)
{
    bool are_calls = sample->event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK;
    uint32_t count = sample->branch_count;

    if (are_calls) {
        text_printf(text, "... branch callstack: nr:%u\n", count + 1);
        if (count)
            add_entry(text, 0, sample->branches[0].to);
        for (uint32_t i = 0; i < count; i++)
            add_entry(text, i + 1, sample->branches[i].from);
        return;
    }
    text_printf(text, "... branch stack: nr:%u\n", count);
    for (uint32_t i = 0; i < count; i++)
        add_branch(text, i, &sample->branches[i]);
    for (uint32_t i = 0; sample->branch_counters && i < count; i++)
        text_printf(text, "..... %2u: counters %016" PRIx64 "\n", i,
                    (uint64_t)sample->branch_counters[i]);
}

static void add_registers(const char *label, const struct sample_registers *registers,
                          const char *architecture, struct text *text)
{
    const unaligned_u64 *value = registers->values;

    if (!value)
        return;
    text_printf(text, "... %s regs: mask 0x%" PRIx64 " ABI %s\n", label, registers->mask,
                registers->abi == PERF_SAMPLE_REGS_ABI_32 ? "32-bit" : "64-bit");
    for (uint64_t left = registers->mask; left; left &= left - 1) {
        struct register_name name = register_name(architecture, (unsigned)__builtin_ctzll(left));

        text_add(text, ".... ");
        text_add(text, name.text);
        text_add_repeated(text, ' ', 5 - MIN(strlen(name.text), 5));
        add_word(text, " 0x", *value++);
        text_add_char(text, '\n');
    }
}

static void add_weight(const struct sample *sample, struct text *text)
{
    if (event_samples(sample->event, PERF_SAMPLE_WEIGHT_STRUCT))
        text_printf(text, "... weight: %u,0x%x,0x%x\n", (uint32_t)sample->weight,
                    (uint16_t)(sample->weight >> 32), (uint16_t)(sample->weight >> 48));
    else if (event_samples(sample->event, PERF_SAMPLE_WEIGHT))
        text_printf(text, "... weight: %" PRIu64 "\n", sample->weight);
}

static void add_page_size(const char *label, uint64_t size, struct text *text)
{
    text_printf(text, " .. %s page size: ", label);
    page_size_add(text, size);
    text_add_char(text, '\n');
}

static void add_counts(const struct sample *sample, struct text *text)
{
    const struct sample_counts *counts = &sample->counts;
    uint64_t format = sample->event->attr.read_format;

    text_add(text, "... sample_read:\n");
    if (format & PERF_FORMAT_TOTAL_TIME_ENABLED)
        text_printf(text, "...... time enabled %016" PRIx64 "\n", counts->time_enabled);
    if (format & PERF_FORMAT_TOTAL_TIME_RUNNING)
        text_printf(text, "...... time running %016" PRIx64 "\n", counts->time_running);
    if (format & PERF_FORMAT_GROUP)
        text_printf(text, ".... group nr %u\n", counts->count);
    for (size_t i = 0; i < counts->count; i++) {
        const unaligned_u64 *words = counts->values + i * counts->stride;
        text_printf(text, "..... id %016" PRIx64 ", value %016" PRIx64,
                    counts->id_index ? (uint64_t)words[counts->id_index] : 0, (uint64_t)words[0]);
        if (counts->lost_index)
            text_printf(text, ", lost %" PRIu64, (uint64_t)words[counts->lost_index]);
        text_add_char(text, '\n');
    }
}

void dump_sample(const struct sample *sample, const char *architecture, struct text *text)
{
    uint64_t type = sample->event->attr.sample_type;

    text_add(text, "PERF_RECORD_SAMPLE(IP, 0x");
    text_add_hex(text, sample->misc, 0);
    text_add(text, "): ");
    text_add_signed(text, sample->pid, 0);
    text_add_char(text, '/');
    text_add_signed(text, sample->tid, 0);
    dump_hex(text, ": ", sample->ip);
    dump_decimal(text, " period: ", sample->period);
    dump_hex(text, " addr: ", sample->addr);
    text_add_char(text, '\n');
    if (type & PERF_SAMPLE_CALLCHAIN)
        add_callchain(sample, text);
    if (type & PERF_SAMPLE_BRANCH_STACK)
        add_branches(sample, text);
    add_registers("user", &sample->user_registers, architecture, text);
    add_registers("intr", &sample->interrupt_registers, architecture, text);

    /* perf gives the offset of the size that comes before the copy. */
    if (type & PERF_SAMPLE_STACK_USER)
        text_printf(text, "... ustack: size %u, offset 0x%tx\n", sample->stack_size,
                    sample->stack ? sample->stack - sample->record->body : 0);
    add_weight(sample, text);
    if (type & PERF_SAMPLE_DATA_SRC)
        text_printf(text, " . data_src: 0x%" PRIx64 "\n", sample->data_source);
    if (type & PERF_SAMPLE_PHYS_ADDR)
        text_printf(text, " .. phys_addr: 0x%" PRIx64 "\n", sample->physical_addr);
    if (type & PERF_SAMPLE_DATA_PAGE_SIZE)
        add_page_size("data", sample->data_page_size, text);
    if (type & PERF_SAMPLE_CODE_PAGE_SIZE)
        add_page_size("code", sample->code_page_size, text);
    if (type & PERF_SAMPLE_TRANSACTION)
        text_printf(text, "... transaction: %" PRIx64 "\n", sample->transaction);
    if (type & PERF_SAMPLE_READ)
        add_counts(sample, text);
}
