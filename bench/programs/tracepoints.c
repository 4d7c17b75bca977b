/* Makes system calls, allocates in the kernel and sleeps, for as many rounds as it is told. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 0; left > 0; left--) {
        close(open("/dev/null", O_RDONLY));
        if (left % 16 == 0)
            usleep(1);
    }
    return 0;
}
