/* Reads a counter from user space, by the protocol of its control page. */
#pragma once

#include "base/compiler.h"

#include <perk/sample.h>

/* The CPU's two instructions, for which a test has stand-ins. */
struct rdpmc_cpu {
    uint64_t (*read_counter)(uint32_t number);
    uint64_t (*read_cycles)(void);
};

/* NULL on a CPU that has none. */
const struct rdpmc_cpu *rdpmc_this_cpu(void);

/*
 * Only the measured thread may call it. Returns false if the kernel must be asked: the event is
 * not on the PMU now, or it has taken turns and the page cannot tell the time.
 */
bool rdpmc_read(const volatile struct perf_event_mmap_page *page, const struct rdpmc_cpu *cpu,
                struct perk_count *count);
