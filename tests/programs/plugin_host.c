/*
 * plugin_host HOW LIBRARY MILLISECONDS...: runs each library in turn, under its name as the
 * thread's. HOW is the way to load it:
 *
 *   overwrite   copied over plugin.so
 *   backdate    the same, with a modification time long ago
 *   delete      the same, and deleted once it is loaded
 *   memfd       from a file in memory that stays open
 *   inside      LIBRARY is FILE:PAGE:ENTRY, and two pages of FILE are mapped from PAGE on
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static void spin(void (*run)(void), long milliseconds)
{
    for (clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000); clock() < end;)
        run();
    /* Long enough for a recorder on a busy machine to see it. */
    if (milliseconds >= 100)
        usleep(200000);
}

static void run_inside(char *place, long milliseconds)
{
    int fd = open(strtok(place, ":"), O_RDONLY);
    long page = atol(strtok(NULL, ":"));
    char *code = mmap(NULL, 2 * getpagesize(), PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, page);

    spin((void (*)(void))(code + atol(strtok(NULL, ":")) - page), milliseconds);
}

static void run_copy(const char *how, const char *source, long milliseconds)
{
    char path[32] = "./plugin.so";
    int is_in_memory = strcmp(how, "memfd") == 0;
    int fd =
        is_in_memory ? memfd_create("plugin", 0) : open(path, O_CREAT | O_TRUNC | O_WRONLY, 0700);

    if (sendfile(fd, open(source, O_RDONLY), NULL, 1 << 24) < 0)
        exit(1);
    if (strcmp(how, "backdate") == 0)
        futimens(fd, (struct timespec[]){{1, 0}, {1, 0}});
    if (is_in_memory)
        snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    else
        close(fd);

    void *library = dlopen(path, RTLD_NOW);
    if (strcmp(how, "delete") == 0)
        unlink(path);
    spin((void (*)(void))dlsym(library, "run"), milliseconds);
    dlclose(library);
}

int main(int argc, char **argv)
{
    /* A recorder looks less often when nothing is new. */
    usleep(300000);
    for (int i = 2; i + 1 < argc; i += 2) {
        prctl(PR_SET_NAME, argv[i]);
        if (strcmp(argv[1], "inside") == 0)
            run_inside(argv[i], atol(argv[i + 1]));
        else
            run_copy(argv[1], argv[i], atol(argv[i + 1]));
    }
    return 0;
}
