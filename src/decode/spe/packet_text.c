/* SPE's packets in the words of perf's -D. */
#include "decode/packet_bytes.h"
#include "decode/spe/packet.h"

#include <inttypes.h>

enum {
    N1_LATE_PREFETCH = 1 << 12,
};

/* By bit. The architecture leaves the others to each core. */
static const char *const event_names[] = {"EXCEPTION-GEN", "RETIRED",          "L1D-ACCESS",
                                          "L1D-REFILL",    "TLB-ACCESS",       "TLB-REFILL",
                                          "NOT-TAKEN",     "MISPRED",          "LLC-ACCESS",
                                          "LLC-REFILL",    "REMOTE-ACCESS",    "ALIGNMENT",
                                          [16] = "TXN",    "SVE-PARTIAL-PRED", "SVE-EMPTY-PRED",
                                          "L2D-ACCESS",    "L2D-MISS",         "HITM",
                                          "LFB",           "SNOOPED",          "STREAMING-SVE",
                                          "SMCU"};

/* A word is shown for an operation of the subclass, if its payload has `value` under `mask`. */
static const struct {
    uint8_t subclass;
    uint8_t mask;
    uint8_t value;
    const char *word;
} operation_words[] = {
    {SPE_SCALAR_OR_ASE, 0x04, 0x04, "ASE"},
    {SPE_SCALAR_OR_ASE, 0x02, 0x02, "FP"},
    {SPE_SCALAR_OR_ASE, 0x01, 0x01, "COND-SELECT"},
    {SPE_SCALAR_OR_ASE, 0x01, 0x00, "INSN-OTHER"},
    {SPE_SVE_OPERATION, 0x02, 0x02, "FP"},
    {SPE_SVE_OPERATION, 0x04, 0x04, "PRED"},
    {SPE_SME_OPERATION, 0x02, 0x02, "FP"},
    {SPE_ATOMIC_ACCESS, 0x04, 0x04, "AT"},
    {SPE_ATOMIC_ACCESS, 0x08, 0x08, "EXCL"},
    {SPE_ATOMIC_ACCESS, 0x10, 0x10, "AR"},
    {SPE_SIMD_ACCESS, 0, 0, "SIMD-FP"},
    {SPE_SVE_ACCESS, 0x04, 0x04, "PRED"},
    {SPE_SVE_ACCESS, 0x80, 0x80, "SG"},
    {SPE_GCS_ACCESS, 0, 0, "GCS"},
    {SPE_GCS_ACCESS, 0x04, 0x04, "COMM"},
    {SPE_PLAIN_ACCESS, 0xfe, 0x00, "GP-REG"},
    {SPE_PLAIN_ACCESS, 0xfe, 0x10, "UNSPEC-REG"},
    {SPE_PLAIN_ACCESS, 0xfe, 0x14, "MTE-TAG"},
    {SPE_PLAIN_ACCESS, 0xfe, 0x20, "MEMCPY"},
    {SPE_PLAIN_ACCESS, 0xff, 0x25, "MEMSET"},
    {SPE_PLAIN_ACCESS, 0xfe, 0x30, "NV-SYSREG"},
    {SPE_BRANCH, SPE_BRANCH_CONDITIONAL, SPE_BRANCH_CONDITIONAL, "COND"},
    {SPE_BRANCH, SPE_BRANCH_INDIRECT, SPE_BRANCH_INDIRECT, "IND"},
    {SPE_BRANCH, 0x04, 0x04, "GCS"},
    {SPE_BRANCH, SPE_BRANCH_LINK_MASK, SPE_BRANCH_CALL, "CR-BL"},
    {SPE_BRANCH, SPE_BRANCH_LINK_MASK, SPE_BRANCH_RETURN, "CR-RET"},
    {SPE_BRANCH, SPE_BRANCH_LINK_MASK, SPE_BRANCH_PLAIN, "CR-NON-BL-RET"},
};

static void add_word(struct text *text, const char *word)
{
    text_add_char(text, ' ');
    text_add(text, word);
}

static void add_events(struct text *text, uint64_t events, bool is_neoverse_n1)
{
    text_add(text, "EV");
    for (size_t bit = 0; bit < COUNT_OF(event_names); bit++) {
        if (event_names[bit] && events >> bit & 1) {
            add_word(text, event_names[bit]);
            events ^= UINT64_C(1) << bit;
        }
    }
    if (is_neoverse_n1 && events & N1_LATE_PREFETCH) {
        add_word(text, "LATE-PREFETCH");
        events ^= N1_LATE_PREFETCH;
    }
    for (const char *before = " IMPDEF:"; events; events &= events - 1, before = ",")
        text_printf(text, "%s%d", before, __builtin_ctzll(events));
}

