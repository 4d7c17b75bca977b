#include "symbols/symbol_text.h"

#include "base/hash.h"
#include "symbols/file_copy.h"

#include <inttypes.h>

enum {
    KERNEL_PAGE_SIZE = 4096
};

FILE *symbol_text_open(const char *path)
{
    int fd = open_regular_file(path);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "r");

    if (fd >= 0 && !file)
        close(fd);
    return file;
}

static bool is_blank(char character)
{
    return character == ' ' || character == '\t';
}

static int hex_digit(char character)
{
    static const int8_t successors[256] = {
        ['0'] = 1, 2,  3,  4,  5,  6,          7,  8,  9,  10, ['A'] = 11,
        12,        13, 14, 15, 16, ['a'] = 11, 12, 13, 14, 15, 16,
    };

    return successors[(uint8_t)character] - 1;
}

/* Takes a number and the blanks around it. Quicker than strtoull, which counts here. */
static bool take_hex(const char **line, uint64_t *value)
{
    const char *next = *line;

    while (is_blank(*next))
        next++;
    if (next[0] == '0' && (next[1] == 'x' || next[1] == 'X'))
        next += 2;

    const char *first = next;
    uint64_t number = 0;
    for (int digit; (digit = hex_digit(*next)) >= 0 && number >> 60 == 0; next++)
        number = number << 4 | (unsigned)digit;
    if (next == first || !is_blank(*next))
        return false;

    while (is_blank(*next))
        next++;
    *line = next;
    *value = number;
    return true;
}

bool kallsyms_next(FILE *file, struct kallsyms_line *line)
{
    while (getline(&line->text, &line->capacity, file) > 0) {
        /* ADDRESS TYPE NAME, and for a module a tab and [MODULE]. */
        const char *next = line->text;
        if (!take_hex(&next, &line->address) || !next[0] || next[1] != ' ')
            continue;

        line->type = next[0];
        line->name = next + 2;
        char *end = (char *)line->name + strcspn(line->name, "\t\r\n");
        line->module = *end == '\t' ? end + 1 : NULL;
        if (line->module)
            end[strcspn(end, "\r\n")] = '\0';
        *end = '\0';
        return true;
    }
    return false;
}

bool loaded_module_next(FILE *file, struct loaded_module *module)
{
    /* NAME SIZE USES USERS STATE ADDRESS, and perhaps taints. */
    return file && fscanf(file, "%63s %" SCNu64 " %*s %*s %*s %" SCNx64 "%*[^\n]", module->name,
                          &module->size, &module->address) == 3;
}

bool module_has_name(const char *short_name, const char *name, size_t length)
{
    if (*short_name++ != '[')
        return false;
    for (; length; length--, name++, short_name++) {
        if ((*name == '-' ? '_' : *name) != (*short_name == '-' ? '_' : *short_name))
            return false;
    }
    return strcmp(short_name, "]") == 0;
}

/* Only the last of several names for an address gets a size, so it is the one shown, as in perf. */
static void settle_kernel_sizes(struct symbol_builder *builder)
{
    vec_each(entry, &builder->entries) {
        bool is_last = entry == vec_last(&builder->entries);
        uint64_t size = is_last ? UINT64_MAX : entry[1].start - entry->start;

        /* Until now the size has held the number of the module. */
        if (is_last || entry[1].size != entry->size)
            size = MIN(size,
                       align_up(entry->start, KERNEL_PAGE_SIZE) + KERNEL_PAGE_SIZE - entry->start);
        entry->size = symbol_entry_size(size);
    }
}

static enum symbol_binding binding_of_type(char type)
{
    return type == 'W' ? BINDING_WEAK : type < 'a' ? BINDING_GLOBAL : BINDING_LOCAL;
}

static int read_kernel_lines(FILE *file, enum kallsyms_part part, const char *only_module,
                             struct symbol_builder *builder)
{
    AUTO_FREE struct kallsyms_line line = {0};

    while (kallsyms_next(file, &line)) {
        struct symbol_entry entry = {line.address, .binding = binding_of_type(line.type)};
        const char *module = line.module;

        if (!line.address && (line.type == 'T' || line.type == 't'))
            return failure(EPERM, "the kernel hides the addresses of its symbols");
        if (module && part == KALLSYMS_KERNEL)
            return 0; /* the kernel's own come first */
        if (!strchr("TtWwDdBb", line.type) || !line.name[0] || line.name[0] == '$')
            continue;

        if (part == KALLSYMS_MODULES) {
            /* Generated code comes and goes, and a recording names it by itself. */
            if (!module || starts_with(module, "[bpf]") || starts_with(module, "[__builtin__"))
                continue;
            if (only_module && !starts_with(module, only_module))
                continue;
            entry.size = (uint32_t)hash_bytes(module, strcspn(module, "]"));
        }
        TRY(symbol_builder_add(builder, entry, line.name, strlen(line.name)));
    }
    return feof(file) ? 0 : failure_errno("cannot read the kernel's symbols");
}

int kallsyms_parse(FILE *file, enum kallsyms_part part, const char *only_module,
                   struct symbol_table *table)
{
    AUTO_SYMBOL_BUILDER struct symbol_builder builder = {0};

    TRY(read_kernel_lines(file, part, only_module, &builder));
    TRY(symbol_builder_sort(&builder));
    settle_kernel_sizes(&builder);
    return symbol_builder_finish(&builder, table);
}

/* Drops the entries that a later one with the same start hides, so that reuse slows no lookup. */
static void drop_replaced(struct symbol_builder *builder)
{
    struct symbol_entry *entries = builder->entries.items;
    size_t kept = 0;

    vec_each(entry, &builder->entries) {
        while (kept && entries[kept - 1].start == entry->start &&
               entries[kept - 1].size <= entry->size)
            kept--;
        entries[kept++] = *entry;
    }
    builder->entries.count = kept;
}

/* A JVM lists the buffers of its compilers. What runs at such an address came after they went. */
static bool is_compiler_buffer(const char *name)
{
    return starts_with(name, "Compile::scratch_buffer\n") ||
           starts_with(name, "Compile::Fill_buffer\n") ||
           starts_with(name, "C1 temporary CodeBuffer\n");
}

bool jit_map_line_parse(const char *text, struct jit_map_line *line)
{
    uint64_t size;

    line->name = starts_with(text, "\xef\xbb\xbf") ? text + 3 : text;
    if (!take_hex(&line->name, &line->start) || !take_hex(&line->name, &size))
        return false;
    /* As in perf, an entry without a size names its one address. */
    line->size = symbol_entry_size(MAX(size, 1));
    line->name_length = strcspn(line->name, "\r\n");
    return line->name_length && !is_compiler_buffer(line->name);
}

int jit_map_parse(const char *map, size_t size, struct symbol_table *table)
{
    AUTO_SYMBOL_BUILDER struct symbol_builder builder = {0};
    struct jit_map_line line;

    for (const char *next = map; next;) {
        if (jit_map_line_parse(next, &line))
            TRY(symbol_builder_add(&builder, (struct symbol_entry){line.start, line.size},
                                   line.name, line.name_length));
        const char *end = memchr(next, '\n', size - (size_t)(next - map));
        next = end ? end + 1 : NULL;
    }
    TRY(symbol_builder_sort(&builder));
    drop_replaced(&builder);
    return symbol_builder_finish(&builder, table);
}
