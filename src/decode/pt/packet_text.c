/* A trace and its settings as `script -D` shows them. */
#include "decode/packet_bytes.h"
#include "decode/pt/packet.h"

#include <inttypes.h>

struct packet_field {
    enum {
        PAYLOAD,
        COUNT,
        FUP_FOLLOWS,
    } member;
    uint8_t lowest_bit;
    uint8_t bit_count; /* 0 for all */
};

static const struct packet_row {
    const char *name;
    const char *format;
    struct packet_field fields[4];
    bool is_number; /* these are common, and so go without printf */
} packet_rows[] = {
    [PT_PAD] = {"PAD"},
    [PT_TNT] = {"TNT"},
    [PT_TIP] = {"TIP", .is_number = true},
    [PT_TIP_PGE] = {"TIP.PGE", .is_number = true},
    [PT_TIP_PGD] = {"TIP.PGD", .is_number = true},
    [PT_FUP] = {"FUP", .is_number = true},
    [PT_PSB] = {"PSB"},
    [PT_PSBEND] = {"PSBEND"},
    [PT_OVF] = {"OVF"},
    [PT_MODE_EXEC] = {"MODE.Exec", " IF:%llu %llu", {{COUNT, 2, 1}, {PAYLOAD}}},
    [PT_MODE_TSX] = {"MODE.TSX", " TXAbort:%llu InTX:%llu", {{PAYLOAD, 1, 1}, {PAYLOAD, 0, 1}}},
    [PT_TSC] = {"TSC", .is_number = true},
    [PT_TMA] = {"TMA", " CTC 0x%llx FC 0x%llx", {{PAYLOAD}, {COUNT}}},
    [PT_MTC] = {"MTC", .is_number = true},
    [PT_CYC] = {"CYC", .is_number = true},
    [PT_CBR] = {"CBR", .is_number = true},
    [PT_PIP] = {"PIP", " 0x%llx (NR=%llu)", {{PAYLOAD, 1, 63}, {PAYLOAD, 0, 1}}},
    [PT_VMCS] = {"VMCS", .is_number = true},
    [PT_TRACESTOP] = {"TraceSTOP"},
    [PT_MNT] = {"MNT", .is_number = true},
    [PT_PTWRITE] = {"PTWRITE", " 0x%llx IP:%llu", {{PAYLOAD}, {FUP_FOLLOWS}}},
    [PT_EXSTOP] = {"EXSTOP", " IP:%llu", {{FUP_FOLLOWS}}},
    [PT_MWAIT] = {"MWAIT",
                  " 0x%llx Hints 0x%llx Extensions 0x%llx",
                  {{PAYLOAD}, {PAYLOAD, 0, 8}, {PAYLOAD, 32, 2}}},
    [PT_PWRE] = {"PWRE",
                 " 0x%llx HW:%llu CState:%llu Sub-CState:%llu",
                 {{PAYLOAD}, {PAYLOAD, 7, 1}, {PAYLOAD, 12, 4}, {PAYLOAD, 8, 4}}},
    [PT_PWRX] = {"PWRX",
                 " 0x%llx Last CState:%llu Deepest CState:%llu Wake Reason 0x%llx",
                 {{PAYLOAD}, {PAYLOAD, 4, 4}, {PAYLOAD, 0, 4}, {PAYLOAD, 8, 4}}},
    [PT_BBP] = {"BBP"},
    [PT_BIP] = {"BIP", " ID 0x%02llx Value 0x%llx", {{COUNT}, {PAYLOAD}}},
    [PT_BEP] = {"BEP", " IP:%llu", {{FUP_FOLLOWS}}},
    [PT_CFE] = {"CFE", " IP:%llu Type 0x%02llx Vector 0x%llx", {{FUP_FOLLOWS}, {COUNT}, {PAYLOAD}}},
    [PT_EVD] = {"EVD", " Type 0x%02llx Payload 0x%llx", {{COUNT}, {PAYLOAD}}},
};

static unsigned long long value_of(const struct pt_packet *packet, struct packet_field field)
{
    uint64_t members[] = {packet->payload, packet->count, packet->fup_follows};
    return members[field.member] >> field.lowest_bit & UINT64_MAX >> (64 - field.bit_count) % 64;
}

static void add_outcomes(struct text *text, const struct pt_packet *packet)
{
    text_add_char(text, ' ');
    for (unsigned i = 0; i < packet->count; i++)
        text_add_char(text, packet->payload >> (63 - i) & 1 ? 'T' : 'N');
    text_add(text, " (");
    text_add_unsigned(text, packet->count, 0);
    text_add_char(text, ')');
}

