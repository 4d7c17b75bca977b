/* Shows the features that describe the machine's shape, for -I. */
#include "format/feature_printers.h"

#include <inttypes.h>

static void add_range(struct text *text, size_t start_of_list, uint64_t first, uint64_t last)
{
    text_printf(text, "%s%" PRIu64, text->size > start_of_list ? "," : "", first);
    if (last > first)
        text_printf(text, "-%" PRIu64, last);
}

void bitmap_describe(struct cursor bitmap, size_t word_size, struct text *text)
{
    size_t start_of_list = text->size;
    uint64_t run = 0;

    /* The word of zeros that an overrun yields ends the last run. */
    for (uint64_t position = 0; !bitmap.overrun;) {
        uint64_t word = cursor_unsigned(&bitmap, word_size);
        for (size_t bit = 0; bit < 8 * word_size; bit++, position++) {
            bool is_set = word >> bit & 1;
            if (!is_set && run)
                add_range(text, start_of_list, position - run, position - 1);
            run = is_set ? run + 1 : 0;
        }
    }
}

static struct cursor take_string_list(struct cursor *bytes)
{
    struct cursor list = *bytes;

    for (uint32_t left = cursor_u32(bytes); left && !bytes->overrun; left--)
        feature_string(bytes);
    return list;
}

static void show_siblings(struct text *text, const char *layout, struct cursor list)
{
    struct shown_feature siblings = {.bytes = &list, .text = text};

    feature_each(i, &siblings, cursor_u32(&list))
        show_fields(&siblings, layout);
}

/* The section has grown twice: by the ids of each CPU, and by dies. A pipe may pad it. */
void show_cpu_topology(const struct shown_feature *feature)
{
    struct cursor counts = header_feature(feature->header, FEATURE_NRCPUS);
    uint32_t cpus = cursor_u32(&counts);
    struct cursor sockets = take_string_list(feature->bytes);
    struct cursor threads = take_string_list(feature->bytes);
    struct cursor rest = *feature->bytes;
    struct cursor ids = cursor_split(&rest, (uint64_t)cpus * 2 * sizeof(uint32_t));
    struct cursor dies = take_string_list(&rest);
    bool has_dies = !rest.overrun && cursor_left(&rest) >= cpus * sizeof(uint32_t);

    show_siblings(feature->text, "# sibling sockets : %S\n", sockets);
    if (has_dies)
        show_siblings(feature->text, "# sibling dies    : %S\n", dies);
    show_siblings(feature->text, "# sibling threads : %S\n", threads);
    if (ids.overrun)
        text_add(feature->text, "# Core ID and Socket ID information is not available\n");
    for (uint32_t cpu = 0; cpu < cpus && !ids.overrun; cpu++) {
        text_printf(feature->text, "# CPU %u: Core ID %d, ", cpu, (int32_t)cursor_u32(&ids));
        if (has_dies)
            text_printf(feature->text, "Die ID %d, ", (int32_t)cursor_u32(&rest));
        text_printf(feature->text, "Socket ID %d\n", (int32_t)cursor_u32(&ids));
    }
}

void show_numa_topology(const struct shown_feature *feature)
{
    feature_each(i, feature, cursor_u32(feature->bytes)) {
        uint32_t node = cursor_u32(feature->bytes);

        text_printf(feature->text, "# node%u", node);
        show_fields(feature, " meminfo  : total = %8u kB, free = %8u kB\n");
        text_printf(feature->text, "# node%u", node);
        show_fields(feature, " cpu list : %S\n");
    }
}

void show_caches(const struct shown_feature *feature)
{
    enum {
        TYPE_AND_SIZE_WIDTH = 23
    };

    cursor_u32(feature->bytes); /* the version */
    text_add(feature->text, "# CPU cache info:\n");
    feature_each(i, feature, cursor_u32(feature->bytes)) {
        show_fields(feature, "#  L%4u %4_%4_%4_"); /* line size, sets and ways are skipped */

        const char *type = feature_string(feature->bytes);
        const char *size = feature_string(feature->bytes);
        size_t length = MIN(strlen(type) + strlen(size), TYPE_AND_SIZE_WIDTH);
        text_add_name(feature->text, type);
        text_add_repeated(feature->text, ' ', TYPE_AND_SIZE_WIDTH - length + 1);
        text_add_name(feature->text, size);
        show_fields(feature, " [%S]\n");
    }
}

static void show_memory_node(const struct shown_feature *feature, uint64_t block_size)
{
    uint64_t node = cursor_u64(feature->bytes);
    cursor_u64(feature->bytes); /* the number of blocks again */
    uint64_t blocks = cursor_u64(feature->bytes);
    struct cursor bitmap = cursor_split(feature->bytes, align_up(blocks, 64) / 8);
    const char *unit = "BKMG";
    uint64_t size = 0;

    for (struct cursor words = bitmap; cursor_left(&words);)
        size += block_size * (unsigned)__builtin_popcountll(cursor_u64(&words));
    for (; size >= 1024 && unit[1]; unit++)
        size /= 1024;
    text_printf(feature->text, "#  %3" PRIu64 " [%" PRIu64 "%c]: ", node, size, *unit);
    bitmap_describe(bitmap, sizeof(uint64_t), feature->text);
    text_add_char(feature->text, '\n');
}

void show_memory_topology(const struct shown_feature *feature)
{
    cursor_u64(feature->bytes); /* the version */
    uint64_t block_size = cursor_u64(feature->bytes);
    uint64_t nodes = cursor_u64(feature->bytes);

    text_printf(feature->text, "# memory nodes (nr %" PRIu64 ", block size 0x%" PRIx64 "):\n",
                nodes, block_size);
    feature_each(i, feature, nodes)
        show_memory_node(feature, block_size);
}

void show_hybrid_topology(const struct shown_feature *feature)
{
    text_add(feature->text, "# hybrid cpu system:\n");
    feature_each(i, feature, cursor_u32(feature->bytes))
        show_fields(feature, "# %S cpu list : %S\n");
}
