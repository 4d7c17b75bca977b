/* What a CoreSight recording says of its trace units: AUXTRACE_INFO, and the kernel's trace ids. */
#pragma once

#include "base/cursor.h"
#include "decode/coresight/decoder.h"

struct etm_unit {
    struct etm_registers registers;
    int32_t cpu;
    uint8_t trace_id; /* 0 if it traced nothing */
    uint32_t sink;    /* ids are unique only among the units of one */
};

struct etm_settings {
    VEC(struct etm_unit) units; /* at least one */
    uint32_t pmu_type;
    bool has_snapshots;
    bool has_timestamps;
    bool counts_kernel_time; /* timestamps are of the counter that the kernel's clock reads */
    bool has_kernel_ids;
};

/* They start zeroed, and are to be released even if this fails. */
MUST_CHECK int etm_settings_parse(struct etm_settings *settings, struct cursor info);
void etm_settings_release(struct etm_settings *settings);

/* Takes the word of a CPU's AUX_OUTPUT_HW_ID record. */
MUST_CHECK int etm_settings_add_hardware_id(struct etm_settings *settings, int32_t cpu,
                                            uint64_t word);

/* The unit of a CPU, or NULL. */
struct etm_unit *etm_unit_of_cpu(const struct etm_settings *settings, int32_t cpu);

/* The unit with this id in a buffer that `cpu` wrote, or NULL. */
const struct etm_unit *etm_unit_of_id(const struct etm_settings *settings, int32_t cpu,
                                      uint8_t trace_id);

void etm_dump_settings(struct text *text, struct cursor info);
