#include "machine/variables.h"

enum {
    MOST_BSS_MAPPINGS = 4,
    WIDEST_SEGMENT_GAPS = 16 << 20, /* by which a file's addresses can outrun its offsets */
};

/* .bss goes on in anonymous memory after the file's last mapping. */
static const struct mapping *find_file_mapping(const struct address_space *space, uint64_t address)
{
    const struct mapping *mapping = address_space_find(space, address);

    for (int i = 0; mapping && binary_spec(mapping->binary)->kind != BINARY_FILE; i++)
        mapping = i < MOST_BSS_MAPPINGS ? address_space_find(space, mapping->start - 1) : NULL;
    return mapping;
}

int address_space_find_linked(const struct address_space *space, uint64_t address,
                              struct binary **binary, uint64_t *link_address)
{
    const struct mapping *data = find_file_mapping(space, address);
    const struct mapping *first = NULL;

    *binary = NULL;
    if (!data)
        return 0;

    /* Only the mapping of the code comes with the proof of which file it was. */
    struct binary *proved = data->binary;
    uint64_t from = data->start - MIN(data->start, data->offset + WIDEST_SEGMENT_GAPS);
    for (const struct mapping *each; from < data->end; from = each->end) {
        each = address_space_find_above(space, from);
        if (strcmp(binary_spec(each->binary)->path, binary_spec(proved)->path) != 0)
            continue;
        first = first || each->offset ? first : each;
        proved = each->binary == data->binary ? proved : each->binary;
    }
    if (!first)
        return 0;
    TRY(binary_link_address(proved, 0, link_address));
    *link_address += address - first->start;

    /* A file that is only mapped to be read does not lie as its segments say. */
    int is_loaded = binary_loads_at(proved, address - data->start + data->offset, *link_address);
    *binary = is_loaded > 0 ? proved : NULL;
    return MIN(is_loaded, 0);
}

/* The kernel's mapping may end with its code, which its data follows. */
static struct binary *find_kernel(const struct address_space *space, uint64_t address)
{
    const struct mapping *mapping = address_space_find_below(space, address);

    return mapping && binary_spec(mapping->binary)->kind == BINARY_KERNEL ? mapping->binary : NULL;
}

int thread_find_linked(const struct thread_state *thread, uint64_t address, struct binary **binary,
                       uint64_t *link_address)
{
    TRY(address_space_find_linked(thread->user_space, address, binary, link_address));
    if (!*binary) {
        *binary = find_kernel(thread->kernel_space, address);
        *link_address = address;
    }
    return 0;
}
