#include "kernel/probe_sites.h"

#include "base/map.h"
#include "build_options.h"
#include "decode/flow.h"
#include "decode/pt/instruction.h"

#include <dlfcn.h>
#include <elf.h>
#include <inttypes.h>
#include <stdio.h>

enum {
    MOST_CALLEES = 1000, /* that are read to show that the kernel's uretprobe does no harm */
    NEVER_HOOK = 2,      /* an objection to it that a user cannot overrule */
};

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
static uint64_t skip_stack_check(const struct function_code *function)
{
    struct instruction branch;
    uint64_t entry = 0;

    /* Position-independent code for i386 makes a call first, to learn where it is. */
    for (uint64_t at = 0; function->is_go && next_transfer(function, &at, &branch);) {
        if (branch.transfer == TRANSFER_CONDITIONAL && grows_stack(function, branch.target))
            entry = at;
        else if (branch.transfer != TRANSFER_CALL || entry || function->machine != EM_386)
            break;
    }
    return entry;
}

/* The ways out of a function. */
struct exits {
    VEC(uint64_t) returns; /* these are offsets in the file */
    VEC(uint64_t) callees; /* also those that it jumps to */
    VEC(uint64_t) jumps;   /* only those */
    uint64_t start;
    bool loops_to_start;
    bool calls;
    bool calls_blindly; /* through a pointer */
    bool jumps_blindly; /* likewise, and so perhaps to another function */
    bool switches_stacks;
    bool reads_top;    /* of the stack or the frame, where a leaf has its return address */
    bool is_unread;    /* in part */
    uint64_t jump_out; /* an offset in the file, or 0 */
};

static void exits_release(struct exits *exits)
{
    vec_release(&exits->returns);
    vec_release(&exits->callees);
    vec_release(&exits->jumps);
}

/* To take the stack pointer from the frame pointer only leaves a frame. */
static void note_stack_use(const struct function_code *part, uint64_t at, size_t length,
                           struct exits *exits)
{
    const uint8_t *code = part->bytes + at;

    if (part->machine == EM_AARCH64) {
        uint32_t word = le32toh(load_u32(code));
        exits->switches_stacks |= (word & 0xfffffc1f) == 0x9100001f && word != 0x910003bf;
    } else if (length >= 3 && (code[0] & 0xf8) == 0x48) {
        bool loads = code[1] == 0x8b;
        exits->switches_stacks |=
            (loads || code[1] == 0x87) && !(code[0] & 4) && (code[2] & 0x38) == 0x20;
        exits->switches_stacks |= code[1] == 0x89 && !(code[0] & 1) && (code[2] & 0xc7) == 0xc4 &&
                                  !(code[0] == 0x48 && code[2] == 0xec);
        exits->reads_top |= loads && length == 4 && !(code[0] & 3) &&
                            (((code[2] & 0xc7) == 0x04 && code[3] == 0x24) ||
                             ((code[2] & 0xc7) == 0x45 && code[3] == 8));
    }
}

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

        note_stack_use(part, at, found.length, exits);
        if (found.transfer == TRANSFER_RETURN) {
            TRY(vec_push(&exits->returns, part->extent.start + at));
        } else if (found.transfer == TRANSFER_CALL) {
            exits->calls = true;
            TRY(vec_push(&exits->callees, target));
        } else if (found.transfer == TRANSFER_INDIRECT_CALL) {
            exits->calls = exits->calls_blindly = true;
        } else if (found.transfer == TRANSFER_INDIRECT) {
            exits->jumps_blindly |=
                !(found.flags & BRANCH_CALL) && !follows_table_sum(part, previous, at);
        } else if (found.transfer != TRANSFER_NONE) {
            exits->loops_to_start |= target == exits->start;
            if (holds(part, target) || holds(other, target))
                continue;
            TRY(vec_push(&exits->callees, exits->jump_out = target));
            TRY(vec_push(&exits->jumps, target));
        }
    }
    exits->is_unread |= !at || at != part->extent.size;
    return 0;
}

static int find_exits_with_cold_part(struct executable *program,
                                     const struct function_code *function, struct exits *exits)
{
    AUTO_FUNCTION_CODE struct function_code cold = {0};

    exits->start = function->extent.start;
    TRY(find_exits(function, function, exits));
    if (exits->jump_out && !exits->is_unread && !function->is_go)
        TRY(function_code_at(program, exits->jump_out, &cold));
    if (!cold.is_cold)
        return 0;
    exits->jump_out = exits->returns.count = exits->callees.count = 0;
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
    return exits->returns.count ? 0 : failure(ENOTSUP, "it has no return instruction");
}

