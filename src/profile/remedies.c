/* What would mend each fault of a profile, given how it was recorded and how it is being read. */
#include "profile/faults.h"

enum {
    LARGEST_STACK_COPY = 65528,
    LIVE_UNWINDER_FRAME_LIMIT = 3000, /* in the attr, it marks --call-graph auto */
};

enum stack_source stack_source_of(const struct event *event)
{
    if (event->is_synthesized)
        return STACKS_FROM_TRACE;
    if (event_has_stack_copies(event))
        return STACKS_FROM_COPIES;
    if (event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK)
        return STACKS_FROM_BRANCHES;
    return event->attr.sample_max_stack == LIVE_UNWINDER_FRAME_LIMIT ? STACKS_UNWOUND_LIVE
                                                                     : STACKS_FROM_FRAME_POINTERS;
}

bool binary_is_c_library(const struct binary_spec *spec)
{
    static const char *const names[] = {"libc.so", "libc-", "libpthread", "ld-"};

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (starts_with(spec->short_name, names[i]))
            return true;
    }
    return false;
}

static bool is_packaged(const struct binary_spec *spec)
{
    return starts_with(spec->path, "/usr/") || starts_with(spec->path, "/lib");
}

static const char *remedy_for_file(const struct binary_spec *spec)
{
    const char *servers = getenv("DEBUGINFOD_URLS");
    bool has_servers = servers && *servers;

    if (access(spec->path, R_OK) < 0)
        return "give a copy of that file with --symbol-dir";
    if (!is_packaged(spec))
        return "do not strip it, or give the recorded build or its debug file with --symbol-dir";
    if (binary_is_c_library(spec))
        return has_servers ? "install libc6-dbg or glibc-debuginfo"
                           : "install libc6-dbg or glibc-debuginfo, or set DEBUGINFOD_URLS";
    return has_servers ? "install its package's -dbgsym or -debuginfo"
                       : "install its package's -dbgsym or -debuginfo, or set DEBUGINFOD_URLS";
}

static const char *remedy_for_unmapped(const struct session *session, unsigned cpumode)
{
    if (cpumode == PERF_RECORD_MISC_KERNEL)
        return "the recording does not say where that code of the kernel was; record as root, "
               "with kernel.kptr_restrict below 2";
    if (cpumode != PERF_RECORD_MISC_USER)
        return "they are in a guest or a hypervisor, so record inside that";
    if (session_totals(session)->lost_records)
        return "the records that said what code was there may be among the lost; record with a "
               "larger -m";
    return "the recording does not say what code was there";
}

const char *remedy_for_names(const struct fault_site *site)
{
    const struct symbol_options *symbols = &session_options(site->session)->symbols;
    const struct binary_spec *spec = site->binary;

    switch (spec->kind) {
    case BINARY_FILE:
        return remedy_for_file(spec);
    case BINARY_JIT:
        if (!symbols->recorded_by)
            return "save the stream to a file, since the JIT's map comes last, and have the "
                   "runtime write one, as with node --perf-prof";
        return "have the runtime list its code: node --perf-prof, or java "
               "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit";
    case BINARY_KERNEL:
    case BINARY_MODULE:
        if (symbols->kallsyms || symbols->vmlinux)
            return "the symbols that were given lack that code; they must be the recorded kernel's";
        return "give the recorded kernel's symbols with --kallsyms or --vmlinux";
    case BINARY_VDSO:
        return "its inner functions are named only in the kernel's debug package";
    default:
        return remedy_for_unmapped(site->session, site->cpumode);
    }
}

const char *remedy_for_frame_limit(const struct fault_site *site)
{
    if (stack_source_of(site->event) == STACKS_UNWOUND_LIVE)
        return "it has the 3000 frames that fit in a record; --call-graph dwarf,65528 has no such "
               "limit";
    if (event_frame_limit(site->event) < PERF_MAX_STACK_DEPTH)
        return "it has as many frames as were asked for, so give --call-graph fp,DEPTH a larger "
               "DEPTH, or record with --call-graph auto";
    return "it has as many frames as the kernel records, so raise kernel.perf_event_max_stack and "
           "use --call-graph fp,DEPTH, or record with --call-graph auto";
}

const char *remedy_for_small_copy(const struct fault_site *site)
{
    if (site->event->attr.sample_stack_user >= LARGEST_STACK_COPY)
        return site->depth < PERF_MAX_STACK_DEPTH
                   ? "no copy can be larger, so build with -fno-omit-frame-pointer and record with "
                     "-g"
                   : "no copy can be larger, so build with -fno-omit-frame-pointer, raise "
                     "kernel.perf_event_max_stack and use --call-graph fp,DEPTH";
    return event_has_stack_copies(site->event) ? "copy more of it, as with --call-graph dwarf,65528"
                                               : "copy more of it, as with --call-graph auto,65528";
}

const char *remedy_for_frame_pointers(const struct fault_site *site)
{
    return is_packaged(site->binary)
               ? "record with --call-graph auto"
               : "record with --call-graph auto, or build with -fno-omit-frame-pointer";
}

const char *remedy_for_unwind_rules(const struct fault_site *site)
{
    enum binary_kind kind = site->binary->kind;

    if (kind == BINARY_JIT || kind == BINARY_JIT_DUMP)
        return "have the runtime keep frame pointers, as with java -XX:+PreserveFramePointer";
    return "that code switches stacks, or its unwind rules are missing, wrong or read below the "
           "stack pointer, so no larger copy helps; give assembly .cfi directives, or record Go "
           "with -g";
}
