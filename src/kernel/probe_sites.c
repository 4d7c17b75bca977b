#include "kernel/probe_sites.h"

#include "pt/instruction.h"

#include <elf.h>
#include <inttypes.h>

void probe_sites_release(struct probe_sites *sites)
{
    vec_release(&sites->offsets);
}

static bool decode_arm64(const uint8_t *bytes, size_t size, uint64_t at, struct instruction *found)
{
    static const struct {
        uint32_t mask, value;
        enum transfer transfer;
        uint8_t shift, width; /* of the distance, in instructions */
    } branches[] = {
        {0xfc000000, 0x14000000, TRANSFER_JUMP, 0, 26},        /* b */
        {0xfc000000, 0x94000000, TRANSFER_CALL, 0, 26},        /* bl */
        {0xff000000, 0x54000000, TRANSFER_CONDITIONAL, 5, 19}, /* b.cond */
        {0x7e000000, 0x34000000, TRANSFER_CONDITIONAL, 5, 19}, /* cbz, cbnz */
        {0x7e000000, 0x36000000, TRANSFER_CONDITIONAL, 5, 14}, /* tbz, tbnz */
        {0xfffffc1f, 0xd61f0000, TRANSFER_INDIRECT},           /* br */
        {0xfffffc1f, 0xd63f0000, TRANSFER_INDIRECT_CALL},      /* blr */
        {0xfffffc1f, 0xd65f0000, TRANSFER_RETURN},             /* ret */
    };

    if (size < sizeof(uint32_t))
        return false;
    uint32_t word = le32toh(load_u32(bytes));
    *found = (struct instruction){.length = sizeof(word)};
    for (size_t i = 0; i < COUNT_OF(branches); i++) {
        if ((word & branches[i].mask) != branches[i].value)
            continue;
        uint64_t range = (uint64_t)1 << branches[i].width;
        uint64_t distance = word >> branches[i].shift & (range - 1);
        found->transfer = (uint8_t)branches[i].transfer;
        found->target = at + (distance - (distance >= range / 2 ? range : 0)) * sizeof(word);
    }
    return true;
}

/* `at` and targets count from the function's start. */
static bool decode(const struct function_code *function, uint64_t at, struct instruction *found)
{
    if (at >= function->extent.size)
        return false;

    const uint8_t *bytes = function->bytes + at;
    size_t size = function->extent.size - at;
    if (function->machine == EM_AARCH64)
        return decode_arm64(bytes, size, at, found);
    return (function->machine == EM_X86_64 || function->machine == EM_386) &&
           instruction_decode(bytes, size, at, function->machine == EM_386 ? 32 : 64, found);
}

static int refuse_unread_code(const char *reason)
{
    return failure(ENOTSUP, "%s, and perk cannot read this function's instructions%s", reason,
                   instruction_check_support() < 0 ? " without Zydis" : "");
}

/* Finds the next instruction that passes control on, and leaves `at` behind it. */
static bool next_transfer(const struct function_code *function, uint64_t *at,
                          struct instruction *found)
{
    while (decode(function, *at, found)) {
        *at += found->length;
        if (found->transfer != TRANSFER_NONE)
            return true;
    }
    return false;
}

/* Go's way to a larger stack: a call of runtime.morestack, and a jump back to the start. */
static bool grows_stack(const struct function_code *function, uint64_t at)
{
    struct instruction call, jump;

    return next_transfer(function, &at, &call) && call.transfer == TRANSFER_CALL &&
           next_transfer(function, &at, &jump) && jump.transfer == TRANSFER_JUMP && !jump.target;
}

/* A Go function starts anew when its stack grows or it is preempted, but passes its check once. */
int probe_sites_of_entry(const struct function_code *function, struct probe_sites *sites)
{
    struct instruction branch;
    uint64_t entry = 0;

    if (function->is_go && !decode(function, 0, &branch))
        return refuse_unread_code("the start of a Go function can run twice for one call");

    /* Position-independent code for i386 makes a call first, to learn where it is. */
    for (uint64_t at = 0; function->is_go && next_transfer(function, &at, &branch);) {
        if (branch.transfer == TRANSFER_CONDITIONAL && grows_stack(function, branch.target))
            entry = at;
        else if (branch.transfer != TRANSFER_CALL || entry || function->machine != EM_386)
            break;
    }
    return vec_push(&sites->offsets, function->extent.start + entry);
}

/* Go moves its stacks, and ends the program at a return address that it does not know. */
static int add_return_instructions(const struct function_code *function, struct probe_sites *sites)
{
    struct instruction found;
    uint64_t at = 0;

    while (next_transfer(function, &at, &found)) {
        bool is_jump = found.transfer == TRANSFER_JUMP || found.transfer == TRANSFER_CONDITIONAL;
        if (is_jump && found.target >= function->extent.size)
            return failure(ENOTSUP,
                           "this Go function can leave by a jump to offset %#" PRIx64
                           ", and return from there; probe the function at that offset",
                           function->extent.start + (uint64_t)(int32_t)found.target);
        if (found.transfer == TRANSFER_RETURN)
            TRY(vec_push(&sites->offsets, function->extent.start + at - found.length));
    }
    if (!at || at != function->extent.size)
        return refuse_unread_code("the kernel's uretprobe would crash a Go program");
    if (!sites->offsets.count)
        return failure(ENOTSUP, "this Go function has no return instruction; probe its entry");
    return 0;
}

int probe_sites_of_return(const struct function_code *function, struct probe_sites *sites)
{
    if (function->is_go)
        return add_return_instructions(function, sites);
    sites->hooks_return = true;
    return vec_push(&sites->offsets, function->extent.start);
}

int probe_sites_at(const struct function_code *function, uint64_t distance,
                   struct probe_sites *sites)
{
    struct instruction found;

    for (uint64_t at = 0; at < distance && decode(function, at, &found); at += found.length) {
        if (at + found.length > distance)
            return failure(EINVAL,
                           "that is inside an instruction, where a probe would damage the program; "
                           "the nearest start %" PRIu64 " and %" PRIu64 " bytes into the function",
                           at, at + found.length);
    }
    return vec_push(&sites->offsets, function->extent.start + distance);
}
