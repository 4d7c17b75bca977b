#include "format/attr_text.h"

#include "base/cursor.h"

#include <inttypes.h>

/* Each list of names ends with an empty row. */
struct bit_name {
    unsigned bit;
    const char *name;
};

/* clang-format off */
static const struct bit_name sample_types[] = {
    {0, "IP"}, {1, "TID"}, {2, "TIME"}, {3, "ADDR"}, {4, "READ"}, {5, "CALLCHAIN"}, {6, "ID"},
    {7, "CPU"}, {8, "PERIOD"}, {9, "STREAM_ID"}, {10, "RAW"}, {11, "BRANCH_STACK"},
    {12, "REGS_USER"}, {13, "STACK_USER"}, {16, "IDENTIFIER"}, {18, "REGS_INTR"}, {15, "DATA_SRC"},
    {14, "WEIGHT"}, {17, "TRANSACTION"}, {19, "PHYS_ADDR"}, {20, "AUX"}, {21, "CGROUP"},
    {22, "DATA_PAGE_SIZE"}, {23, "CODE_PAGE_SIZE"}, {24, "WEIGHT_STRUCT"}, {0},
};

static const struct bit_name read_formats[] = {
    {0, "TOTAL_TIME_ENABLED"}, {1, "TOTAL_TIME_RUNNING"}, {2, "ID"}, {3, "GROUP"}, {4, "LOST"}, {0},
};

static const struct bit_name branch_types[] = {
    {0, "USER"}, {1, "KERNEL"}, {2, "HV"}, {3, "ANY"}, {4, "ANY_CALL"}, {5, "ANY_RETURN"},
    {6, "IND_CALL"}, {7, "ABORT_TX"}, {8, "IN_TX"}, {9, "NO_TX"}, {10, "COND"}, {11, "CALL_STACK"},
    {12, "IND_JUMP"}, {13, "CALL"}, {14, "NO_FLAGS"}, {15, "NO_CYCLES"}, {16, "TYPE_SAVE"},
    {17, "HW_INDEX"}, {18, "PRIV_SAVE"}, {19, "COUNTERS"}, {0},
};

/* From the lowest bit up. NULL continues the field before it. */
static const char *const switches[] = {
    "disabled", "inherit", "pinned", "exclusive", "exclude_user", "exclude_kernel", "exclude_hv",
    "exclude_idle", "mmap", "comm", "freq", "inherit_stat", "enable_on_exec", "task", "watermark",
    "precise_ip", NULL, "mmap_data", "sample_id_all", "exclude_host", "exclude_guest",
    "exclude_callchain_kernel", "exclude_callchain_user", "mmap2", "comm_exec", "use_clockid",
    "context_switch", "write_backward", "namespaces", "ksymbol", "bpf_event", "aux_output",
    "cgroup", "text_poke", "build_id", "inherit_thread", "remove_on_exec", "sigtrap",
    "defer_callchain", "defer_output",
};
/* clang-format on */

/* Sizes rather than members, since a recording can be newer than the kernel's headers. */
static const struct attr_field {
    const char *name; /* NULL for the word of switches */
    uint8_t size;
    bool is_hex;
    const struct bit_name *names;
} fields[] = {
    {"type", 4},
    {"size", 4},
    {"config", 8, .is_hex = true},
    {"{ sample_period, sample_freq }", 8},
    {"sample_type", 8, .names = sample_types},
    {"read_format", 8, .names = read_formats},
    {NULL, 8},
    {"{ wakeup_events, wakeup_watermark }", 4},
    {"bp_type", 4},
    {"{ bp_addr, config1 }", 8, .is_hex = true},
    {"{ bp_len, config2 }", 8, .is_hex = true},
    {"branch_sample_type", 8, .names = branch_types},
    {"sample_regs_user", 8, .is_hex = true},
    {"sample_stack_user", 4},
    {"clockid", 4},
    {"sample_regs_intr", 8, .is_hex = true},
    {"aux_watermark", 4},
    {"sample_max_stack", 2},
    {"reserved", 2},
    {"aux_sample_size", 4},
    {"aux_action", 4, .is_hex = true},
    {"sig_data", 8},
    {"config3", 8, .is_hex = true},
    {"config4", 8, .is_hex = true},
};

static void add_bit_names(struct text *text, uint64_t bits, const struct bit_name *names)
{
    for (; names->name; names++) {
        uint64_t mask = UINT64_C(1) << names->bit;
        if (bits & mask) {
            bits &= ~mask;
            text_printf(text, "%s%s", names->name, bits ? "|" : "");
        }
    }
    if (bits)
        text_printf(text, "%#" PRIx64, bits);
}

static void add_switches(struct text *text, uint64_t bits, const char *assignment)
{
    for (size_t bit = 0; bit < COUNT_OF(switches); bit++) {
        bool is_wide = bit + 1 < COUNT_OF(switches) && !switches[bit + 1];
        unsigned value = bits >> bit & (is_wide ? 3 : 1);
        if (switches[bit] && value)
            text_printf(text, ", %s%s%u", switches[bit], assignment, value);
    }
}

void attr_describe(const struct event *event, const char *assignment, bool shows_zero_config,
                   struct text *text)
{
    struct cursor attr = cursor_over(event->stored_attr, event->attr.size, false);
    const char *separator = "";

    for (const struct attr_field *field = fields; field < fields + COUNT_OF(fields); field++) {
        uint64_t value = cursor_unsigned(&attr, field->size);
        if (!value && !(shows_zero_config && field->name && strcmp(field->name, "config") == 0))
            continue;
        if (!field->name) {
            add_switches(text, value, assignment);
            continue;
        }
        text_printf(text, "%s%s%s", separator, field->name, assignment);
        separator = ", ";
        if (field->names)
            add_bit_names(text, value, field->names);
        else
            text_printf(text, field->is_hex ? "%#" PRIx64 : "%" PRIu64, value);
    }
}
