// Calls, stores and writes a known number of times, then does a few more in a thread and a child.
#include <cstdio>
#include <fcntl.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

volatile long watched;

namespace shapes
{
void area(int)
{
}
void area(int, double)
{
}
void perimeter(int)
{
}
} // namespace shapes

extern "C" void tick()
{
    watched = 1;
}

int main()
{
    int sink = open("/dev/null", O_WRONLY);
    for (int i = 0; i < 30; i++) {
        tick();
        shapes::area(i, 0);
        shapes::perimeter(i);
        if (write(sink, "abcdefg", i < 10 ? 7 : 3) < 0)
            return 1;
    }
    std::thread(tick).join();
    pid_t child = fork();
    if (child == 0) {
        tick();
        _exit(0);
    }
    return child < 0 || waitpid(child, nullptr, 0) < 0;
}
