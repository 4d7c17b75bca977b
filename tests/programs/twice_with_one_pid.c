/*
 * Runs two commands, which "--" parts, under the same pid. In between it prints "ended" and waits
 * for a line. It needs root.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <linux/sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static pid_t run(char **words, pid_t wanted)
{
    struct clone_args arguments = {.exit_signal = SIGCHLD};

    if (wanted) {
        arguments.set_tid = (uintptr_t)&wanted;
        arguments.set_tid_size = 1;
    }
    pid_t pid = (pid_t)syscall(SYS_clone3, &arguments, sizeof(arguments));
    if (pid == 0) {
        execv(words[0] ?: "", words);
        _exit(1);
    }
    return pid < 0 ? pid : waitpid(pid, NULL, 0);
}

int main(int argc, char **argv)
{
    int second = 1;
    char line[16];

    while (second < argc - 1 && strcmp(argv[second], "--") != 0)
        second++;
    argv[second++] = NULL;

    pid_t pid = run(argv + 1, 0);
    if (pid < 0 || fputs("ended\n", stderr) < 0 || !fgets(line, sizeof(line), stdin))
        return 1;
    return run(argv + second, pid) != pid;
}