static void add_operation(struct text *text, enum spe_class class, uint8_t payload)
{
    enum spe_subclass subclass = spe_subclass_of(class, payload);
    unsigned length = payload >> 4 & 7; /* of a vector, as a power of two */

    if (subclass == SPE_UNKNOWN_SUBCLASS)
        text_printf(text, "OP-TYPE 0x%x (%d)", payload, class);
    else if (class == SPE_CLASS_LOAD_STORE)
        text_add(text, payload & SPE_IS_STORE ? "ST" : "LD");

    if (subclass == SPE_BRANCH)
        text_add(text, "B");
    else if (subclass == SPE_SCALAR_OR_ASE)
        text_add(text, "OTHER");
    else if (subclass == SPE_SVE_OPERATION)
        text_printf(text, "SVE-OTHER EVLEN %d", 32 << length);
    else if (subclass == SPE_SVE_ACCESS)
        text_printf(text, " SVE-SME-REG EVLEN %d", 32 << length);
    else if (subclass == SPE_SME_OPERATION)
        text_printf(text, "SME-OTHER ETS %d", 128 << (length << 1 | (payload >> 2 & 1U)));

    for (size_t i = 0; i < COUNT_OF(operation_words); i++)
        if (operation_words[i].subclass == subclass &&
            (payload & operation_words[i].mask) == operation_words[i].value)
            add_word(text, operation_words[i].word);
}

static void add_address(struct text *text, unsigned index, uint64_t payload)
{
    static const char *const names[SPE_KNOWN_ADDRESSES] = {"PC", "TGT", "VA", "PA", "PBT"};
    unsigned top = (unsigned)(payload >> 56);

    if (index >= SPE_KNOWN_ADDRESSES) {
        text_printf(text, "ADDR 0x%" PRIx64 " (%u)", payload, index);
        return;
    }
    text_add(text, names[index]);
    text_add(text, " 0x");
    text_add_hex(text, index == SPE_DATA_ADDRESS ? payload : payload & SPE_ADDRESS_MASK, 0);
    if (index == SPE_PHYSICAL_ADDRESS)
        text_printf(text, " ns=%u ch=%u pat=%x", top >> 7, top >> 6 & 1, top & 0xf);
    else if (index != SPE_DATA_ADDRESS)
        text_printf(text, " el%u ns=%u", top >> 5 & 3, top >> 7);
}

static void add_packet(struct text *text, struct spe_packet packet, bool is_neoverse_n1)
{
    static const char *const counter_names[SPE_KNOWN_COUNTERS] = {"TOT", "ISSUE", "XLAT"};

    switch (packet.type) {
    case SPE_PADDING:
        text_add(text, "PAD");
        break;
    case SPE_END:
        text_add(text, "END");
        break;
    case SPE_TIMESTAMP:
    case SPE_DATA_SOURCE:
        text_add(text, packet.type == SPE_TIMESTAMP ? "TS " : "DATA-SOURCE ");
        text_add_signed(text, (int64_t)packet.payload, 0);
        break;
    case SPE_EVENTS:
        add_events(text, packet.payload, is_neoverse_n1);
        break;
    case SPE_CONTEXT:
        text_printf(text, "CONTEXT 0x%" PRIx64 " el%d", packet.payload, packet.index + 1);
        break;
    case SPE_OPERATION:
        add_operation(text, packet.index, (uint8_t)packet.payload);
        break;
    case SPE_ADDRESS:
        add_address(text, packet.index, packet.payload);
        break;
    case SPE_COUNTER:
        text_add(text, "LAT ");
        text_add_unsigned(text, packet.payload, 0);
        add_word(text, packet.index < SPE_KNOWN_COUNTERS ? counter_names[packet.index] : "");
        break;
    default:
        text_add(text, "Bad packet!");
    }
}

int spe_dump_packets(struct text *text, const struct sink *sink, const uint8_t *bytes, size_t size,
                     bool is_neoverse_n1)
{
    struct cursor rest = cursor_over(bytes, size, false);

    text_printf(text, ". ... ARM SPE data: size %#zx bytes\n", size);
    while (cursor_left(&rest)) {
        size_t start = size - cursor_left(&rest);
        struct spe_packet packet = spe_packet_take(&rest, start, PACKET_BYTES_PER_LINE);

        packet_bytes_add(text, bytes, start, size - cursor_left(&rest));
        add_packet(text, packet, is_neoverse_n1);
        text_add_char(text, '\n');
        TRY(sink_flush_if_large(sink, text));
    }
    return 0;
}
