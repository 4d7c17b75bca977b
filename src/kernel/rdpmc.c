#include "kernel/rdpmc.h"

#include "format/counts.h"

#if defined(__x86_64__) || defined(__i386__)
/* As asm, so that the compiler keeps them between the two looks at the lock. */
static uint64_t read_counter(uint32_t number)
{
    uint32_t low, high;
    __asm__ volatile("rdpmc" : "=a"(low), "=d"(high) : "c"(number) : "memory");
    return (uint64_t)high << 32 | low;
}

static uint64_t read_cycles(void)
{
    uint32_t low, high;
    __asm__ volatile("rdtsc" : "=a"(low), "=d"(high) : : "memory");
    return (uint64_t)high << 32 | low;
}
#define HAS_RDPMC
#elif defined(__aarch64__)
/*
 * A register's name is part of the instruction, and the kernel does not keep a task's PMSELR. So
 * this tries 31 event counters, then those of cycles and of instructions.
 */
static uint64_t read_counter(uint32_t number)
{
    uint64_t value;
    __asm__ volatile(".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,"
                     "26,27,28,29,30\n"
                     "cmp %w1, \\n; b.ne 1f; mrs %0, pmevcntr\\n\\()_el0; b 2f; 1:\n"
                     ".endr\n"
                     "cmp %w1, 31; b.ne 1f; mrs %0, pmccntr_el0; b 2f\n"
                     "1: mrs %0, s3_3_c9_c4_0; 2:"
                     : "=r"(value)
                     : "r"(number)
                     : "cc", "memory");
    return value;
}

static uint64_t read_cycles(void)
{
    uint64_t value;
    __asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(value) : : "memory");
    return value;
}
#define HAS_RDPMC
#endif

const struct rdpmc_cpu *rdpmc_this_cpu(void)
{
#ifdef HAS_RDPMC
    static const struct rdpmc_cpu own = {read_counter, read_cycles};
    return &own;
#else
    return NULL;
#endif
}

/* Since the kernel last wrote the page. In two parts, as the whole product would overflow. */
static uint64_t time_passed(const volatile struct perf_event_mmap_page *page, uint64_t cycles)
{
    unsigned shift = page->time_shift;
    uint64_t factor = page->time_mult;

    if (page->cap_user_time_short)
        cycles = page->time_cycles + ((cycles - page->time_cycles) & page->time_mask);
    return page->time_offset + (cycles >> shift) * factor +
           ((cycles & ((UINT64_C(1) << shift) - 1)) * factor >> shift);
}

static uint64_t extend_sign(uint64_t value, unsigned width)
{
    uint64_t sign = UINT64_C(1) << (width - 1);
    return ((value & (2 * sign - 1)) ^ sign) - sign;
}

bool rdpmc_read(const volatile struct perf_event_mmap_page *page, const struct rdpmc_cpu *cpu,
                struct perk_count *count)
{
    uint32_t sequence;

    /* The kernel changes the page only while this thread is interrupted, so no fence is needed. */
    do {
        sequence = page->lock;
        uint32_t index = page->index;
        if (!page->cap_user_rdpmc || !index)
            return false;

        *count = (struct perk_count){.time_enabled = page->time_enabled,
                                     .time_running = page->time_running};
        if (page->cap_user_time) {
            uint64_t passed = time_passed(page, cpu->read_cycles());
            count->time_enabled += passed;
            count->time_running += passed;
        } else if (count->time_enabled != count->time_running) {
            return false;
        }
        count->value =
            (uint64_t)page->offset + extend_sign(cpu->read_counter(index - 1), page->pmc_width);
    } while (page->lock != sequence);

    count->scaled = count_scale(count->value, count->time_enabled, count->time_running);
    return true;
}