static void add_fields(struct text *text, const struct pt_packet *packet)
{
    const struct packet_row *row = &packet_rows[packet->type];

    if (packet->type == PT_TNT) {
        add_outcomes(text, packet);
    } else if (packet->type >= PT_TIP && packet->type <= PT_FUP && !packet->count) {
        text_add(text, " no ip");
    } else if (row->is_number) {
        text_add(text, " 0x");
        text_add_hex(text, packet->payload, 0);
    } else if (packet->type == PT_BBP) {
        text_printf(text, " SZ %d-byte Type 0x%" PRIx64, packet->count ? 4 : 8, packet->payload);
    } else if (row->format) {
        text_printf(text, row->format, value_of(packet, row->fields[0]),
                    value_of(packet, row->fields[1]), value_of(packet, row->fields[2]),
                    value_of(packet, row->fields[3]));
    }
}

/* Padding shares the line of the packet before it, up to eight bytes in all. */
static size_t end_of_line(const uint8_t *bytes, size_t size, size_t start, size_t packet_size)
{
    size_t end = start + packet_size;

    while (end < size && end - start < 8 && !bytes[end])
        end++;
    return end;
}

/* Adds the line of the packet at `start`, and returns where it ends. */
static size_t add_line(struct text *text, const uint8_t *bytes, size_t size, size_t start,
                       uint64_t offset, uint8_t *block_item_size)
{
    struct pt_packet packet;
    uint8_t next_item_size = *block_item_size;
    bool parsed =
        pt_packet_parse(bytes + start, size - start, &next_item_size, &packet) == PT_PARSED;
    size_t end = parsed ? end_of_line(bytes, size, start, packet.size) : start + 1;

    /* Unlike decoding, the dump stays inside a block after a bad packet. */
    if (parsed)
        *block_item_size = next_item_size;
    packet_bytes_add_at(text, bytes + start, end - start, offset + start);
    text_add(text, parsed ? packet_rows[packet.type].name : "Bad packet!");
    if (parsed)
        add_fields(text, &packet);
    text_add_char(text, '\n');
    return end;
}

int pt_dump_packets(struct text *text, const struct sink *sink, const uint8_t *bytes, size_t size)
{
    uint8_t block_item_size = 0;

    text_printf(text, ". ... Intel Processor Trace data: size %zu bytes\n", size);
    for (size_t start = 0; start < size;) {
        start = add_line(text, bytes, size, start, 0, &block_item_size);
        TRY(sink_flush_if_large(sink, text));
    }
    return 0;
}

void pt_describe_packets(struct text *text, const uint8_t *bytes, size_t size, uint64_t offset,
                         uint8_t block_item_size)
{
    for (size_t start = 0; start < size;)
        start = add_line(text, bytes, size, start, offset, &block_item_size);
}

/* In the order of the record, which older versions of perf end early. */
static const struct {
    const char *label;
    bool is_mask;
} setting_rows[] = {
    {"PMU Type"},
    {"Time Shift"},
    {"Time Muliplier"}, /* as perf spells it */
    {"Time Zero"},
    {"Cap Time Zero"},
    {"TSC bit", true},
    {"NoRETComp bit", true},
    {"Have sched_switch"},
    {"Snapshot mode"},
    {"Per-cpu maps"},
    {"MTC bit", true},
    {"MTC freq bits", true},
    {"TSC:CTC numerator"},
    {"TSC:CTC denominator"},
    {"CYC bit", true},
    {"Max non-turbo ratio"},
    {"Filter string len."},
};

void pt_dump_settings(struct text *text, struct cursor settings)
{
    uint64_t value = 0;

    for (size_t i = 0; i < COUNT_OF(setting_rows); i++) {
        value = cursor_u64(&settings);
        if (settings.overrun)
            return;
        text_printf(text,
                    setting_rows[i].is_mask ? "  %-20s%#" PRIx64 "\n" : "  %-20s%" PRIu64 "\n",
                    setting_rows[i].label, value);
    }

    struct cursor filter = cursor_split(&settings, value ? (value + 8) / 8 * 8 : 0);
    text_printf(text, "  %-20s", "Filter string");
    text_add_name(text, cursor_string(&filter));
    text_add_char(text, '\n');
    value = cursor_u64(&settings);
    if (!settings.overrun)
        text_printf(text, "  %-20s%d\n", "Cap Event Trace", value != 0);
}
