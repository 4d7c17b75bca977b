/* Evaluates the DWARF expressions of call frame information against a sample's copy of a thread. */
#pragma once

#include "base/compiler.h"

enum {
    CFI_REGISTER_COUNT = 33 /* arm64's x0 to x30, sp and pc; x86 has fewer */
};

/* Registers go by their DWARF numbers. */
struct cfi_registers {
    uint64_t known; /* a bit for each value that is valid */
    uint64_t values[CFI_REGISTER_COUNT];
};

/* The only memory that there is to read. */
struct stack_copy {
    const uint8_t *bytes;
    uint64_t start; /* the address of the first byte */
    uint32_t size;
    uint32_t word_size; /* 4 or 8 */
    uint64_t below;     /* if not 0, what expressions are to find in the red zone */
};

struct cfi_expression {
    const uint8_t *bytes;
    size_t size;
};

enum cfi_result {
    CFI_OK,
    CFI_UNKNOWN_REGISTER,
    CFI_OUTSIDE_COPY,
    CFI_INVALID,
};

static inline bool cfi_register_is_known(const struct cfi_registers *registers, uint64_t number)
{
    return number < CFI_REGISTER_COUNT && registers->known >> number & 1;
}

static inline void cfi_register_set(struct cfi_registers *registers, unsigned number,
                                    uint64_t value)
{
    registers->values[number] = value;
    registers->known |= UINT64_C(1) << number;
}

static inline void cfi_register_forget(struct cfi_registers *registers, unsigned number)
{
    registers->known &= ~(UINT64_C(1) << number);
}

static inline bool stack_copy_holds(const struct stack_copy *stack, uint64_t address, uint64_t size)
{
    uint64_t offset = address - stack->start;
    return offset <= stack->size && size <= stack->size - offset;
}

static inline bool stack_copy_read(const struct stack_copy *stack, uint64_t address, uint64_t *word)
{
    if (UNLIKELY(!stack_copy_holds(stack, address, stack->word_size)))
        return false;
    const uint8_t *bytes = stack->bytes + (address - stack->start);
    *word = LIKELY(stack->word_size == sizeof(uint64_t)) ? load_u64(bytes) : load_u32(bytes);
    return true;
}

/* Why an address could not be read: no larger copy would have one below it. */
static inline enum cfi_result stack_copy_fault(const struct stack_copy *stack, uint64_t address)
{
    return address < stack->start ? CFI_INVALID : CFI_OUTSIDE_COPY;
}

/* It starts with `cfa` on its stack, unless that is NULL. One that runs long is invalid. */
enum cfi_result cfi_evaluate(const struct cfi_expression *expression,
                             const struct cfi_registers *registers, const struct stack_copy *stack,
                             const uint64_t *cfa, uint64_t *value);
