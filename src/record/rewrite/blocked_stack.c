/*
 * Reads the stack of a thread from outside while it is blocked. That takes only the right to debug
 * the thread, whereas a sample at the switch is taken in the kernel and needs privilege.
 */
#include "record/rewrite/call_chain.h"

#include "base/path.h"
#include "machine/resolver.h"
#include "machine/unwind/unwind.h"

#include <sys/uio.h>

/* Bits as in the kernel's asm/perf_regs.h. The stack pointer comes first on both. */
#ifdef __aarch64__
#define SP_AND_PC (UINT64_C(3) << 31)
#else
#define SP_AND_PC (UINT64_C(3) << 7)
#endif

enum {
    COPY_SIZE = 64 << 10
};

/* The line is "running", or ends in these two. The other registers that it has are no help. */
static bool read_registers(const struct sample *sample, uint64_t sp_and_pc[2])
{
    char line[256];

    if (file_read_line(format_path("/proc/%d/task/%d/syscall", sample->pid, sample->tid).text, line,
                       sizeof(line)) < 0)
        return false;
    for (size_t i = 2; i-- > 0;) {
        char *space = strrchr(line, ' ');
        if (!space)
            return false;
        sp_and_pc[i] = strtoull(space, NULL, 16);
        *space = '\0';
    }
    return true;
}

int blocked_stack_read(const struct delivery *delivery, struct text *buffer, call_chain *chain)
{
    const struct resolver_setup *setup = &delivery->resolver->setup;
    struct delivery blocked = *delivery;
    uint64_t sp_and_pc[2];

    if (!read_registers(&delivery->sample, sp_and_pc))
        return 0;
    struct iovec copy = {text_reserve(buffer, COPY_SIZE), COPY_SIZE};
    struct iovec stack = {(void *)(uintptr_t)sp_and_pc[0], COPY_SIZE};
    TRY(text_status(buffer));
    ssize_t size = process_vm_readv(delivery->sample.tid, &copy, 1, &stack, 1, 0);
    if (size <= 0)
        return 0;

    blocked.sample.stack = copy.iov_base;
    blocked.sample.stack_size = (uint32_t)size;
    blocked.sample.user_registers =
        (struct sample_registers){PERF_SAMPLE_REGS_ABI_64, SP_AND_PC, sp_and_pc};

    struct frames frames = {0};
    int result = unwind_user_stack(&blocked, setup->elf_machine, setup->max_frames, &frames);
    if (result == 0)
        result = call_chain_add_user_frames(
            chain, (struct call_stack){frames.items, frames.count, frames.cut, frames.outran_copy});
    vec_release(&frames);
    return result;
}