static int add_returns(const struct function_code *function, const struct exits *exits,
                       struct probe_sites *sites)
{
    TRY(check_exits(exits, function->is_go));
    vec_each(offset, &exits->returns)
        TRY(vec_push(&sites->offsets, *offset));
    return 0;
}

typedef int site_finder(const struct function_code *function, const struct exits *exits,
                        struct probe_sites *sites);

/* Stops at the first result other than 0. */
static int for_all_copies(const struct function_code *function, site_finder *find,
                          struct probe_sites *sites)
{
    CLEANUP(exits_release) struct exits exits = {0};

    TRY(find_exits_with_cold_part(sites->program, function, &exits));
    int result = find(function, &exits, sites);
    for (size_t i = 0; !result && i < function->copies.count; i++) {
        AUTO_FUNCTION_CODE struct function_code copy = {0};
        result = function_code_at(sites->program, function->copies.items[i], &copy)
                     ?: for_all_copies(&copy, find, sites);
    }
    return result;
}

static int add_entry(const struct function_code *function, const struct exits *exits,
                     struct probe_sites *sites)
{
    uint64_t entry = skip_stack_check(function);

    if (function->is_go && !decode(function, 0, &(struct instruction){0})) {
        int result = refuse_unread_code();
        return failure_context(result, "a Go function can start twice for one call");
    }
    if (entry || !exits->loops_to_start)
        return vec_push(&sites->offsets, function->extent.start + entry);

    sites->stand_for_entry = true;
    int result = add_returns(function, exits, sites);
    return result < 0 && result != -ENOMEM
               ? failure(-result,
                         "it starts with a loop, so only its returns could count its calls, but "
                         "%s. FUNCTION+0 counts each turn",
                         failure_message())
               : result;
}

int probe_sites_of_entry(const struct function_code *function, struct probe_sites *sites)
{
    return for_all_copies(function, add_entry, sites);
}

/* In rising order of what a function may do to a return address that the kernel has replaced. */
enum conduct {
    CONDUCT_UNKNOWN,
    CONDUCT_PLAIN,
    CONDUCT_RISKY, /* it runs the program's own code, or looks at its callers */
    CONDUCT_FATAL, /* it returns twice, or on another stack */
};

/* The functions of the C library are known by name. */
static enum conduct conduct_of(const char *symbol)
{
    static const char *const risky[] = {"jmp",     "sort",     "search",    "find",         "twalk",
                                        "tdelete", "tdestroy", "ftw",       "scandir",      "glob",
                                        "once",    "dl",       "backtrace", "pthread_exit", "raise",
                                        "kill",    "clone",    "start_main"};
    void *library = PERK_STATIC ? NULL : dlopen("libm.so.6", RTLD_LAZY); /* and with it libc */
    char name[64];

    snprintf(name, sizeof(name), "%.*s", (int)strcspn(symbol, "@"), symbol);
    enum conduct conduct = library && dlsym(library, name) ? CONDUCT_PLAIN : CONDUCT_UNKNOWN;
    if (library)
        dlclose(library);
    if (conduct && (strstr(name, "setjmp") || strstr(name, "etcontext") ||
                    strstr(name, "swapcontext") || strstr(name, "vfork")))
        return CONDUCT_FATAL;
    for (size_t i = 0; conduct && i < COUNT_OF(risky); i++)
        conduct = strstr(name, risky[i]) ? CONDUCT_RISKY : conduct;
    return conduct;
}

/* Reads a function that the probed one reaches. Returns 1 if it may harm the kernel's uretprobe. */
static int read_callee(struct executable *program, uint64_t offset, struct exits *all)
{
    AUTO_FUNCTION_CODE struct function_code code = {0};
    const struct symbol *symbol;

    TRY(binary_find_symbol(program->binary, offset, &symbol));
    if (!symbol)
        return 1;

    enum conduct conduct = conduct_of(symbol->name);
    bool is_libc = starts_with(basename(program->path), "libc.so");
    if (conduct > CONDUCT_PLAIN || (conduct && is_libc) || strstr(symbol->name, "@plt"))
        return conduct != CONDUCT_PLAIN;
    TRY(function_code_at(program, offset, &code));
    all->calls = all->reads_top = false;
    TRY(find_exits(&code, &code, all));
    return all->is_unread || all->calls_blindly || all->jumps_blindly || all->switches_stacks ||
           (offset == all->start && all->reads_top && !all->calls);
}

