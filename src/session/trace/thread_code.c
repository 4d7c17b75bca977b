#include "session/trace/thread_code.h"

int thread_code_read(const struct schedule *schedule, const struct thread_state *thread,
                     uint64_t kernel_start, uint64_t address, uint8_t *bytes, size_t size)
{
    const struct address_space *space =
        address >= kernel_start ? thread->kernel_space : thread->user_space;
    struct binary *kernel = schedule->machine->catalog.kernel;

    int known = address_space_read(space, address, bytes, size);
    if (known || !kernel || address < kernel_start)
        return known;

    /* The kernel's memory also has the code that it generated before the recording. */
    TRY(known = binary_read_code(kernel, address, bytes, size));
    return (int)code_patches_apply(space->patches, space->patch_count, address, bytes,
                                   (size_t)known, size);
}
