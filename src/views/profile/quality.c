#include "views/profile/quality.h"

#include "base/map.h"
#include "session/unwind/rule.h"

enum {
    NOTABLE_PERCENT = 5,
    NOTABLE_SAMPLES = 10, /* fewer say nothing of the recording */
    KERNEL_MAX_DEPTH = 127,
    LARGEST_STACK_COPY = 65528,
};

struct fault {
    uint64_t samples;
    struct map by_binary; /* struct binary * -> samples */
};

enum ending {
    ENDING_NOT_LOOKED_UP,
    ENDING_UNMAPPED,
    ENDING_SOUND,
    ENDING_LACKS_FRAME_POINTER,
};

struct quality {
    const struct session *session;
    const struct notifier *notifier;
    uint64_t samples;
    struct fault unnamed;
    struct fault cut;
    struct fault broken;
    uint64_t at_frame_limit; /* the samples among those that are cut */
    bool could_copy_more;    /* of a stack that is cut */
    uint8_t *endings;        /* by location id */
};

static void quality_release(struct quality *quality)
{
    map_release(&quality->unnamed.by_binary);
    map_release(&quality->cut.by_binary);
    map_release(&quality->broken.by_binary);
    free(quality->endings);
}

static int fault_add(struct fault *fault, const struct location *location, uint64_t samples)
{
    uint64_t key = (uintptr_t)location->key.binary;

    fault->samples += samples;
    return samples ? map_put(&fault->by_binary, key, map_get(&fault->by_binary, key) + samples) : 0;
}

static bool is_c_library(const struct binary_spec *spec)
{
    static const char *const names[] = {"libc.so", "libc-", "libpthread", "ld-"};

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (starts_with(spec->short_name, names[i]))
            return true;
    }
    return false;
}

static bool starts_threads(const char *function)
{
    static const char *const names[] = {"__libc_start",   "start_thread",  "runtime.goexit",
                                        "runtime.mstart", "runtime.mcall", "runtime.rt0_go"};

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (starts_with(function, names[i]))
            return true;
    }
    return false;
}

/* What it means for a chain of frame pointers to end here. A whole one ends where threads start. */
static int judge_ending(struct location *location, uint8_t *ending)
{
    const struct binary_spec *spec = binary_spec(location->key.binary);
    const struct symbol *symbol;
    uint64_t rule;

    *ending =
        spec->kind == BINARY_UNMAPPED || spec->kind == BINARY_NONE ? ENDING_UNMAPPED : ENDING_SOUND;
    if (spec->kind != BINARY_FILE || (location->key.follows_call && is_c_library(spec)))
        return 0;
    TRY(location_symbol(location, &symbol));
    if (symbol && starts_threads(symbol->name))
        return 0;
    TRY(location_rule(location, &rule));
    if (rule_is_packed(rule) && rule_kind(rule) == RULE_FROM_SP)
        *ending = ENDING_LACKS_FRAME_POINTER;
    return 0;
}

static int check_chain(struct quality *quality, const struct profile_row *row)
{
    for (uint32_t i = row->depth; i-- > 0;) {
        uint32_t id = row->stack[i];
        uint8_t *ending = &quality->endings[id];

        if (*ending == ENDING_NOT_LOOKED_UP)
            TRY(judge_ending(session_location(quality->session, id), ending));
        if (*ending == ENDING_LACKS_FRAME_POINTER)
            return fault_add(&quality->broken, session_location(quality->session, id),
                             row->samples);
        if (*ending == ENDING_SOUND)
            break;
    }
    return 0;
}

static bool follows_frame_pointers(const struct event *event)
{
    return !event->is_synthesized && !event_has_stack_copies(event) &&
           !(event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK);
}

static int check_row(struct quality *quality, const struct profile_row *row)
{
    uint64_t max_depth = session_options(quality->session)->max_stack ?: KERNEL_MAX_DEPTH;
    const struct symbol *symbol;

    quality->samples += row->samples;
    TRY(location_symbol(row->location, &symbol));
    if (!symbol)
        TRY(fault_add(&quality->unnamed, row->location, row->samples));
    if (row->is_cut && follows_frame_pointers(row->event) &&
        row->depth >= event_frame_limit(row->event))
        quality->at_frame_limit += row->samples;
    else if (row->is_cut && row->event->attr.sample_stack_user < LARGEST_STACK_COPY)
        quality->could_copy_more = true;
    if (row->is_cut && row->depth)
        return fault_add(&quality->cut,
                         session_location(quality->session, row->stack[row->depth - 1]),
                         row->samples);
    return row->depth < max_depth && follows_frame_pointers(row->event) ? check_chain(quality, row)
                                                                        : 0;
}

