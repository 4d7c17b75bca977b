/*
 * HotSpot writes its map only on request, and whole. A JVM that perk starts is told to do so at its
 * exit. Any JVM is also asked now and then, since it may be killed, and when the recording ends.
 * A map holds until the JVM next frees code, so that time goes into the recording too.
 */
#include "record/keep/watcher.h"
#include "record/runtimes/java_attach.h"
#include "record/runtimes/map_request.h"

#include <poll.h>

#define LEAST_INTERVAL (500 * NS_PER_MS)
#define BURST_INTERVAL (100 * NS_PER_MS)
#define FIRST_WAIT NS_PER_SECOND /* for one that writes a map at its exit */
#define LAST_PATIENCE (3 * NS_PER_SECOND)

enum {
    POLL_MS = 2,
    STALE_PARTS = 16,     /* a stale map is replaced within one of these of the time so far */
    BURST_SIZE = 1 << 20, /* of new code; Java 17 frees code each time that much is dead */
    MAX_WRITTEN_SIZE = 24 << 20, /* of a JVM's maps, past which it is asked only at intervals */
};

static const struct map_recipe recipe = {
    .binaries = {"libjvm.so"},
    .variable = "JAVA_TOOL_OPTIONS",
    /*
     * Without the first, a JVM that lacks one of the others would not start. The last puts off
     * using an address again, so that a map is right for longer, but lets no code cache fill up.
     */
    .value = "-XX:+IgnoreUnrecognizedVMOptions -XX:+UnlockDiagnosticVMOptions "
             "-XX:+DumpPerfMapAtExit -XX:+PreserveFramePointer -XX:SweeperThreshold=25",
    .is_list = true,
    .writes_at_exit = true,
    .flags = {"+DumpPerfMapAtExit"},
};

struct jvm {
    struct jvm_link link;
    uint64_t seen_at;
    uint64_t due_at;
    uint64_t asked_at;
    uint64_t compiled_size; /* by then */
    uint64_t checked_at;    /* for freed code, by CLOCK_REALTIME */
    bool is_freeing;        /* at that check */
    bool has_freed;         /* since it was asked */
    bool is_busy;
    bool is_last_request;
    bool has_written;
};

struct java {
    const struct record_options *options;
    void *request; /* a struct map_request */
    struct jit_files *files;
    VEC(struct jvm) jvms;
    bool is_ending;
    bool has_noted_target;
    bool has_noted_gaps;
    bool has_noted_obstacle;
};

static void free_java(void *state)
{
    struct java *java = state;

    vec_each(jvm, &java->jvms)
        jvm_link_release(&jvm->link);
    vec_release(&java->jvms);
    map_request_free(java->request);
    free(java);
}

static int open_java(const struct record_options *options, void **state)
{
    AUTO_FREE struct java *java = TRY_MEMORY(mem_new(struct java));

    java->options = options;
    TRY(map_request_open(&recipe, options, &java->request));
    *state = TAKE(java);
    return 0;
}

static int add_variables(void *state, variable_list *variables)
{
    return map_request_add_variable(((struct java *)state)->request, variables);
}

static void see_jit_files(void *state, struct jit_files *files)
{
    ((struct java *)state)->files = files;
}

static bool is_first(bool *has_happened)
{
    bool had_happened = *has_happened;

    *has_happened = true;
    return !had_happened;
}

static bool may_attach(const struct java *java)
{
    const struct target_options *target = &java->options->target;

    return java->options->attaches_to_jvms || target->pids || target->tids ||
           !target_names_any(target);
}

static int see_mapping(void *state, const struct mmap_record *mmap)
{
    struct java *java = state;

    if (!map_request_matches(java->request, mmap))
        return 0;
    if (!may_attach(java)) {
        if (is_first(&java->has_noted_target))
            notify(java->options->notifier,
                   "process %d runs Java; pass --attach-jvms to ask each JVM for the names of its "
                   "methods",
                   mmap->pid);
        return 0;
    }
    vec_each(known, &java->jvms) {
        if (known->link.pid == mmap->pid)
            return 0;
    }
    TRY(map_request_adopt(java->request, mmap->pid));

    struct jvm jvm = {.seen_at = clock_now(CLOCK_MONOTONIC)};
    if (map_request_is_in_environment(java->request) && !java->options->is_live)
        jvm.due_at = jvm.seen_at + FIRST_WAIT;
    int is_running = jvm_link_open(&jvm.link, mmap->pid);
    return is_running <= 0 ? is_running : vec_push(&java->jvms, jvm);
}

