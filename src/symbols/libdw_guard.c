#include "symbols/libdw_guard.h"

#include "symbols/elf_file.h"

#include <setjmp.h>
#include <sys/mman.h>

enum {
    HEADROOM = 16 << 20
};

/* libdw's handler gets no argument, and must not return. */
static _Thread_local jmp_buf *innermost_guard;

static __attribute__((noreturn)) void leave_work(void)
{
    longjmp(*innermost_guard, 1);
}

int dwarf_check_headroom(void)
{
    if (LIKELY(mem_address_space_limit() == UINT64_MAX))
        return 0;

    void *room = mmap(NULL, HEADROOM, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        return failure(ENOMEM, "out of memory for debug information");
    munmap(room, HEADROOM);
    return 0;
}

int libdw_begin(Elf *elf, Dwarf **dwarf)
{
    *dwarf = NULL;
    if (!elf_load_dwarf(elf))
        return 0;
    TRY_ALLOCATING(!(*dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL)));
    if (*dwarf)
        dwarf_new_oom_handler(*dwarf, leave_work);
    return 0;
}

int libdw_guard(int (*work)(void *context), void *context)
{
    jmp_buf *outer = innermost_guard;
    jmp_buf guard;

    if (setjmp(guard)) {
        innermost_guard = outer;
        return out_of_memory();
    }
    innermost_guard = &guard;
    int result = work(context);
    innermost_guard = outer;
    return result;
}