static bool is_notable(uint64_t part, uint64_t whole)
{
    return part >= NOTABLE_SAMPLES && (double)part * 100 >= (double)whole * NOTABLE_PERCENT;
}

static void add_share(struct text *text, uint64_t part, uint64_t whole)
{
    text_add_fixed(text, (double)part * 100 / (double)whole, 0, 0);
    text_add_char(text, '%');
}

/* Adds "N% WHAT, most in BINARY" and returns that binary, or NULL if the fault is too small. */
static const struct binary_spec *describe(struct text *text, const struct fault *fault,
                                          uint64_t whole, const char *what)
{
    const struct binary_spec *worst = NULL;
    uint64_t most = 0;

    map_each(slot, &fault->by_binary) {
        const struct binary_spec *spec = binary_spec((struct binary *)(uintptr_t)slot->key);
        if (!worst || slot->value > most ||
            (slot->value == most && strcmp(spec->path, worst->path) < 0)) {
            worst = spec;
            most = slot->value;
        }
    }
    if (!worst || !is_notable(fault->samples, whole))
        return NULL;
    add_share(text, fault->samples, whole);
    text_printf(text, " of the samples %s, ", what);
    add_share(text, most, whole);
    text_add(text, " in ");
    text_add_name(text, worst->kind == BINARY_FILE ? worst->path : worst->short_name);
    text_add(text, "; ");
    return worst;
}

static const char *advice_for_file(const struct binary_spec *spec)
{
    if (access(spec->path, R_OK) < 0)
        return "give a copy of that file with --symbol-dir";
    if (!starts_with(spec->path, "/usr/") && !starts_with(spec->path, "/lib"))
        return "do not strip it, or give the recorded build or its debug file with --symbol-dir";
    if (is_c_library(spec))
        return "install libc6-dbg or glibc-debuginfo, or set DEBUGINFOD_URLS";
    return "install its package's -dbgsym or -debuginfo, or set DEBUGINFOD_URLS";
}

static const char *advice_for_names(const struct binary_spec *spec, bool is_from_pipe)
{
    switch (spec->kind) {
    case BINARY_FILE:
        return advice_for_file(spec);
    case BINARY_JIT:
        if (is_from_pipe)
            return "save the stream to a file, since the JIT's map comes last, and have the "
                   "runtime write one, as with node --perf-prof";
        return "have the runtime list its code: node --perf-prof, or java "
               "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit";
    case BINARY_KERNEL:
    case BINARY_MODULE:
        return "give the recorded kernel's symbols with --kallsyms or --vmlinux";
    case BINARY_VDSO:
        return "its inner functions are named only in the kernel's debug package";
    default:
        return "the recording does not say what code was there; if it is the kernel's, record as "
               "root";
    }
}

static const char *advice_for_cuts(const struct quality *quality)
{
    if (quality->at_frame_limit > quality->cut.samples / 2)
        return "it has as many frames as the kernel records, so raise kernel.perf_event_max_stack "
               "and use --call-graph fp,DEPTH, or record with --call-graph auto";
    if (quality->could_copy_more)
        return "copy more of it, as with --call-graph dwarf,65528";
    return "no copy can be larger, so build with -fno-omit-frame-pointer and record with -g";
}

static void send(const struct quality *quality, struct text *text, const char *advice)
{
    notify(quality->notifier, "%s%s", text_string(text), advice);
    text->size = 0;
}

int quality_note(const struct profile *profile)
{
    return quality_note_to(profile, session_options(profile->session)->notifier);
}

int quality_note_to(const struct profile *profile, const struct notifier *notifier)
{
    CLEANUP(quality_release) struct quality quality = {profile->session, notifier};
    AUTO_TEXT struct text text = {0};
    bool is_from_pipe = !session_options(profile->session)->symbols.recorded_by;

    quality.endings = mem_zeroed(session_location_count(profile->session), sizeof(uint8_t));
    if (!quality.endings)
        return -ENOMEM;
    vec_each(row, &profile->rows)
        TRY(check_row(&quality, row));

    const struct binary_spec *unnamed =
        describe(&text, &quality.unnamed, quality.samples, "have no name");
    if (unnamed)
        send(&quality, &text, advice_for_names(unnamed, is_from_pipe));
    if (describe(&text, &quality.cut, quality.samples, "have a stack that is cut"))
        send(&quality, &text, advice_for_cuts(&quality));
    if (describe(&text, &quality.broken, quality.samples,
                 "have a stack that ends in code without frame pointers"))
        send(&quality, &text,
             "record with --call-graph auto, or build with -fno-omit-frame-pointer");
    return text_status(&text);
}
