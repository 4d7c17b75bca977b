#include "profile/calls.h"

#include "base/hash.h"
#include "format/architecture.h"

int call_end_name(const char *begin, char **end)
{
    static const char *const rules[][2] = {
        {"uprobe:", "uretprobe:"}, {"kprobe:", "kretprobe:"}, {"__start", "__done"},
        {"__entry", "__return"},   {"_enter", "_exit"},       {"_entry", "_exit"},
        {"_begin", "_end"},        {"_start", "_end"},
    };

    *end = NULL;
    if (starts_with(begin, "uretprobe:") || starts_with(begin, "kretprobe:") ||
        ends_with(begin, "__return"))
        return 0;
    if (starts_with(begin, "probe:") || starts_with(begin, "probe_")) {
        *end = TRY_MEMORY(mem_printf("%s__return", begin));
        return 0;
    }
    for (size_t i = 0; !*end && i < COUNT_OF(rules); i++) {
        /* A suffix counts only in the last part: not in a path, nor in a system's name. */
        const char *found =
            strstr(*rules[i][0] == '_' ? strrchr(begin, ':') ?: "" : begin, rules[i][0]);
        if (found)
            *end = TRY_MEMORY(mem_printf("%.*s%s%s", (int)(found - begin), begin, rules[i][1],
                                         found + strlen(rules[i][0])));
    }
    return 0;
}

/* The last slash of a path or of a Go package has a colon or a full stop after it. */
static size_t length_without_terms(const char *name)
{
    const char *last = strrchr(name, '/');
    const char *first =
        last && !strpbrk(last, ":.") ? memrchr(name, '/', (size_t)(last - name)) : NULL;
    return first ? (size_t)(first - name) : strlen(name);
}

bool call_names_agree(const char *name, const char *other)
{
    size_t length = length_without_terms(name);
    return length == length_without_terms(other) && memcmp(name, other, length) == 0;
}

struct call_registers call_registers_of(const char *architecture)
{
    unsigned machine = elf_machine_named(architecture);

    if (machine == EM_X86_64)
        return (struct call_registers){1 << 7, 1 << 22, .pops = true}; /* sp and r14 */
    if (machine == EM_AARCH64)
        return (struct call_registers){UINT64_C(1) << 31, 1 << 28}; /* sp and x28 */
    return (struct call_registers){0};
}

static uint64_t value_of(const struct sample_registers *sampled, uint64_t bit)
{
    return sampled->values && sampled->mask & bit
               ? sampled->values[__builtin_popcountll(sampled->mask & (bit - 1))]
               : 0;
}

struct call_identity call_identify(const struct sample *sample,
                                   const struct call_registers *registers, bool has_returned)
{
    const struct sample_registers *sampled = &sample->interrupt_registers;
    uint64_t place = value_of(sampled, registers->stack);

    /* The ABI is the task's, even where the kernel's own registers are sampled. */
    if (has_returned && registers->pops)
        place -= sampled->abi == PERF_SAMPLE_REGS_ABI_32 && place <= UINT32_MAX ? 4 : 8;
    return (struct call_identity){hash_u64((uint32_t)sample->pid) ^ place,
                                  value_of(sampled, registers->witness)};
}
