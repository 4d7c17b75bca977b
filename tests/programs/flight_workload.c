/*
 * Does what lines on standard input say, and answers each. A page fault at page N of a fixed area
 * is sample number N, and the thread's name and the function tell who made it.
 *
 *   touch N     N faults in this thread      children N  N children, each with 3 faults
 *   threads N   N threads, each with 3       execs N     N children that exec, each with 3
 *   heirs N     N generations, each of which forks the next and exits; the last has 3 faults
 *   trigger     a write to `trigger`         pid         the answer is the process's id
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define AREA ((char *)0x2000000000)
#define AREA_SIZE (1UL << 34)

volatile long trigger;
static long next_page;

__attribute__((noinline)) static void touch(long count)
{
    long page_size = getpagesize();
    for (long i = 0; i < count; i++) {
        char *page = AREA + next_page++ * page_size;
        *(volatile char *)page = 1;
        madvise(page, page_size, MADV_DONTNEED);
    }
}

static void *touch_under_own_name(void *unused)
{
    char name[16];
    snprintf(name, sizeof(name), "n%ld", next_page);
    prctl(PR_SET_NAME, name);
    touch(3);
    return unused;
}

static void run_child(const char *program)
{
    char page[32];
    snprintf(page, sizeof(page), "%ld", next_page);
    if (fork() == 0) {
        if (program)
            execl(program, program, page, NULL);
        touch_under_own_name(NULL);
        _exit(0);
    }
    wait(NULL);
    next_page += 3;
}

static void run_heirs(long count)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    if (fork() == 0) {
        prctl(PR_SET_NAME, "founder");
        while (count-- > 0)
            if (fork() != 0)
                _exit(0);
        touch(3);
        _exit(0);
    }
    while (wait(NULL) > 0)
        continue;
    next_page += 3;
}

int main(int argc, char **argv)
{
    char line[64];
    pthread_t thread;

    if (mmap(AREA, AREA_SIZE, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0) != AREA)
        return 1;
    madvise(AREA, AREA_SIZE, MADV_NOHUGEPAGE);
    if (argc > 1) {
        next_page = atol(argv[1]);
        touch_under_own_name(NULL);
        return 0;
    }
    while (fgets(line, sizeof(line), stdin)) {
        long count = atol(line + strcspn(line, " "));
        if (!strncmp(line, "touch", 5))
            touch(count);
        else if (!strncmp(line, "trigger", 7))
            trigger++;
        else if (!strncmp(line, "heirs", 5))
            run_heirs(count);
        for (long i = 0; i < count; i++) {
            if (!strncmp(line, "threads", 7)) {
                pthread_create(&thread, NULL, touch_under_own_name, NULL);
                pthread_join(thread, NULL);
            } else if (!strncmp(line, "children", 8) || !strncmp(line, "execs", 5)) {
                run_child(strncmp(line, "execs", 5) ? NULL : argv[0]);
            }
        }
        printf("%ld\n", strncmp(line, "pid", 3) ? next_page : getpid());
        fflush(stdout);
    }
}
