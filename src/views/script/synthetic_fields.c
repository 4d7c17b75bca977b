/* What a trace tells besides branches: ptwrite payloads, power events and sync points. */
#include "base/bits.h"
#include "format/synthetic.h"
#include "views/script/fields.h"

#include <ctype.h>
#include <inttypes.h>

enum {
    SYNTHETIC_WIDTH = 34
};

/* A payload that spells something is shown as text too. */
static void add_ptwrite(struct text *output, uint32_t word, uint64_t payload)
{
    char letters[sizeof(payload) + 1] = {0};
    size_t length = 0;
    uint64_t rest = payload;

    for (; isascii((uint8_t)rest) && isprint((uint8_t)rest); rest >>= 8)
        letters[length++] = (char)rest;
    text_printf(output, " IP: %u payload: %#" PRIx64 " %s ", word & 1, payload,
                rest ? "" : letters);
}

static void add_ratio(struct text *output, uint32_t word, uint32_t khz)
{
    unsigned ratio = bit_field(word, 0, 8);
    unsigned base = bit_field(word, 16, 8);

    text_printf(output, " cbr: %2u freq: %4u MHz ", ratio, (khz + 500) / 1000);
    if (base)
        text_printf(output, "(%3u%%) ", (5 + 1000 * ratio / base) / 10);
}

static void add_event(struct text *output, struct cursor raw)
{
    static const char *const types[32] = {NULL,       "INTR", "IRET",    "SMI",    "RSM",
                                          "SIPI",     "INIT", "VMENTRY", "VMEXIT", "VMEXIT_INTR",
                                          "SHUTDOWN", NULL,   "UINTR",   "UIRET"};
    static const char *const data_types[64] = {"PFA", "VMXQ", "VMXR"};
    uint32_t word = cursor_u32(&raw);

    if (types[bit_field(word, 0, 5)])
        text_printf(output, " cfe: %s", types[bit_field(word, 0, 5)]);
    else
        text_printf(output, " cfe: %u", bit_field(word, 0, 5));
    text_printf(output, " IP: %u vector: %u", bit_field(word, 7, 1), bit_field(word, 8, 8));
    for (unsigned left = bit_field(word, 16, 16); left && cursor_left(&raw); left--) {
        unsigned type = bit_field(cursor_u64(&raw), 0, 6);
        if (data_types[type])
            text_printf(output, " %s: %#" PRIx64, data_types[type], cursor_u64(&raw));
        else
            text_printf(output, " EVD_%u: %#" PRIx64, type, cursor_u64(&raw));
    }
}

int print_synthetic(const struct line *line)
{
    const struct sample *sample = &line->delivery->sample;
    struct cursor raw = cursor_over(sample->raw, sample->raw_size, false);
    struct text *output = line->output;
    size_t start = output->size;
    uint32_t word = cursor_u32(&raw);
    uint64_t payload = cursor_u64(&raw);

    switch (sample->event->attr.config) {
    case SYNTHETIC_PTWRITE:
        add_ptwrite(output, word, payload);
        break;
    case SYNTHETIC_MWAIT:
        text_printf(output, " hints: %#x extensions: %#x ", bit_field(payload, 0, 8),
                    bit_field(payload, 32, 2));
        break;
    case SYNTHETIC_PWRE:
        text_printf(output, " hw: %u cstate: %u sub-cstate: %u ", bit_field(payload, 7, 1),
                    bit_field(payload, 12, 4), bit_field(payload, 8, 4));
        break;
    case SYNTHETIC_EXSTOP:
        text_printf(output, " IP: %u ", word & 1);
        break;
    case SYNTHETIC_PWRX:
        text_printf(output, " deepest cstate: %u last cstate: %u wake reason: %#x ",
                    bit_field(payload, 0, 4), bit_field(payload, 4, 4), bit_field(payload, 8, 4));
        break;
    case SYNTHETIC_CBR:
        add_ratio(output, word, (uint32_t)payload);
        break;
    case SYNTHETIC_PSB:
        text_printf(output, " psb offs: %#" PRIx64, payload);
        break;
    case SYNTHETIC_EVENT:
        add_event(output, cursor_over(sample->raw, sample->raw_size, false));
        break;
    case SYNTHETIC_INTERRUPT_FLAG:
        text_printf(output, " IFLAG: %u->%u %s branch", !(word & 1), word & 1,
                    word & 2 ? "via" : "non");
        break;
    default:
        return 0;
    }
    pad_to(output, start + SYNTHETIC_WIDTH);
    return 0;
}
