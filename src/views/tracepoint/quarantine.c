#include "views/tracepoint/quarantine.h"

#include "base/lack_of_memory.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static const struct itimerval CPU_TIME_FOR_ONE = {.it_value.tv_sec = 1};

/* Shared with the child. */
struct progress {
    size_t finished;
    bool lacked_memory;
    bool passed[];
};

/* A fault whose signal is blocked kills the process, whatever handler the program has. */
static void die_quietly_on_faults(void)
{
    sigset_t blocked;

    signal(SIGABRT, SIG_DFL);
    signal(SIGVTALRM, SIG_DFL);
    sigfillset(&blocked);
    sigdelset(&blocked, SIGVTALRM);
    pthread_sigmask(SIG_SETMASK, &blocked, NULL);
    prctl(PR_SET_DUMPABLE, 0);
    close(STDERR_FILENO);
}

static int run_child(quarantined_attempt *attempt, void *context, size_t count,
                     volatile struct progress *progress)
{
    pid_t child = fork();
    if (child < 0)
        return failure_errno("cannot start a process to check the tracepoint formats");
    if (child > 0) {
        /* If the program reaps all its children itself, this fails, but only after the end. */
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
        return 0;
    }

    die_quietly_on_faults();
    for (size_t index = progress->finished; index < count; progress->finished = ++index) {
        setitimer(ITIMER_VIRTUAL, &CPU_TIME_FOR_ONE, NULL);
        if (LACKED_MEMORY(!(progress->passed[index] = attempt(context, index))))
            progress->lacked_memory = true;
    }
    _exit(0);
}

int quarantine_run(quarantined_attempt *attempt, void *context, size_t count, bool *passed)
{
    size_t size = sizeof(struct progress) + count * sizeof(*passed);
    struct progress *progress =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (progress == MAP_FAILED)
        return out_of_memory();

    /* The step passes over the attempt that killed a child. */
    int result = 0;
    for (; progress->finished < count && result == 0; progress->finished++)
        result = run_child(attempt, context, count, progress);
    if (progress->lacked_memory)
        result = out_of_memory();
    memcpy(passed, progress->passed, count * sizeof(*passed));
    munmap(progress, size);
    return result;
}
