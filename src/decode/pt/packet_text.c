/* A trace and its settings as `script -D` shows them. */
#include "decode/pt/packet.h"

#include <inttypes.h>

static const char *const packet_names[] = {
    [PT_PAD] = "PAD",
    [PT_TNT] = "TNT",
    [PT_TIP] = "TIP",
    [PT_TIP_PGE] = "TIP.PGE",
    [PT_TIP_PGD] = "TIP.PGD",
    [PT_FUP] = "FUP",
    [PT_PSB] = "PSB",
    [PT_PSBEND] = "PSBEND",
    [PT_OVF] = "OVF",
    [PT_MODE_EXEC] = "MODE.Exec",
    [PT_MODE_TSX] = "MODE.TSX",
    [PT_TSC] = "TSC",
    [PT_TMA] = "TMA",
    [PT_MTC] = "MTC",
    [PT_CYC] = "CYC",
    [PT_CBR] = "CBR",
    [PT_PIP] = "PIP",
    [PT_VMCS] = "VMCS",
    [PT_TRACESTOP] = "TraceSTOP",
    [PT_MNT] = "MNT",
    [PT_PTWRITE] = "PTWRITE",
    [PT_EXSTOP] = "EXSTOP",
    [PT_MWAIT] = "MWAIT",
    [PT_PWRE] = "PWRE",
    [PT_PWRX] = "PWRX",
    [PT_BBP] = "BBP",
    [PT_BIP] = "BIP",
    [PT_BEP] = "BEP",
    [PT_CFE] = "CFE",
    [PT_EVD] = "EVD",
};

static unsigned bits(uint64_t value, unsigned lowest, unsigned count)
{
    return value >> lowest & ((1U << count) - 1);
}

static void add_number(struct text *text, uint64_t value)
{
    text_add(text, " 0x");
    text_add_hex(text, value, 0);
}

static void add_outcomes(struct text *text, const struct pt_packet *packet)
{
    text_add_char(text, ' ');
    for (unsigned i = 0; i < packet->count; i++)
        text_add_char(text, bits(packet->payload, 63 - i, 1) ? 'T' : 'N');
    text_add(text, " (");
    text_add_unsigned(text, packet->count, 0);
    text_add_char(text, ')');
}

static void add_fields(struct text *text, const struct pt_packet *packet)
{
    uint64_t payload = packet->payload;

    switch (packet->type) {
    case PT_TNT:
        add_outcomes(text, packet);
        break;
    case PT_TIP:
    case PT_TIP_PGE:
    case PT_TIP_PGD:
    case PT_FUP:
        if (packet->count)
            add_number(text, payload);
        else
            text_add(text, " no ip");
        break;
    case PT_TSC:
    case PT_MTC:
    case PT_CYC:
    case PT_CBR:
    case PT_VMCS:
    case PT_MNT:
        add_number(text, payload);
        break;
    case PT_MODE_EXEC:
        text_printf(text, " IF:%u %" PRIu64, bits(packet->count, 2, 1), payload);
        break;
    case PT_MODE_TSX:
        text_printf(text, " TXAbort:%u InTX:%u", bits(payload, 1, 1), bits(payload, 0, 1));
        break;
    case PT_TMA:
        text_printf(text, " CTC 0x%" PRIx64 " FC 0x%x", payload, packet->count);
        break;
    case PT_PIP:
        text_printf(text, " 0x%" PRIx64 " (NR=%u)", payload >> 1, bits(payload, 0, 1));
        break;
    case PT_PTWRITE:
        text_printf(text, " 0x%" PRIx64 " IP:%d", payload, packet->fup_follows);
        break;
    case PT_EXSTOP:
    case PT_BEP:
        text_printf(text, " IP:%d", packet->fup_follows);
        break;
    case PT_MWAIT:
        text_printf(text, " 0x%" PRIx64 " Hints 0x%x Extensions 0x%x", payload, bits(payload, 0, 8),
                    bits(payload, 32, 2));
        break;
    case PT_PWRE:
        text_printf(text, " 0x%" PRIx64 " HW:%u CState:%u Sub-CState:%u", payload,
                    bits(payload, 7, 1), bits(payload, 12, 4), bits(payload, 8, 4));
        break;
    case PT_PWRX:
        text_printf(text, " 0x%" PRIx64 " Last CState:%u Deepest CState:%u Wake Reason 0x%x",
                    payload, bits(payload, 4, 4), bits(payload, 0, 4), bits(payload, 8, 4));
        break;
    case PT_BBP:
        text_printf(text, " SZ %d-byte Type 0x%" PRIx64, packet->count ? 4 : 8, payload);
        break;
    case PT_BIP:
        text_printf(text, " ID 0x%02x Value 0x%" PRIx64, packet->count, payload);
        break;
    case PT_CFE:
        text_printf(text, " IP:%d Type 0x%02x Vector 0x%" PRIx64, packet->fup_follows,
                    packet->count, payload);
        break;
    case PT_EVD:
        text_printf(text, " Type 0x%02x Payload 0x%" PRIx64, packet->count, payload);
        break;
    default:
        break;
    }
}

static void add_zero_padded_hex(struct text *text, uint64_t value, unsigned width)
{
    if (hex_length(value) < width)
        text_add_repeated(text, '0', width - hex_length(value));
    text_add_hex(text, value, 0);
}

static void add_byte_columns(struct text *text, const uint8_t *bytes, size_t start, size_t end)
{
    text_add(text, ".  ");
    add_zero_padded_hex(text, start, 8);
    text_add(text, ": ");
    for (size_t at = start; at < end; at++) {
        text_add_char(text, ' ');
        add_zero_padded_hex(text, bytes[at], 2);
    }
    text_add_repeated(text, ' ', 3 * (PT_MAX_PACKET_SIZE - (end - start)) + 1);
}

/* Padding shares the line of the packet before it, up to eight bytes in all. */
static size_t end_of_line(const uint8_t *bytes, size_t size, size_t start, size_t packet_size)
{
    size_t end = start + packet_size;

    while (end < size && end - start < 8 && !bytes[end])
        end++;
    return end;
}

int pt_dump_packets(struct text *text, const struct sink *sink, const uint8_t *bytes, size_t size)
{
    uint8_t block_item_size = 0;

    text_printf(text, ". ... Intel Processor Trace data: size %zu bytes\n", size);
    for (size_t start = 0, end; start < size; start = end) {
        struct pt_packet packet;
        uint8_t next_item_size = block_item_size;
        bool parsed =
            pt_packet_parse(bytes + start, size - start, &next_item_size, &packet) == PT_PARSED;

        /* Unlike decoding, the dump stays inside a block after a bad packet. */
        if (parsed)
            block_item_size = next_item_size;
        end = parsed ? end_of_line(bytes, size, start, packet.size) : start + 1;
        add_byte_columns(text, bytes, start, end);
        text_add(text, parsed ? packet_names[packet.type] : "Bad packet!");
        if (parsed)
            add_fields(text, &packet);
        text_add_char(text, '\n');
        TRY(sink_flush_if_large(sink, text));
    }
    return 0;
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
