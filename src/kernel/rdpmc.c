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

const struct rdpmc_cpu *rdpmc_this_cpu(void)
{
    static const struct rdpmc_cpu x86 = {read_counter, read_cycles};
    return &x86;
}
#else
const struct rdpmc_cpu *rdpmc_this_cpu(void)
{
    return NULL;
}
#endif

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
