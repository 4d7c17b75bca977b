#include "symbols/symbol_table.h"

#include "base/sorted.h"

#include <sys/mman.h>

enum {
    DIGIT_BITS = 11,
    DIGIT_MASK = (1 << DIGIT_BITS) - 1
};

void symbol_builder_release(struct symbol_builder *builder)
{
    vec_release(&builder->entries);
    text_release(&builder->names);
}

int symbol_builder_add(struct symbol_builder *builder, struct symbol_entry entry, const char *name,
                       size_t name_length)
{
    if (builder->names.size > UINT32_MAX)
        return failure(ENOMEM, "a binary has more than 4 GiB of symbol names");

    entry.name = (uint32_t)builder->names.size;
    text_add_bytes(&builder->names, name, name_length);
    text_add_char(&builder->names, '\0');
    return vec_push(&builder->entries, entry);
}

int symbol_builder_add_range(struct symbol_builder *builder, uint64_t start, uint64_t size,
                             size_t number)
{
    return vec_push(&builder->entries,
                    (struct symbol_entry){start, symbol_entry_size(size), (uint32_t)number});
}

static void sort_by_digit(const struct symbol_entry *from, struct symbol_entry *to, size_t count,
                          unsigned shift)
{
    size_t next[DIGIT_MASK + 1] = {0};

    for (size_t i = 0; i < count; i++)
        next[from[i].start >> shift & DIGIT_MASK]++;
    for (size_t digit = 0, total = 0; digit <= DIGIT_MASK; digit++) {
        total += next[digit];
        next[digit] = total - next[digit];
    }
    for (size_t i = 0; i < count; i++)
        to[next[from[i].start >> shift & DIGIT_MASK]++] = from[i];
}

/* A radix sort over only the bits in which addresses differ: two or three passes. */
int symbol_builder_sort(struct symbol_builder *builder)
{
    struct symbol_entry *entries = builder->entries.items;
    size_t count = builder->entries.count;
    uint64_t differing = 0;
    bool is_sorted = true;

    for (size_t i = 1; i < count; i++) {
        differing |= entries[i].start ^ entries[0].start;
        is_sorted &= entries[i - 1].start <= entries[i].start;
    }
    if (is_sorted)
        return 0;

    struct symbol_entry *spare = TRY_MEMORY(mem_resize(NULL, count, sizeof(*spare)));
    while (differing) {
        unsigned shift = (unsigned)__builtin_ctzll(differing);
        struct symbol_entry *sorted = spare;

        sort_by_digit(entries, sorted, count, shift);
        spare = entries;
        entries = sorted;
        differing &= ~((uint64_t)DIGIT_MASK << shift);
    }
    free(spare);
    builder->entries.items = entries;
    builder->entries.capacity = count;
    return 0;
}

/* The nearest entry up to `entry` that covers `address`, which is not below its start. */
static const struct symbol_entry *covering(const struct symbol_entry *first,
                                           const struct symbol_entry *entry, uint64_t address)
{
    while (address - entry->start >= entry->size) {
        if (!entry->outer || entry->outer > (size_t)(entry - first))
            return NULL;
        entry -= entry->outer;
    }
    return entry;
}

int symbol_builder_finish(struct symbol_builder *builder, struct symbol_table *table)
{
    text_add_char(&builder->names, '\0');
    TRY(text_status(&builder->names) ?: symbol_builder_sort(builder));

    struct symbol_entry *entries = builder->entries.items;
    for (size_t i = 1; i < builder->entries.count; i++) {
        const struct symbol_entry *outer = covering(entries, &entries[i - 1], entries[i].start);
        entries[i].outer = outer ? (uint32_t)(&entries[i] - outer) : 0;
    }
    *table = (struct symbol_table){
        .entries = entries,
        .count = builder->entries.count,
        .names = builder->names.bytes,
        .names_size = builder->names.size,
    };
    *builder = (struct symbol_builder){0};
    return 0;
}

void symbol_table_release(struct symbol_table *table)
{
    if (table->mapping) {
        munmap(table->mapping, table->mapping_size);
    } else {
        free(table->entries);
        free(table->names);
    }
    *table = (struct symbol_table){0};
}

const struct symbol_entry *symbol_table_find(const struct symbol_table *table, uint64_t address)
{
    size_t end = BISECT(i, 0, table->count, table->entries[i].start <= address);

    return end ? covering(table->entries, &table->entries[end - 1], address) : NULL;
}

const struct symbol_entry *symbol_table_find_next(const struct symbol_table *table,
                                                  const struct symbol_entry *entry,
                                                  uint64_t address)
{
    return entry > table->entries ? covering(table->entries, entry - 1, address) : NULL;
}

const struct symbol_entry *symbol_table_find_latest(const struct symbol_table *table,
                                                    uint64_t address)
{
    const struct symbol_entry *latest = symbol_table_find(table, address);

    for (const struct symbol_entry *entry = latest; entry;
         entry = symbol_table_find_next(table, entry, address)) {
        if (entry->name > latest->name)
            latest = entry;
    }
    return latest;
}

const struct symbol_entry *symbol_table_find_name(const struct symbol_table *table,
                                                  const char *name)
{
    for (size_t i = 0; i < table->count; i++) {
        if (strcmp(symbol_table_name(table, &table->entries[i]), name) == 0)
            return &table->entries[i];
    }
    return NULL;
}

int symbol_compare_aliases(const struct symbol_entry *a, const char *a_name,
                           const struct symbol_entry *b, const char *b_name)
{
    if (a->binding != b->binding)
        return COMPARE(a->binding, b->binding);

    size_t a_underscores = strspn(a_name, "_");
    size_t b_underscores = strspn(b_name, "_");
    if (a_underscores != b_underscores)
        return COMPARE(b_underscores, a_underscores);
    return COMPARE(strlen(a_name), strlen(b_name));
}
