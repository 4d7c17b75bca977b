#include "symbols/call_site.h"

#include "symbols/cfi.h"
#include "symbols/cfi_instruction.h"

enum {
    X86_FARTHEST = 14, /* in steps of 16 MiB; 15 starts most opcodes */
    X86_RETURN = 0xc3,
    X86_CALL_RELATIVE = 0xe8,
    X86_GROUP_5 = 0xff, /* a call if the next byte's middle field is 2 */
};

/*
 * Tells a displacement's top byte from the first byte of an instruction. A call stays within its
 * file, but that of a JIT can go anywhere, so there only `ret` is ruled out.
 */
static bool ends_in_displacement(const uint8_t *end, bool is_jit)
{
    return is_jit ? end[-1] != X86_RETURN : (uint8_t)(end[-1] + X86_FARTHEST) <= 2 * X86_FARTHEST;
}

/* Of an instruction with one byte of opcode, its ModRM byte, and what that asks for. */
static unsigned x86_size(const uint8_t *modrm, bool has_next)
{
    unsigned mode = modrm[0] >> 6, base = modrm[0] & 7;
    bool has_index = mode != 3 && base == 4;

    if (has_index && has_next)
        base = modrm[1] & 7;
    return 2 + has_index + (mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0);
}

static struct call_site x86_call_before(const uint8_t *end, uint64_t offset, bool is_jit)
{
    bool has_displacement = ends_in_displacement(end, is_jit);

    if (end[-5] == X86_CALL_RELATIVE && has_displacement)
        return (struct call_site){CALL_DIRECT, offset + (int32_t)little_endian_u32(end - 4)};
    for (unsigned size = 2; size <= 7; size++) {
        const uint8_t *start = end - size;

        if (start[0] == X86_GROUP_5 && (start[1] >> 3 & 7) == 2 &&
            x86_size(start + 1, size > 2) == size && (size < 6 || has_displacement))
            return (struct call_site){CALL_INDIRECT};
    }
    return (struct call_site){CALL_NONE};
}

static struct call_site arm64_call_before(const uint8_t *end, uint64_t offset)
{
    struct cfi_instruction last = cfi_decode_arm64(end - 4);

    if (offset % 4 || last.flow != CFI_FLOW_CALL)
        return (struct call_site){CALL_NONE};
    return last.distance ? (struct call_site){CALL_DIRECT, offset - 4 + last.distance}
                         : (struct call_site){CALL_INDIRECT};
}

int binary_find_call_before(struct binary *binary, uint64_t offset, struct call_site *call)
{
    uint8_t bytes[8];
    unsigned machine;

    *call = (struct call_site){CALL_UNKNOWN};
    TRY(binary_code_machine(binary, &machine));
    if (!unwind_machine_of_code(machine))
        return 0;
    if (offset < sizeof(bytes)) {
        call->kind = CALL_NONE; /* a header is there */
        return 0;
    }
    int size = binary_read_code(binary, offset - sizeof(bytes), bytes, sizeof(bytes));
    TRY(size);
    if (size == sizeof(bytes))
        *call = machine == EM_AARCH64
                    ? arm64_call_before(bytes + size, offset)
                    : x86_call_before(bytes + size, offset, binary_is_jit(binary));
    return 0;
}

int binary_return_is_planted(struct binary *binary, uint64_t offset, uint64_t callee, bool may_skip)
{
    const struct symbol *next, *called = NULL, *running;
    struct call_site call = {CALL_UNKNOWN};

    TRY(binary_find_symbol(binary, offset, &next));
    if (next && next->start == offset && !binary_is_jit(binary))
        TRY(binary_find_call_before(binary, offset, &call));
    if (call.kind == CALL_DIRECT)
        TRY(binary_find_symbol(binary, call.target, &called));
    if (!called || (may_skip && !ends_with(called->name, "@plt")))
        return false;
    TRY(binary_find_symbol(binary, callee, &running));

    /* A function has its stub and its cold part under the same stem. */
    return running && strncmp(called->name, running->name, strcspn(called->name, ".@ ")) != 0;
}
