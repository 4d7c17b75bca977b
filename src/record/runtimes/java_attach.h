/* Asks a HotSpot JVM for its map through the socket that jcmd uses. No call waits for the JVM. */
#pragma once

#include "symbols/jit_owner.h"

enum jvm_counter {
    JVM_COMPILED_SIZE,
    JVM_OPERATION_TIME,
    JVM_FULL_COLLECTIONS,
    JVM_CYCLE_PAUSES,
    JVM_COUNTER_COUNT,
};

struct jvm_link {
    pid_t pid;
    struct pid_holder holder;
    int tmp_fd;       /* its /tmp; -1 unless the trigger is there, or a request under way */
    int socket_fd;    /* -1 unless a request has been sent */
    bool has_trigger; /* the file that makes SIGQUIT open the socket, and not print all threads */
    bool lacks_frame_pointers; /* as far as is known */
    int counters_fd;           /* its hsperfdata file, or -1 until a request has found that */
    uint64_t written_size;     /* of all maps so far */
    const char *obstacle;      /* why the last request failed, or NULL */

    off_t offsets[JVM_COUNTER_COUNT]; /* in that file, or 0 */
    bool has_sweeper;
    int sweeper_fd;    /* that thread's schedstat, or -1 */
    uint64_t cleanups; /* at the last jvm_link_may_have_freed(), like the next */
    uint64_t operation_time;
};

/* Returns 1, or 0 if the process is gone. Release the link in any case. */
MUST_CHECK int jvm_link_open(struct jvm_link *link, pid_t pid);
void jvm_link_release(struct jvm_link *link);

/* How many bytes of code it has made since its start, or 0 if that is not known. */
uint64_t jvm_link_compiled_size(const struct jvm_link *link);

/* Whether code may have been freed since the last call or the first request, even if it is gone. */
bool jvm_link_may_have_freed(struct jvm_link *link);

enum jvm_progress {
    JVM_IS_BUSY, /* call again */
    JVM_HAS_WRITTEN,
    JVM_REFUSES,
    JVM_IS_GONE,
};

/* Starts a request, or takes the one under way a step further. Returns an enum jvm_progress. */
MUST_CHECK int jvm_link_ask_for_map(struct jvm_link *link);
