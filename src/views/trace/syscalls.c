#include "views/trace/syscalls.h"

#include "format/architecture.h"
#include "views/trace/arguments.h"

#include <fnmatch.h>

/* Each list ends with an empty row. */
static const struct constant *const numbers[ABI_COUNT] = {
    [ABI_X86_64] =
        (const struct constant[]){
#include "syscalls/x86_64.inc"
            {0}},
    [ABI_I386] =
        (const struct constant[]){
#include "syscalls/i386.inc"
            {0}},
    [ABI_ARM64] =
        (const struct constant[]){
#include "syscalls/arm64.inc"
            {0}},
};

enum abi abi_of_machine(const char *machine)
{
    switch (elf_machine_named(machine)) {
    case EM_X86_64:
        return ABI_X86_64;
    case EM_AARCH64:
        return ABI_ARM64;
    case EM_386:
        return ABI_I386;
    default:
        return ABI_UNKNOWN;
    }
}

static void set_effect(struct syscall *call, const char *word)
{
    static const char *const words[] = {"",         "maps",   "masks",       "ends",  "resumes",
                                        "forks",    "execs",  "opens",       "makes", "duplicates",
                                        "controls", "closes", "closes_range"};

    call->made = word;
    call->effect = EFFECT_MAKES;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strcmp(word, words[i]) == 0)
            call->effect = (enum syscall_effect)i;
}

static int parse_arguments(struct arena *arena, const char *text, enum abi abi,
                           struct syscall *call)
{
    char *rest = TRY_MEMORY(arena_strdup(arena, text));
    uint8_t index = 0;

    call->argument_count = 0;
    for (char *word; (word = strtok_r(rest, " ", &rest));) {
        if (*word == '=') {
            set_effect(call, word + 1);
            continue;
        }
        struct argument *argument = &call->arguments[call->argument_count++];
        const char *name = strsep(&word, ":");
        char *label = TRY_MEMORY(arena_alloc(arena, strlen(name) + sizeof(": ")));

        stpcpy(stpcpy(label, name + (*name == '*')), ": ");
        *argument = (struct argument){label, .index = index};
        argument_set_type(argument, *name == '*' ? "address" : word ?: name);
        index += argument->type->size == 8 && abi == ABI_I386 ? 2 : 1;
    }
    return 0;
}

/* The arguments in the first row that has the call, or NULL. */
static const char *find_signature(const char *name, enum abi abi)
{
    size_t length = strlen(name);

    for (const char *const *row = syscall_signatures; *row; row++) {
        for (const char *next = *row;; next++) {
            next += abi == ABI_I386 && starts_with(next, "32/") ? strlen("32/") : 0;
            const char *end = next + strcspn(next, "| ");
            if (end == next + length && memcmp(next, name, length) == 0)
                return strchrnul(end, ' ');
            if (*(next = end) != '|')
                break;
        }
    }
    return NULL;
}

int syscall_table_init(struct syscall_table *table)
{
    struct syscall unknown = {.is_chosen = true};

    table->calls = TRY_MEMORY(mem_zeroed(ABI_COUNT, sizeof(*table->calls)));
    TRY(parse_arguments(&table->arena, "arg0:hex arg1:hex arg2:hex arg3:hex arg4:hex arg5:hex",
                        ABI_UNKNOWN, &unknown));
    for (enum abi abi = 0; abi < ABI_COUNT; abi++) {
        for (size_t number = 0; number <= SYSCALL_LIMIT; number++)
            table->calls[abi][number] = unknown;
        for (const struct constant *row = numbers[abi]; row && row->name; row++) {
            struct syscall *call = &table->calls[abi][MIN(row->value, SYSCALL_LIMIT)];
            const char *signature = find_signature(row->name, abi);

            call->name = row->name;
            if (signature)
                TRY(parse_arguments(&table->arena, signature, abi, call));
        }
    }
    return 0;
}

void syscall_table_release(struct syscall_table *table)
{
    free(table->calls);
    arena_release(&table->arena);
}

bool syscall_table_choose(struct syscall_table *table, const char *pattern, bool is_wanted)
{
    bool has_any = false;

    for (enum abi abi = 0; abi < ABI_COUNT; abi++) {
        for (size_t number = 0; number <= SYSCALL_LIMIT; number++) {
            struct syscall *call = &table->calls[abi][number];
            bool matches = call->name && fnmatch(pattern, call->name, 0) == 0;

            if (matches || (is_wanted && !table->has_choice))
                call->is_chosen = matches && is_wanted;
            has_any |= matches;
        }
    }
    table->has_choice = true;
    return has_any;
}

static bool is_needed(const struct syscall *call, struct syscall_needs needs)
{
    return call->is_chosen || (needs.names_descriptors && call->effect >= EFFECT_EXECS);
}

/* The kernel's filter cannot tell 32-bit programs apart, so it passes the numbers of both. */
void syscall_table_add_filter(const struct syscall_table *table, struct syscall_needs needs,
                              struct text *filter)
{
    enum abi own = abi_of_machine("");
    const struct syscall *wide = table->calls[own], *small = table->calls[abi_for_32_bits(own)];

    for (int first = 0, end = 0; first <= SYSCALL_LIMIT; first = ++end) {
        while (end <= SYSCALL_LIMIT &&
               (is_needed(&wide[end], needs) || (small[end].name && is_needed(&small[end], needs))))
            end++;
        if (end > SYSCALL_LIMIT && first)
            text_printf(filter, "id>=%d||", first);
        else if (end == first + 1)
            text_printf(filter, "id==%d||", first);
        else if (end > first && end <= SYSCALL_LIMIT)
            text_printf(filter, "id>=%d&&id<%d||", first, end);
        else if (end > first)
            return;
    }
    text_add(filter, "id<0"); /* as which sigreturn returns */
}

int syscall_table_add_rules(const struct syscall_table *table, struct syscall_needs needs,
                            capture_rules *rules)
{
    enum abi own = abi_of_machine("");

    for (unsigned i = 0; i < 2 * SYSCALL_LIMIT; i++) {
        enum abi abi = i % 2 ? abi_for_32_bits(own) : own;
        const struct syscall *call = &table->calls[abi][i / 2];

        for (size_t j = 0; is_needed(call, needs) && j < call->argument_count; j++) {
            const struct argument_type *type = call->arguments[j].type;
            struct capture_rule rule = type->capture;

            if (rule.form == CAPTURE_FIXED)
                rule.limit = rule.limit ?: argument_layout_size(type, abi);
            else if (rule.form && type->layout)
                rule.unit = argument_layout_size(type, abi);
            rule.number = i / 2;
            rule.argument = call->arguments[j].index;
            rule.is_32_bit = i % 2;
            rule.limit = rule.limit ?: needs.data_size;
            if (rule.form && rule.limit)
                TRY(vec_push(rules, rule));
            rule.is_at_exit = true;
            if (type->is_changed)
                TRY(vec_push(rules, rule));
        }
    }
    return 0;
}
