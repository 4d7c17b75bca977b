/* Ctrl-C, SIGTERM and SIGHUP while a command measures: they arrive at a descriptor. */
#pragma once

#include "base/error.h"

#include <signal.h>

struct held_signals {
    int fd; /* a signalfd */
    sigset_t held;
    sigset_t previous;
};

MUST_CHECK int signals_hold(struct held_signals *signals);

/* Signals work as usual again. Those still pending were meant for the measurement, and are lost. */
void signals_release(struct held_signals *signals);

/* A shell stops a script at Ctrl-C only if the child died of the signal. */
void signals_die_of(int signal_number);
