/*
 * Linked into an arm64 program that runs under an emulator, this stands in for the kernel: on each
 * tick it writes a struct snapshot to standard output.
 */
#ifdef __aarch64__
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

extern char **environ;

struct snapshot {
    uint64_t trampoline; /* where signal handlers return to */
    uint64_t stack_size;
    uint64_t registers[33];
    char stack[16384];
};

static void take_snapshot(int number, siginfo_t *info, void *context)
{
    const mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;
    struct snapshot snapshot = {.trampoline = (uintptr_t)__builtin_return_address(0)};

    /* The environment lies above the first stack, and a thread's descriptor above its own. */
    uint64_t to_environment = (uintptr_t)environ - machine->sp;
    uint64_t to_descriptor = pthread_self() - machine->sp;
    uint64_t size = to_environment < to_descriptor ? to_environment : to_descriptor;

    snapshot.stack_size = size < sizeof(snapshot.stack) ? size : sizeof(snapshot.stack);
    memcpy(snapshot.registers, machine->regs, sizeof(machine->regs));
    snapshot.registers[31] = machine->sp;
    snapshot.registers[32] = machine->pc;
    memcpy(snapshot.stack, (void *)machine->sp, snapshot.stack_size);
    if (write(STDOUT_FILENO, &snapshot, sizeof(snapshot)) != sizeof(snapshot))
        _exit(1);
}

__attribute__((constructor)) static void start_sampling(void)
{
    struct sigaction action = {.sa_sigaction = take_snapshot, .sa_flags = SA_SIGINFO | SA_RESTART};

    sigaction(SIGPROF, &action, NULL);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
}
#endif
