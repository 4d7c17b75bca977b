/* The cores of an Arm SPE recording, and what each means by the data source in its records. */
#pragma once

#include "decode/spe/record.h"
#include "format/header.h"

/* A zeroed one is a core that the recording does not describe. */
struct spe_core {
    uint64_t midr;
    const uint64_t *data_sources; /* PERF_MEM_* by a record's source, or NULL if not known */
    bool tells_snoops;            /* so a record without that event had none */
};

/* What AUXTRACE_INFO says. */
struct spe_info {
    uint64_t pmu_type;
    uint64_t cpu_count;
    struct cursor cpus; /* their blocks */
};

MUST_CHECK int spe_info_parse(struct cursor words, struct spe_info *info);
void spe_info_dump(struct text *text, struct cursor words);

/* For a CPU of -1, the one that all CPUs have. `cpuid` is the header's, for the first layout. */
struct spe_core spe_core_of(const struct spe_info *info, int32_t cpu, const char *cpuid);

bool spe_core_is_neoverse_n1(const struct spe_core *core);

/* As PERF_SAMPLE_DATA_SRC, for a load, a store, or else a vector operation. */
uint64_t spe_data_source(const struct spe_core *core, const struct spe_record *record);
