/*
 * Records a command with its threads and children, or a target. The last stage is perf.data files,
 * or a queue for a live session.
 */
#pragma once

#include "base/notify.h"
#include "base/vec.h"
#include "kernel/target.h"
#include "record/flight/flight.h"

enum call_graph {
    CALL_GRAPH_NONE,
    CALL_GRAPH_FRAME_POINTERS,
    CALL_GRAPH_DWARF,
    CALL_GRAPH_LBR,
    CALL_GRAPH_AUTO, /* stack copies, unwound while recording */
};

/* A --filter, for the events of the list that was given last before it. */
struct record_filter {
    size_t lists_before;
    const char *text; /* NULL leaves out the recorder's own hits */
};

/* What is described of all that was there before the events were enabled. */
enum {
    SYNTHESIZE_TASKS = 1,
    SYNTHESIZE_MAPPINGS = 2,
    SYNTHESIZE_CGROUPS = 4,
    SYNTHESIZE_ALL = 7,
};

/* For a hardware trace. */
struct trace_choices {
    uint64_t area_size;   /* bytes for each CPU */
    bool takes_snapshots; /* keep only the end of the trace, when asked */
    bool snapshot_at_exit;
    uint64_t snapshot_size; /* at most; the whole area */
    bool is_per_thread; /* an area for each thread, where the hardware allows; needs no_inherit */
};

/* Zero asks for the default. */
struct record_options {
    const char *output;       /* "perf.data", and the earlier one OUTPUT.old; "-" is stdout */
    VEC(const char *) events; /* each a list in perf's syntax; cycles, or else cpu-clock */
    VEC(struct record_filter) filters;
    bool times_calls;         /* each event is a begin, and its end is recorded too */
    const char *call_end;     /* that end; the one that call_end_name() gives */
    uint64_t frequency;       /* samples a second; 4000 unless there is a period */
    uint64_t period;          /* events from one sample to the next */
    bool strict_frequency;    /* refuse a frequency above the kernel's limit, do not lower it */
    bool may_lower_frequency; /* it is a default, so it gives way if the rings are small */
    enum call_graph call_graph;
    uint32_t
        stack_copy_size; /* 8192 for CALL_GRAPH_DWARF; for CALL_GRAPH_AUTO, to suit the rings */
    uint16_t max_stack;  /* for CALL_GRAPH_FRAME_POINTERS; the kernel's limit */
    uint64_t ring_size;  /* bytes for each CPU; follows from the rate and size of samples */
    unsigned compression_level; /* of zstd; none */
    bool off_cpu;     /* also record blocked time; stacks are then CALL_GRAPH_AUTO by default */
    bool no_runtimes; /* CALL_GRAPH_AUTO does nothing for Python and the like */
    bool attaches_to_jvms; /* also to those that are not named by their pids */
    bool sample_cpu;
    bool no_build_ids;
    bool no_store; /* keep no copies of binaries */
    bool no_earlier_bpf;
    bool no_inherit; /* leave out threads and children */

    struct target_options target; /* what to measure in place of the command */
    uint64_t delay_ms;            /* before sampling starts, or RECORD_NO_START */
    uint64_t max_size;            /* of the output, at which recording ends; none */
    bool tail_synthesize;         /* describe running processes at the end, not at the start */
    uint64_t unsynthesized;       /* SYNTHESIZE_ bits */
    uint64_t real_time_priority;  /* under SCHED_FIFO, for draining; none */
    const char *threads;          /* that drain, as pump_layout_parse() takes it; the recorder's */
    bool is_unbuffered;           /* each sample wakes the recorder */
    bool is_verbose;              /* a note shows each event as it was opened */

    struct trace_choices trace;
    bool saves_kcore; /* the output is a folder, with a copy of the kernel's code */

    uint64_t sample_fields; /* further PERF_SAMPLE_ bits, of those that need no other setting */
    uint64_t branches;      /* PERF_SAMPLE_BRANCH_ bits */
    uint64_t interrupt_registers;
    uint64_t user_registers;
    enum event_choice data_mappings;
    bool needs_precision; /* P holds with stack copies too, as only it gives data addresses */
    bool has_clock;
    int clock;
    bool no_period;
    bool no_samples;
    bool all_user;
    bool all_kernel;
    bool user_callchains;
    bool kernel_callchains;
    bool thread_counts;
    bool running_time;
    bool switch_events;
    bool namespaces;

    struct flight_options flight;
    struct capturer *capturer; /* or NULL; the event that it writes to is among the others */
    bool marks_gaps; /* a ring that is about to lose samples gets a PERF_RECORD_LOST of none */

    bool is_live;     /* the last stage is a queue; see recorder_outlet() */
    bool is_embedded; /* in the program that it records, whose threads keep their priority */
    bool keeps_command_off_terminal;
    bool leaves_session;       /* by setsid(), once the command has been forked */
    char *const *command_line; /* for the file's header; ends with NULL */
    const struct notifier *notifier;
};

#define DEFAULT_STACK_COPY_SIZE 8192
#define MAX_STACK_COPY_SIZE 65528
#define MAX_RING_SIZE (UINT64_C(4) << 30)
#define RECORD_DEFAULT_OUTPUT "perf.data"
#define RECORD_NO_START UINT64_MAX      /* as a delay: until the events are enabled */
#define RECORD_MAX_FREQUENCY UINT64_MAX /* as a frequency: whatever the kernel allows */

struct record_result {
    /*
     * As from waitpid(). If the command could not be run, recorder_run() fails and this is the
     * exit that a shell would give: 127 if it was not found, otherwise 126.
     */
    int wait_status;
    bool was_signalled; /* that ended the recording */
    uint64_t samples;
    uint64_t lost;
    uint64_t file_size; /* of all files */
    uint64_t file_count;
    bool has_timestamps; /* not just the output was written */
};

/*
 * Records until `command`, which ends with NULL, exits. With a target it may be empty. If the
 * target exits or the output is full first, the command gets SIGTERM and counts as a success.
 *
 * `signal_fd` is -1, or a signalfd. The first signal to arrive there ends the recording. Each is
 * passed on to the command, unless the terminal sent it there too, and SIGTERM follows if the
 * command still runs a second later. The command starts with no signal blocked, and is waited for.
 */
MUST_CHECK int recorder_run(const struct record_options *options, char *const *command,
                            int signal_fd, struct record_result *result);

/* Refuses the options and events that recorder_run() would before it opens anything. */
MUST_CHECK int recorder_check(const struct record_options *options);

/* The rest is recorder_run() in steps, for a caller with work of its own. */
struct recorder;

/* The arguments outlive it. The command does not run yet, and no file is replaced. */
MUST_CHECK int recorder_open(const struct record_options *options, char *const *command,
                             int signal_fd, struct recorder **recorder);

/* Runs the command, and drains the rings on a thread. A live session reads its queue by now. */
MUST_CHECK int recorder_start(struct recorder *recorder);

/* Ends sampling, if it still goes on, and then the command. It may be called again. */
MUST_CHECK int recorder_stop(struct recorder *recorder, struct record_result *result);

/* Without a stop, it ends the command and completes no file. */
void recorder_free(struct recorder *recorder);
DEFINE_AUTO(recorder)

/* What a live session needs. It lives as long as the recorder. */
struct live_outlet {
    const struct header *header;
    struct record_queue *queue; /* gets whole rounds */
    struct held_files *held;
    int ended_fd; /* readable once sampling has ended */
};

struct live_outlet recorder_outlet(struct recorder *recorder);

/* Gives a live session all that has happened until now, losses and unfinished waits included. */
MUST_CHECK int recorder_catch_up(struct recorder *recorder);
