/* The sources of events that sysfs describes. A PMU is known by the name of its folder. */
#pragma once

#include "kernel/event_syntax.h"
#include "kernel/sysfs.h"

#define PMU_ARM_SPE "arm_spe" /* and a number, for each kind of core */

enum {
    PMU_LINE_SIZE = 4096
};

MUST_CHECK int pmu_list(struct names *pmus);

/* The PMU of that name, or else all that it stands for: "imc" does for uncore_imc_0 and so on. */
MUST_CHECK int pmu_list_matching(const char *pattern, struct names *pmus);

/* One PMU for each kind of core, cpu_core first. None unless the cores differ. */
MUST_CHECK int pmu_list_hybrid(struct names *pmus);

/* Whether it is a kind of core's, and has no CPU left. */
bool pmu_is_offline(const char *pmu);

/* The PMU of that type. On Arm none has the raw type, and every kind of core takes it. */
MUST_CHECK int pmu_list_of_type(uint32_t type, struct names *pmus);

MUST_CHECK int pmu_list_folder(const char *pmu, const char *folder, struct names *names);
MUST_CHECK int pmu_list_terms(const char *pmu, struct names *terms);
MUST_CHECK int pmu_list_aliases(const char *pmu, struct names *aliases);

/* Reads the first line of one of the PMU's files. Returns false if there is no such file. */
PRINTF_LIKE(3) bool pmu_read(const char *pmu, char line[PMU_LINE_SIZE], const char *file, ...);

/* The number that a file holds, in C's notation, or `absent`. */
uint64_t pmu_number(const char *pmu, const char *file, uint64_t absent);

bool pmu_exists(const char *pmu);

/* Makes `spec` an event of this PMU: sets its type and its CPUs. */
MUST_CHECK int pmu_claim(const char *pmu, struct event_spec *spec);

/* The bits of `config` that a term sets, or 0. */
uint64_t pmu_term_bits(const char *pmu, const char *term);

/* Puts `value` in the bits that `format` names, as in "config:0-7,32-35", lowest first. */
MUST_CHECK int pmu_format_store(const char *format, uint64_t value, struct event_spec *spec);
