/* What a sample holds besides its place, time and stack, and the features that announce it. */
#pragma once

#include "format/header.h"
#include "kernel/event_syntax.h"
#include "record/recorder.h"

/* The registers that can be sampled, as bits numbered by the kernel's asm/perf_regs.h. */
#if defined(__x86_64__)
#define SAMPLED_REGISTERS UINT64_C(0xff0fff) /* all but ds, es, fs and gs, which it refuses */
#elif defined(__aarch64__)
#define SAMPLED_REGISTERS UINT64_C(0x1ffffffff) /* x0 to x30, sp and pc */
#define LINK_REGISTER (UINT64_C(1) << 30)
#else
#define SAMPLED_REGISTERS 0
#endif

#ifndef LINK_REGISTER
#define LINK_REGISTER 0
#endif

MUST_CHECK int sample_fields_ask(struct event_spec *spec, const struct record_options *options);

/* FEATURE_BRANCH_STACK, FEATURE_CLOCKID and FEATURE_CLOCK_DATA, if the header's events need them.
 */
MUST_CHECK int sample_fields_describe(struct header *header);
