/* Starts so many threads, one after another. Each causes a page fault. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

static void *touch(void *page)
{
    *(volatile char *)page = 1;
    return NULL;
}

int main(int argc, char **argv)
{
    size_t count = argc > 1 ? strtoul(argv[1], NULL, 10) : 1;

    for (size_t i = 0; i < count; i++) {
        void *page = mmap(NULL, 1, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        pthread_t thread;
        if (page == MAP_FAILED || pthread_create(&thread, NULL, touch, page) != 0)
            return 1;
        pthread_join(thread, NULL);
    }
    return 0;
}
