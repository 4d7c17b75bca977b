/*
 * A process to attach to: attachable IDLE_THREADS. It prints a line once they wait. Then each
 * letter on its input is a job, answered by a line with the id of the thread that did it. A job
 * faults on PAGES pages: m in the main thread, o in an old thread, n in a new one. With g the
 * main thread grows the process by 300 old threads, one each 200 us, and with x it exits alone.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    PAGES = 50
};

static sem_t go, done;

static void touch(void)
{
    size_t page = (size_t)getpagesize();
    volatile char *memory =
        mmap(NULL, PAGES * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < PAGES; i++)
        memory[i * page] = 1;
    munmap((void *)memory, PAGES * page);
    printf("%d\n", gettid());
}

static void *work_when_told(void *unused)
{
    sem_wait(&go);
    touch();
    sem_post(&done);
    pause();
    return unused;
}

static void start_thread(const char *name)
{
    pthread_attr_t attr;
    pthread_t thread;

    pthread_attr_init(&attr);
    pthread_attr_setstacksize(&attr, 128 << 10);
    if (pthread_create(&thread, &attr, work_when_told, NULL))
        exit(1);
    pthread_setname_np(thread, name);
}

static void *serve(void *unused)
{
    for (int job; (job = getchar()) != EOF;) {
        pthread_t heir;
        if (job == 'm')
            touch();
        if (job == 'n')
            start_thread("new");
        if (job == 'n' || job == 'o') {
            sem_post(&go);
            sem_wait(&done);
        }
        for (int i = 0; job == 'g' && i < 300; i++) {
            start_thread("old");
            usleep(200);
        }
        if (job == 'x' && pthread_create(&heir, NULL, serve, NULL) == 0)
            pthread_exit(unused);
    }
    exit(0);
}

int main(int count, char **arguments)
{
    setlinebuf(stdout);
    sem_init(&go, 0, 0);
    sem_init(&done, 0, 0);
    for (int i = count > 1 ? atoi(arguments[1]) : 0; i > 0; i--)
        start_thread("old");
    puts("ready");
    serve(NULL);
}
