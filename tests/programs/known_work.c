/*
 * Work whose amount and stacks are known. It does each step of its command line in turn.
 *
 *     spin MILLIONS   that many instructions: 3/4 in main > heavy > spin, 1/4 in main > light >
 * spin zero MEGABYTES  reads them from /dev/zero hash NAME       has the kernel hash 256 KiB with
 * that algorithm call COUNT      calls getppid that often in each of itself, a thread and a child
 *     nap MS          blocks in main > nap
 *     cpu NUMBER      moves to that CPU
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <err.h>
#include <fcntl.h>
#include <linux/if_alg.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define FRAME __attribute__((noinline))
#define NO_TAIL_CALL() __asm__ volatile("")

static char buffer[1 << 16];

/* A leaf without a frame. Long rounds are quicker to emulate. */
FRAME static void spin(long instructions)
{
    long rounds = instructions / 50;
#ifdef __aarch64__
    __asm__ volatile("1: .rept 48; nop; .endr; subs %0, %0, 1; b.ne 1b" : "+r"(rounds) : : "cc");
#else
    __asm__ volatile("1: .rept 48; nop; .endr; dec %0; jnz 1b" : "+r"(rounds) : : "cc");
#endif
}

FRAME static void heavy(long millions)
{
    spin(millions * 750000);
    NO_TAIL_CALL();
}

FRAME static void light(long millions)
{
    spin(millions * 250000);
    NO_TAIL_CALL();
}

FRAME static void read_zeros(long megabytes)
{
    int fd = open("/dev/zero", O_RDONLY);

    for (long left = megabytes << 20; left > 0; left -= (long)sizeof(buffer))
        if (read(fd, buffer, sizeof(buffer)) < 0)
            err(1, "/dev/zero");
}

FRAME static void hash(const char *name)
{
    struct sockaddr_alg address = {.salg_family = AF_ALG, .salg_type = "hash"};
    int algorithm = socket(AF_ALG, SOCK_SEQPACKET, 0);

    strncpy((char *)address.salg_name, name, sizeof(address.salg_name) - 1);
    if (bind(algorithm, (struct sockaddr *)&address, sizeof(address)) < 0)
        err(1, "%s", name);
    for (int fd = accept(algorithm, NULL, NULL), i = 0; i < 4; i++)
        if (write(fd, buffer, sizeof(buffer)) < 0)
            err(1, "%s", name);
}

FRAME static void *call(void *count)
{
    for (long i = 0; i < *(long *)count; i++)
        getppid();
    return NULL;
}

FRAME static void call_in_family(long count)
{
    pthread_t thread;

    pthread_create(&thread, NULL, call, &count);
    pthread_join(thread, NULL);
    if (fork() == 0)
        _exit(call(&count) != NULL);
    wait(NULL);
    call(&count);
}

FRAME static void nap(long ms)
{
    usleep(ms * 1000);
    NO_TAIL_CALL();
}

static void move_to(long cpu)
{
    cpu_set_t one;

    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    if (sched_setaffinity(0, sizeof(one), &one) < 0)
        err(1, "CPU %ld", cpu);
}

int main(int argc, char **argv)
{
    for (char **step = argv + 1; step + 1 < argv + argc; step += 2) {
        long number = strtol(step[1], NULL, 10);

        if (strcmp(*step, "spin") == 0) {
            heavy(number);
            light(number);
        } else if (strcmp(*step, "zero") == 0) {
            read_zeros(number);
        } else if (strcmp(*step, "hash") == 0) {
            hash(step[1]);
        } else if (strcmp(*step, "call") == 0) {
            call_in_family(number);
        } else if (strcmp(*step, "nap") == 0) {
            nap(number);
        } else {
            move_to(number);
        }
    }
    return 0;
}