static void note_obstacle(struct java *java, const struct jvm_link *link)
{
    if (link->obstacle && is_first(&java->has_noted_obstacle))
        notify(java->options->notifier, "Java methods of process %d may have no names, since %s",
               link->pid, link->obstacle);
}

static void check_for_freed_code(struct java *java, struct jvm *jvm)
{
    uint64_t now = clock_now(CLOCK_REALTIME);

    jvm->is_freeing = jvm_link_may_have_freed(&jvm->link) && (jvm->has_written || jvm->is_busy);
    if (jvm->is_freeing)
        jit_files_see_stale_map(java->files, jvm->link.pid, jvm->checked_at);
    jvm->has_freed |= jvm->is_freeing;
    jvm->checked_at = now;
}

/*
 * Code that comes and goes between two maps has no name, so a burst of compiling hastens them. So
 * does a cleanup, once it is over, since a stale map names nothing if it turns out to be the last.
 */
static bool is_due(const struct java *java, const struct jvm *jvm, uint64_t now)
{
    /* The recipe makes code last longer. */
    uint64_t pause = map_request_is_in_environment(java->request) ? LEAST_INTERVAL : BURST_INTERVAL;

    if (now >= jvm->due_at || jvm->is_busy || java->is_ending)
        return true;
    if (jvm->link.written_size >= MAX_WRITTEN_SIZE)
        return false;
    if (jvm->has_freed && !jvm->is_freeing &&
        now - jvm->asked_at >= MAX(BURST_INTERVAL, (now - jvm->seen_at) / STALE_PARTS))
        return true;
    return now - jvm->asked_at >= pause &&
           jvm_link_compiled_size(&jvm->link) >= jvm->compiled_size + BURST_SIZE;
}

/* Returns 1 if there is nothing more to ask of it. */
static int serve(struct java *java, struct jvm *jvm, uint64_t now)
{
    check_for_freed_code(java, jvm);
    if (!is_due(java, jvm, now))
        return false;

    int progress = jvm_link_ask_for_map(&jvm->link);
    TRY(progress);
    if (!jvm->is_busy) {
        jvm->is_last_request = java->is_ending;
        jvm->asked_at = now;
        jvm->has_freed = jvm->is_freeing;
        jvm->compiled_size = jvm_link_compiled_size(&jvm->link);
    }
    jvm->is_busy = progress == JVM_IS_BUSY;
    if (jvm->is_busy)
        return false;
    if (progress == JVM_IS_GONE) {
        if (!jvm->has_written && !map_request_is_in_environment(java->request))
            note_obstacle(java, &jvm->link);
        return true;
    }
    if (progress == JVM_HAS_WRITTEN && is_first(&jvm->has_written))
        TRY(jit_files_see_asked_map(java->files, jvm->link.pid));
    if (jvm->has_written && jvm->link.lacks_frame_pointers && is_first(&java->has_noted_gaps))
        notify(java->options->notifier,
               "the stacks of process %d have gaps; run java with -XX:+PreserveFramePointer",
               jvm->link.pid);
    if (jvm->is_last_request)
        note_obstacle(java, &jvm->link);

    /* Less and less is compiled as a program runs, and each map takes room in the recording. */
    jvm->due_at = now + MAX(LEAST_INTERVAL, (now - jvm->seen_at) / 2);
    return jvm->is_last_request;
}

static int serve_all(struct java *java)
{
    for (size_t i = java->jvms.count; i--;) {
        int is_done = serve(java, &java->jvms.items[i], clock_now(CLOCK_MONOTONIC));

        TRY(is_done);
        if (!is_done)
            continue;
        jvm_link_release(&java->jvms.items[i].link);
        java->jvms.items[i] = java->jvms.items[--java->jvms.count];
    }
    return 0;
}

static int end_round(void *state)
{
    struct java *java = state;

    /* The rings are drained once more after the end, which may show a JVM for the first time. */
    if (!java->is_ending)
        TRY(serve_all(java));
    return map_request_end_round(java->request);
}

static int end_recording(void *state)
{
    struct java *java = state;
    uint64_t deadline = clock_now(CLOCK_MONOTONIC) + LAST_PATIENCE;

    java->is_ending = true;
    while (java->jvms.count && clock_now(CLOCK_MONOTONIC) < deadline) {
        TRY(serve_all(java));
        poll(NULL, 0, POLL_MS);
    }
    vec_each(jvm, &java->jvms)
        note_obstacle(java, &jvm->link);
    return 0;
}

const struct runtime_hooks java_runtime = {
    .open = open_java,
    .free = free_java,
    .add_variables = add_variables,
    .see_jit_files = see_jit_files,
    .see_mapping = see_mapping,
    .end_round = end_round,
    .end_recording = end_recording,
};
