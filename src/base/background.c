#include "base/background.h"

#include "base/pool.h"

#include <sys/eventfd.h>

int background_start(struct background *background, void *(*run)(void *), void *argument)
{
    background->stop_fd = eventfd(0, EFD_CLOEXEC);
    if (background->stop_fd < 0)
        return failure_errno("cannot start a thread");

    int result = thread_start(&background->thread, run, argument);
    background->is_started = result == 0;
    if (result < 0)
        close_variable(&background->stop_fd);
    return result;
}

void background_stop(struct background *background)
{
    if (!background->is_started)
        return;
    background->is_stopping = true;
    eventfd_write(background->stop_fd, 1);
    pthread_join(background->thread, NULL);
    close_variable(&background->stop_fd);
    background->is_started = false;
}
