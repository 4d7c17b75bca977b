/* The BPF programs that are loaded already. The kernel itself reports later ones. */
#pragma once

#include "base/text.h"
#include "format/event.h"

/* Adds a PERF_RECORD_KSYMBOL for each function. Without CAP_SYS_ADMIN there are none. */
void bpf_programs_encode(struct text *out, const struct event *event);
