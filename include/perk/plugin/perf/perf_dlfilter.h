/*
 * The interface of a dlfilter plugin: a shared object that sees each sample and says whether to
 * keep it. Names and layouts are those of perf's header of this name, so one source and one binary
 * serve both tools. All calls come from one thread, in the order of the samples.
 */
#ifndef _LINUX_PERF_DLFILTER_H /* NOLINT: perf's guard, so that including both does no harm */
#define _LINUX_PERF_DLFILTER_H /* NOLINT */

#include <linux/perf_event.h>
#include <linux/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Samples have `machine_pid` and `vcpu`. */
#define PERF_DLFILTER_HAS_MACHINE_PID

/* What kind of branch a sample from a trace is. */
enum {
    PERF_DLFILTER_FLAG_BRANCH = 1 << 0,
    PERF_DLFILTER_FLAG_CALL = 1 << 1,
    PERF_DLFILTER_FLAG_RETURN = 1 << 2,
    PERF_DLFILTER_FLAG_CONDITIONAL = 1 << 3,
    PERF_DLFILTER_FLAG_SYSCALLRET = 1 << 4,
    PERF_DLFILTER_FLAG_ASYNC = 1 << 5,
    PERF_DLFILTER_FLAG_INTERRUPT = 1 << 6,
    PERF_DLFILTER_FLAG_TX_ABORT = 1 << 7,
    PERF_DLFILTER_FLAG_TRACE_BEGIN = 1 << 8,
    PERF_DLFILTER_FLAG_TRACE_END = 1 << 9,
    PERF_DLFILTER_FLAG_IN_TX = 1 << 10,
    PERF_DLFILTER_FLAG_VMENTRY = 1 << 11,
    PERF_DLFILTER_FLAG_VMEXIT = 1 << 12,
};

/*
 * Valid during one call. A field that was not recorded is 0, except that pid, tid, cpu, time and
 * the ids are -1. perf_event_open(2) explains most of them.
 */
struct perf_dlfilter_sample {
    __u32 size; /* of this struct, as the tool knows it */
    __u16 ins_lat;
    __u16 p_stage_cyc;
    __u64 ip;
    __s32 pid;
    __s32 tid;
    __u64 time;
    __u64 addr; /* of the data, or a branch's target */
    __u64 id;
    __u64 stream_id;
    __u64 period;
    __u64 weight;
    __u64 transaction;
    __u64 insn_cnt; /* both since the last sample that had them */
    __u64 cyc_cnt;
    __s32 cpu;
    __u32 flags; /* PERF_DLFILTER_FLAG_* */
    __u64 data_src;
    __u64 phys_addr;
    __u64 data_page_size;
    __u64 code_page_size;
    __u64 cgroup;
    __u8 cpumode;
    __u8 addr_correlates_sym; /* resolve_addr() has an answer */
    __u16 misc;
    __u32 raw_size;
    const void *raw_data;
    __u64 brstack_nr;
    const struct perf_branch_entry *brstack;
    __u64 raw_callchain_nr;
    const __u64 *raw_callchain; /* with the PERF_CONTEXT_* markers */
    const char *event;
    __s32 machine_pid; /* of a guest; 0 for the host */
    __s32 vcpu;
};

/* What lies at an address. */
struct perf_dlfilter_al {
    __u32 size; /* of this struct */
    __u32 symoff;
    const char *sym; /* NULL if it has no name */
    __u64 addr;      /* like the next two, an offset in the file, or an address in the kernel */
    __u64 sym_start;
    __u64 sym_end;
    const char *dso;  /* NULL if nothing is mapped there */
    __u8 sym_binding; /* STB_* of <elf.h> */
    __u8 is_64_bit;
    __u8 is_kernel_ip;
    __u32 buildid_size;
    __u8 *buildid;
    __u8 filtered;    /* from resolve_ip() alone: the tool's own flags will drop the sample */
    const char *comm; /* likewise */
    void *priv;       /* the tool's */
};

/*
 * A plugin defines a variable of this type called perf_dlfilter_fns, and the tool fills it in.
 * Outside the two filter functions only args() works, and the others return NULL or -1.
 */
struct perf_dlfilter_fns {
    const struct perf_dlfilter_al *(*resolve_ip)(void *ctx);
    const struct perf_dlfilter_al *(*resolve_addr)(void *ctx);

    /* The values of --dlarg. */
    char **(*args)(void *ctx, int *dlargc);

    /* Any address of the sample's process. Set al->size first. Returns 0 or -1. */
    __s32 (*resolve_address)(void *ctx, __u64 address, struct perf_dlfilter_al *al);

    /* The instruction and the source line at the sample's ip, or NULL. */
    const __u8 *(*insn)(void *ctx, __u32 *length);
    const char *(*srcline)(void *ctx, __u32 *line_number);

    struct perf_event_attr *(*attr)(void *ctx);

    /* Copies code of the sample's process. Returns how many bytes, or -1. */
    __s32 (*object_code)(void *ctx, __u64 ip, void *buf, __u32 len);

    /* Follows resolve_address(). It is NULL under perf before 6.5. */
    void (*al_cleanup)(void *ctx, struct perf_dlfilter_al *al);

    void *(*reserved[119])(void *);
};

/* A plugin defines any of the following. A negative result ends the run with an error. */

/* Before the first sample and after the last. The other functions get what start() puts in *data.
 */
int start(void **data, void *ctx);
int stop(void *data, void *ctx);

/* Returns 0 to keep the sample and 1 to drop it. */
int filter_event(void *data, const struct perf_dlfilter_sample *sample, void *ctx);

/* The same, before the tool's own flags have dropped any. */
int filter_event_early(void *data, const struct perf_dlfilter_sample *sample, void *ctx);

/* Returns one line for --list-dlfilters, and may give more for -v. */
const char *filter_description(const char **long_description);

/*
 * perk's own, which perf passes over. If a plugin defines it as 1, `raw_callchain` has the whole
 * stack also where that is unwound from a copy, or taken from the processor's record of calls.
 */
extern const int perk_dlfilter_wants_stacks;

/* perk's own too. It fills in a variable of this type called perk_dlfilter_fns; perf does not. */
struct perk_dlfilter_fns {
    /* The function that is inlined at an address, with `depth` 0 for the innermost, or NULL. */
    const char *(*inlined_function)(void *ctx, __u64 address, __u32 depth);

    /* Returns 1 if the sample's stack has [cut] or [gap], 0 if not, or -1. */
    __s32 (*stack_lacks_frames)(void *ctx);

    void *(*reserved[30])(void *);
};

#ifdef __cplusplus
}
#endif

#endif
