/* Faults once on each of N pages. With a second argument, its parent is stopped meanwhile. */
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static __attribute__((noinline)) void touch(volatile char *pages, size_t size, size_t page_size)
{
    for (size_t offset = 0; offset < size; offset += page_size)
        pages[offset] = 1;
}

int main(int argc, char **argv)
{
    size_t size = strtoul(argv[1], NULL, 10) * getpagesize();
    char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(pages, size, MADV_NOHUGEPAGE);

    if (argc > 2)
        kill(getppid(), SIGSTOP);
    touch(pages, size, getpagesize());
    if (argc > 2)
        kill(getppid(), SIGCONT);
    return 0;
}
