/*
 * Unwinds samples made of arbitrary bytes, in a process that maps the real C library. It stands in
 * for the resolver, so a program includes it once.
 */
#pragma once

#include "base/cursor.h"
#include "session/resolver.h"
#include "session/unwind.h"

#include <dlfcn.h>
#include <elf.h>
#include <signal.h>

enum {
    GARBAGE_LIBRARY = 0x10000000,
    GARBAGE_JIT = 0x20000000,
    GARBAGE_CODE_SIZE = 0x200000,
    GARBAGE_STACK = 0x70000000,
    GARBAGE_REGISTERS = 33,
    GARBAGE_MAX_WORDS = 256,
};

struct resolver {
    struct symbol_options options;
    struct binary *library, *jit, *unknown;
    struct intern_table locations;
    uint64_t trampoline; /* where signal handlers return to */
};

int resolve_address(const struct delivery *delivery, unsigned cpumode, uint64_t address,
                    struct location **location)
{
    struct resolver *resolver = delivery->resolver;
    struct location_key key = {.binary = resolver->unknown, .cpumode = cpumode};

    if (address - GARBAGE_LIBRARY < GARBAGE_CODE_SIZE) {
        key.binary = resolver->library;
        key.offset = address - GARBAGE_LIBRARY;
    } else if (address - GARBAGE_JIT < GARBAGE_CODE_SIZE) {
        key.binary = resolver->jit;
    }
    *location = intern(&resolver->locations, &key, sizeof(key));
    return *location ? 0 : -ENOMEM;
}

static inline int garbage_open(struct resolver *resolver)
{
    struct sigaction action = {.sa_handler = SIG_DFL};
    Dl_info library;

    /* The C library tells the kernel its trampoline with any action. */
    if (sigaction(SIGURG, &action, NULL) || sigaction(SIGURG, NULL, &action) ||
        !dladdr(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"), &library))
        return failure(ENOENT, "cannot find the C library");
    *resolver = (struct resolver){.trampoline = GARBAGE_LIBRARY + (uintptr_t)action.sa_restorer -
                                                (uintptr_t)library.dli_fbase};
    intern_init(&resolver->locations, offsetof(struct location, key));

    struct binary_spec spec = {.kind = BINARY_FILE, .path = library.dli_fname, .short_name = ""};
    TRY(binary_new(&spec, &resolver->options, &resolver->library));
    spec.kind = BINARY_JIT;
    TRY(binary_new(&spec, &resolver->options, &resolver->jit));
    spec.kind = BINARY_NONE;
    return binary_new(&spec, &resolver->options, &resolver->unknown);
}

static inline void garbage_close(struct resolver *resolver)
{
    binary_free(resolver->library);
    binary_free(resolver->jit);
    binary_free(resolver->unknown);
    intern_release(&resolver->locations);
}

/* Most words look like addresses, or no walk would take a second step. */
static inline uint64_t garbage_word(const struct resolver *resolver, struct cursor *input)
{
    uint8_t kind = cursor_u8(input) % 16;
    uint32_t number = cursor_u32(input);

    if (kind < 6)
        return GARBAGE_STACK + number % GARBAGE_MAX_WORDS * sizeof(uint64_t);
    if (kind < 11)
        return GARBAGE_LIBRARY + number % GARBAGE_CODE_SIZE;
    if (kind < 13)
        return GARBAGE_JIT + 1;
    if (kind == 13)
        return resolver->trampoline;
    return kind == 14 ? -(uint64_t)(number % 64) : cursor_u64(input);
}

/* Returns the number of frames. Aborts if a walk fails, runs on, or reports a caller in no code. */
static inline size_t garbage_unwind(struct resolver *resolver, const void *bytes, size_t size)
{
    static const unsigned machines[] = {EM_X86_64, EM_X86_64, EM_AARCH64, EM_386};
    struct cursor input = cursor_over(bytes, size, false);
    uint64_t registers[GARBAGE_REGISTERS], words[GARBAGE_MAX_WORDS];
    unsigned machine = machines[cursor_u8(&input) % COUNT_OF(machines)];
    uint64_t mask = cursor_u8(&input) % 8 ? UINT64_MAX : cursor_u64(&input);
    size_t count = 0;

    for (size_t i = 0; i < GARBAGE_REGISTERS; i++)
        registers[i] = garbage_word(resolver, &input);
    while (count < GARBAGE_MAX_WORDS && cursor_left(&input))
        words[count++] = garbage_word(resolver, &input);

    /* A copy of the exact size, so that a sanitizer sees any read past it. */
    size_t stack_size = count * sizeof(*words);
    AUTO_FREE uint8_t *stack = mem_copy(words, stack_size);
    struct delivery delivery = {.resolver = resolver};
    delivery.sample.stack = stack;
    delivery.sample.stack_size = (uint32_t)stack_size;
    delivery.sample.user_registers = (struct sample_registers){
        machine == EM_386 ? PERF_SAMPLE_REGS_ABI_32 : PERF_SAMPLE_REGS_ABI_64, mask, registers};

    AUTO_VEC struct frames frames = {0};
    size_t endless = 2 * stack_size + 8;
    if (unwind_user_stack(&delivery, machine, endless, &frames) < 0 || frames.count == endless)
        abort();
    for (size_t i = 1; i < frames.count; i++)
        if (frames.items[i].location->key.binary == resolver->unknown)
            abort();
    return frames.count;
}
