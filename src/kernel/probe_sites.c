#include "kernel/probe_sites.h"

#include "pt/flow.h"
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

static int refuse_unread_code(void)
{
    return failure(ENOTSUP, "%s",
                   instruction_check_support() < 0
                       ? "reading its instructions needs a perk built with Zydis"
                       : "perk cannot read its instructions");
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

    if (function->is_go && !decode(function, 0, &branch)) {
        int result = refuse_unread_code();
        return failure_context(result, "a Go function can start twice for one call");
    }

    /* Position-independent code for i386 makes a call first, to learn where it is. */
    for (uint64_t at = 0; function->is_go && next_transfer(function, &at, &branch);) {
        if (branch.transfer == TRANSFER_CONDITIONAL && grows_stack(function, branch.target))
            entry = at;
        else if (branch.transfer != TRANSFER_CALL || entry || function->machine != EM_386)
            break;
    }
    return vec_push(&sites->offsets, function->extent.start + entry);
}

/* The ways out of a function. */
struct exits {
    struct probe_sites *returns;
    bool calls;
    bool calls_itself;
    bool jumps_blindly; /* through a pointer, and so perhaps to another function */
    bool is_unread;     /* in part */
    uint64_t jump_out;  /* an offset in the file, or 0 */
};

/* In position-independent x86-64, a switch adds an entry to the address of its table, and jumps. */
static bool follows_table_sum(const struct function_code *part, uint64_t previous, uint64_t at)
{
    const uint8_t *add = part->bytes + previous;
    return part->machine == EM_X86_64 && at - previous == 3 && (add[0] & 0xf8) == 0x48 &&
           add[1] == 0x01 && add[2] >= 0xc0;
}

static bool holds(const struct function_code *part, uint64_t offset)
{
    return offset - part->extent.start < part->extent.size;
}

/* `other` is the function's other part, or the same again. */
static int find_exits(const struct function_code *part, const struct function_code *other,
                      struct exits *exits)
{
    struct instruction found;
    uint64_t at = 0;

    for (uint64_t previous = 0; decode(part, at, &found); previous = at, at += found.length) {
        uint64_t target = part->extent.start + (uint64_t)(int32_t)found.target;

        if (found.transfer == TRANSFER_RETURN) {
            TRY(vec_push(&exits->returns->offsets, part->extent.start + at));
        } else if (found.transfer == TRANSFER_CALL || found.transfer == TRANSFER_INDIRECT_CALL) {
            exits->calls = true;
            exits->calls_itself |= found.transfer == TRANSFER_CALL && !found.target;
        } else if (found.transfer == TRANSFER_INDIRECT) {
            exits->jumps_blindly |=
                !(found.flags & BRANCH_CALL) && !follows_table_sum(part, previous, at);
        } else if (found.transfer != TRANSFER_NONE && !holds(part, target) &&
                   !holds(other, target)) {
            exits->jump_out = target;
        }
    }
    exits->is_unread |= !at || at != part->extent.size;
    return 0;
}

static int find_exits_with_cold_part(const char *path, const struct function_code *function,
                                     struct exits *exits)
{
    CLEANUP(function_code_release) struct function_code cold = {0};

    TRY(find_exits(function, function, exits));
    if (!exits->jump_out || exits->is_unread || !(function->may_throw || exits->calls_itself))
        return 0;
    TRY(function_code_at(path, exits->jump_out, &cold));
    if (!cold.is_cold)
        return 0;
    exits->jump_out = exits->returns->offsets.count = 0;
    TRY(find_exits(function, &cold, exits));
    return find_exits(&cold, function, exits);
}

/* Go's compiler jumps through pointers only for a switch. */
static int check_exits(const struct exits *exits, bool is_go)
{
    if (exits->is_unread)
        return refuse_unread_code();
    if (exits->jump_out)
        return failure(ENOTSUP, "it can end with a jump to the function at offset %#" PRIx64,
                       exits->jump_out);
    if (exits->jumps_blindly && !is_go)
        return failure(ENOTSUP, "it may end with a jump through a pointer");
    return exits->returns->offsets.count ? 0 : failure(ENOTSUP, "it has no return instruction");
}

/*
 * Go's runtime and the unwinders of exceptions end a program at a return address that they do not
 * know. And the kernel replaces at most 64 in a thread.
 */
int probe_sites_of_return(const char *path, const struct function_code *function,
                          bool insists_on_hook, struct probe_sites *sites)
{
    struct exits exits = {sites};

    TRY(find_exits_with_cold_part(path, function, &exits));
    int result = check_exits(&exits, function->is_go);
    if (function->is_go && result < 0)
        return failure(-result,
                       "the kernel's uretprobe would crash a Go program, and this function's "
                       "returns cannot be probed one by one: %s",
                       failure_message());

    bool may_throw = function->may_throw && (exits.calls || result < 0) && !insists_on_hook;
    if (may_throw && result < 0)
        return failure(-result,
                       "an exception that passed the kernel's uretprobe would abort the program, "
                       "and this function's returns cannot be probed one by one: %s. If no "
                       "exception leaves it, add the term /retprobe/",
                       failure_message());
    if (function->is_go || may_throw || (exits.calls_itself && result == 0 && !insists_on_hook))
        return 0;

    sites->hooks_return = true;
    sites->offsets.count = 0;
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
