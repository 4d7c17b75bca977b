/* perf's names for the registers in a sample. */
#pragma once

struct register_name {
    char text[16];
};

/* `architecture` is as FEATURE_ARCH has it. `number` is a bit of sample_regs_user. */
struct register_name register_name(const char *architecture, unsigned number);
