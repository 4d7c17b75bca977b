#include "format/data_source.h"

#include "base/bits.h"

#include <inttypes.h>
#include <linux/perf_event.h>

enum {
    NOT_AVAILABLE = 1 << 0,
    HIT = 1 << 1,
    MISS = 1 << 2,
    FIRST_NAMED_LEVEL = 9, /* in perf 6.1 */
};

/* Adds the name of each bit that is set. `start` is where the list began. */
static void add_choices(struct text *text, size_t start, unsigned bits, const char *const *names)
{
    for (; bits; bits >>= 1, names++) {
        if (bits & 1) {
            text_add(text, text->size > start ? " or " : "");
            /* NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): callers mask bits to the names */
            text_add(text, *names);
        }
    }
}

static void add_outcome(struct text *text, size_t start, unsigned bits)
{
    text_add(text, text->size == start ? "N/A" : "");
    text_add(text, bits & HIT ? " hit" : "");
    text_add(text, bits & MISS ? " miss" : "");
}

static const char *operation_name(unsigned bits)
{
    if (bits & NOT_AVAILABLE)
        return "N/A";
    return bits & PERF_MEM_OP_LOAD     ? "LOAD"
           : bits & PERF_MEM_OP_STORE  ? "STORE"
           : bits & PERF_MEM_OP_PFETCH ? "PFETCH"
           : bits & PERF_MEM_OP_EXEC   ? "EXEC"
                                       : "No";
}

/* clang-format off */
static const char *const level_names[] = {
    "N/A", "", "", "L1", "LFB/MAB", "L2", "L3", "Local RAM", "Remote RAM (1 hop)",
    "Remote RAM (2 hops)", "Remote Cache (1 hop)", "Remote Cache (2 hops)", "I/O", "Uncached"};
static const char *const numbered_levels[16] = {
    NULL, "L1", "L2", "L3", "L4", "L2 MHB", "Memory-side Cache", "L0", "Uncached", "CXL", "I/O",
    "Any cache", "LFB/MAB", "RAM", "PMEM", "N/A"};
/* clang-format on */

static void add_distance(struct text *text, uint64_t source)
{
    static const char *const distances[8] = {
        [1] = "core, same node ", "node, same socket ", "socket, same board ", "board "};

    text_add(text, bit_field(source, PERF_MEM_REMOTE_SHIFT, 1) ? "Remote " : "");
    text_add(text, distances[bit_field(source, PERF_MEM_HOPS_SHIFT, 3)] ?: "");
}

static void add_level(struct text *text, uint64_t source)
{
    unsigned bits = bit_field(source, PERF_MEM_LVL_SHIFT, COUNT_OF(level_names));
    unsigned number = bit_field(source, PERF_MEM_LVLNUM_SHIFT, 4);
    size_t start = text->size;

    add_distance(text, source);

    size_t list = text->size;
    if (!bit_field(source, PERF_MEM_HOPS_SHIFT, 3))
        add_choices(text, list, bits & ~(HIT | MISS), level_names);
    if (number >= FIRST_NAMED_LEVEL)
        add_choices(text, list, 1, &numbered_levels[number]);
    else if (number)
        text_printf(text, "%sL%u", text->size > list ? " or " : "", number);
    add_outcome(text, start, bits);
}

static void add_one_level(struct text *text, uint64_t source)
{
    unsigned bits = bit_field(source, PERF_MEM_LVL_SHIFT, COUNT_OF(level_names));
    unsigned levels = bits & ~(NOT_AVAILABLE | HIT | MISS);
    unsigned number = bit_field(source, PERF_MEM_LVLNUM_SHIFT, 4);

    if (number && number != PERF_MEM_LVLNUM_NA) {
        add_distance(text, source);
        text_add(text, numbered_levels[number]);
    } else if (levels) {
        add_choices(text, text->size, levels, level_names);
    } else {
        text_add(text, "N/A");
        return;
    }
    text_add(text, bits & HIT ? " hit" : bits & MISS ? " miss" : " ");
}

static void add_snoop(struct text *text, uint64_t source)
{
    static const char *const names[] = {"N/A", "None", "Hit", "Miss", "HitM"};
    static const char *const more_names[] = {"Fwd", "Peer"};
    size_t start = text->size;

    add_choices(text, start, bit_field(source, PERF_MEM_SNOOP_SHIFT, COUNT_OF(names)), names);
    add_choices(text, start, bit_field(source, PERF_MEM_SNOOPX_SHIFT, COUNT_OF(more_names)),
                more_names);
    add_outcome(text, start, 0);
}

static void add_tlb(struct text *text, uint64_t source)
{
    static const char *const names[] = {"N/A", "", "", "L1", "L2", "Walker", "Fault"};
    unsigned bits = bit_field(source, PERF_MEM_TLB_SHIFT, COUNT_OF(names));
    size_t start = text->size;

    add_choices(text, start, bits & ~(HIT | MISS), names);
    add_outcome(text, start, bits);
}

void data_source_add_part(struct text *text, uint64_t source, enum data_source_part part)
{
    unsigned lock = bit_field(source, PERF_MEM_LOCK_SHIFT, 2);
    unsigned block = bit_field(source, PERF_MEM_BLK_SHIFT, 3);

    switch (part) {
    case DATA_SOURCE_OPERATION:
        text_add(text, operation_name(bit_field(source, PERF_MEM_OP_SHIFT, 5)));
        break;
    case DATA_SOURCE_LEVEL:
        add_level(text, source);
        break;
    case DATA_SOURCE_ONE_LEVEL:
        add_one_level(text, source);
        break;
    case DATA_SOURCE_SNOOP:
        add_snoop(text, source);
        break;
    case DATA_SOURCE_TLB:
        add_tlb(text, source);
        break;
    case DATA_SOURCE_LOCK:
        text_add(text, lock & NOT_AVAILABLE ? "N/A" : lock ? "Yes" : "No");
        break;
    case DATA_SOURCE_BLOCK:
        if (!block || block & NOT_AVAILABLE)
            text_add(text, " N/A");
        else
            text_printf(text, "%s%s", block & PERF_MEM_BLK_DATA ? " Data" : "",
                        block & PERF_MEM_BLK_ADDR ? " Addr" : "");
        break;
    }
}

unsigned data_source_rank(uint64_t source, enum data_source_part part)
{
    static const struct {
        uint8_t shift, bits;
    } fields[] = {
        [DATA_SOURCE_OPERATION] = {PERF_MEM_OP_SHIFT, 5},
        [DATA_SOURCE_LEVEL] = {PERF_MEM_LVL_SHIFT, 14},
        [DATA_SOURCE_SNOOP] = {PERF_MEM_SNOOP_SHIFT, 5},
        [DATA_SOURCE_TLB] = {PERF_MEM_TLB_SHIFT, 7},
        [DATA_SOURCE_LOCK] = {PERF_MEM_LOCK_SHIFT, 2},
        [DATA_SOURCE_BLOCK] = {PERF_MEM_BLK_SHIFT, 3},
        [DATA_SOURCE_ONE_LEVEL] = {PERF_MEM_LVL_SHIFT, 14},
    };

    return bit_field(source, fields[part].shift, fields[part].bits);
}

void page_size_add(struct text *text, uint64_t size)
{
    const char *unit = "BKMG";

    for (; size >= 2048 && unit[1]; unit++)
        size /= 1024;
    if (size)
        text_printf(text, "%" PRIu64 "%c", size, *unit);
    else
        text_add(text, "N/A");
}
