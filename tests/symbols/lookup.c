/*
 * Answers for each offset on standard input, so that tests can hold src/symbols against other
 * tools.
 *
 *     lookup symbols|sources file|vdso|jit|kernel|module PATH [mangled] [parameters] [id=HEX]
 * [anchor=HEX] [symfs=DIR] [symbol-dir=DIR]
 */
#include "symbols/binary.h"

#include <inttypes.h>
#include <stdio.h>

static void print_note(__attribute__((unused)) void *context, const char *message)
{
    fprintf(stderr, "%s\n", message);
}

static int print_symbol(struct binary *binary, uint64_t offset)
{
    const struct symbol *symbol;

    TRY(binary_find_symbol(binary, offset, &symbol));
    if (symbol)
        printf("%s+0x%" PRIx64, symbol->name, offset - symbol->start);
    return 0;
}

static int print_source(struct binary *binary, uint64_t offset)
{
    const struct source_stack *source;

    TRY(binary_find_source(binary, offset, &source));
    for (const struct source_frame *frame = source->frames; frame < source->frames + source->count;
         frame++)
        printf("%s\t%s:%" PRIu32 "\t", frame->function ? frame->function : "??",
               frame->file ? frame->file : "??", frame->line);
    return 0;
}

static void apply_word(const char *word, struct binary_spec *spec, struct symbol_options *options)
{
    options->keep_mangled |= strcmp(word, "mangled") == 0;
    options->show_parameters |= strcmp(word, "parameters") == 0;
    if (starts_with(word, "symfs="))
        options->symfs = word + strlen("symfs=");
    if (starts_with(word, "symbol-dir="))
        options->symbol_dir = word + strlen("symbol-dir=");
    if (starts_with(word, "release="))
        options->recorded_kernel_release = word + strlen("release=");
    if (starts_with(word, "anchor="))
        spec->anchor_address = strtoull(word + strlen("anchor="), NULL, 16);
    if (starts_with(word, "id=")) {
        struct build_id *id = &spec->build_id;
        for (word += strlen("id="); word[0] && id->size < sizeof(id->bytes); word += 2)
            id->bytes[id->size++] = strtoul((char[]){word[0], word[1], '\0'}, NULL, 16);
    }
}

static int look_up(int count, char **words)
{
    static const char *const kinds[] = {[BINARY_FILE] = "file",
                                        [BINARY_VDSO] = "vdso",
                                        [BINARY_JIT] = "jit",
                                        [BINARY_KERNEL] = "kernel",
                                        [BINARY_MODULE] = "module"};
    struct notifier notifier = {.note = print_note};
    struct symbol_options options = {.notifier = &notifier};
    struct binary_spec spec = {.path = words[3], .short_name = words[3], .anchor_symbol = "_text"};
    AUTO(binary) struct binary *binary = NULL;

    for (size_t kind = BINARY_FILE; kind < COUNT_OF(kinds); kind++) {
        if (kinds[kind] && strcmp(words[2], kinds[kind]) == 0)
            spec.kind = kind;
    }
    for (int i = 4; i < count; i++)
        apply_word(words[i], &spec, &options);
    TRY(binary_new(&spec, &options, &binary));

    for (uint64_t offset; scanf("%" SCNx64, &offset) == 1; putchar('\n'))
        TRY(strcmp(words[1], "sources") == 0 ? print_source(binary, offset)
                                             : print_symbol(binary, offset));
    return 0;
}

int main(int count, char **words)
{
    return count < 4 || look_up(count, words) < 0;
}