/*
 * Go's runtime and the unwinders of exceptions end a program at a return address that they do not
 * know. The kernel does if calls return out of order, and it replaces at most 64 in a thread. So
 * this returns 1 unless all that the function can reach is known to do none of that.
 */
static int add_hook(const struct function_code *function, const struct exits *exits,
                    struct probe_sites *sites)
{
    struct executable *program = sites->program;
    CLEANUP(exits_release) struct exits all = {.start = exits->start};
    CLEANUP(map_release) struct map seen = {0};
    const struct symbol *symbol;

    if (function->is_go || function->is_cold)
        return NEVER_HOOK;
    TRY(binary_find_symbol(program->binary, all.start, &symbol));
    if (symbol && conduct_of(symbol->name) == CONDUCT_FATAL)
        return NEVER_HOOK;
    TRY(vec_push(&sites->offsets, all.start));
    if (sites->hooks_return)
        return 0;
    if (exits->loops_to_start ||
        (program->may_throw && exits->calls && check_exits(exits, false) == 0))
        return 1;

    int result = read_callee(program, all.start, &all);
    for (size_t i = 0; !result && i < all.callees.count; i++) {
        uint64_t callee = all.callees.items[i];
        if (callee == all.start || seen.count > MOST_CALLEES)
            return 1;
        if (!map_get(&seen, callee))
            result = map_put(&seen, callee, true) ?: read_callee(program, callee, &all);
    }
    return result;
}

int probe_sites_of_return(const struct function_code *function, bool insists_on_hook,
                          struct probe_sites *sites)
{
    if (sites->shuns_hook && !insists_on_hook) {
        int found = for_all_copies(function, add_returns, sites);
        if (found == 0 || found == -ENOMEM)
            return found;
        sites->offsets.count = 0;
    }
    sites->hooks_return = insists_on_hook;
    int objection = for_all_copies(function, add_hook, sites);
    sites->hooks_return = !objection;
    if (objection <= 0)
        return objection;

    sites->offsets.count = 0;
    int result = for_all_copies(function, add_returns, sites);
    if (result == 0 || result == -ENOMEM)
        return result;
    return failure(
        -result,
        "the kernel's uretprobe %s, and this function's returns cannot be probed one by one: %s%s",
        function->is_go           ? "would crash a Go program"
        : objection == NEVER_HOOK ? "would crash the program"
                                  : "may crash the program or miss returns",
        failure_message(),
        objection == NEVER_HOOK ? ""
                                : ". If no exception, switch of stacks or deep recursion passes "
                                  "through it, add the term /retprobe/");
}

/* A stub of the PLT stands for the function that this file has under that name, if any. */
static int find_jump_target(struct executable *program, uint64_t offset, struct function_code *code)
{
    const struct symbol *symbol;

    TRY(binary_find_symbol(program->binary, offset, &symbol));
    if (!symbol || !ends_with(symbol->name, "@plt"))
        return function_code_at(program, offset, code);

    AUTO_FREE char *name =
        TRY_MEMORY(mem_strndup(symbol->name, strlen(symbol->name) - strlen("@plt")));
    int result = function_code_named(program, name, code);
    return result == -ENOMEM ? result : 0;
}

int probe_sites_of_last_returns(const struct function_code *function, struct map *seen,
                                struct probe_sites *sites)
{
    CLEANUP(exits_release) struct exits exits = {0};

    if (!function->extent.size || map_get(seen, function->extent.start))
        return 0;
    TRY(map_put(seen, function->extent.start, true));
    TRY(find_exits(function, function, &exits));
    if (exits.is_unread)
        return refuse_unread_code();
    vec_each(offset, &exits.returns)
        TRY(vec_push(&sites->offsets, *offset));
    vec_each(offset, &exits.jumps) {
        AUTO_FUNCTION_CODE struct function_code target = {0};

        TRY(find_jump_target(sites->program, *offset, &target));
        TRY(probe_sites_of_last_returns(&target, seen, sites));
    }
    return 0;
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
