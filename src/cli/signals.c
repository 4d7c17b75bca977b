/* Ctrl-C, SIGTERM and SIGHUP while a command measures: they arrive at a descriptor. */
#include "cli/recording.h"

#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

static bool is_ignored(int signal)
{
    struct sigaction action;
    return sigaction(signal, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

int signals_hold(struct held_signals *signals)
{
    sigemptyset(&signals->held);
    sigaddset(&signals->held, SIGINT);
    sigaddset(&signals->held, SIGTERM);
    if (!is_ignored(SIGHUP)) /* as under nohup */
        sigaddset(&signals->held, SIGHUP);
    signals->fd = signalfd(-1, &signals->held, SFD_CLOEXEC);
    if (signals->fd < 0)
        return failure_errno("cannot listen for signals");

    /* If SIGCHLD came ignored, the kernel would discard the command's exit status. */
    signal(SIGCHLD, SIG_DFL);
    /* A closed pipe, or passing the limit on file size, is then a failed write like any other. */
    sigaddset(&signals->held, SIGPIPE);
    sigaddset(&signals->held, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &signals->held, &signals->previous);
    return 0;
}

void signals_release(struct held_signals *signals)
{
    while (sigtimedwait(&signals->held, NULL, &(struct timespec){0}) > 0)
        continue;
    sigprocmask(SIG_SETMASK, &signals->previous, NULL);
    close(signals->fd);
}

void signals_die_of(int signal_number)
{
    prctl(PR_SET_DUMPABLE, 0); /* the core that matters is the command's */
    signal(signal_number, SIG_DFL);
    raise(signal_number);
}
