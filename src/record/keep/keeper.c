#include "record/keep/keeper.h"

#include "base/clock.h"
#include "base/pool.h"

#include <sys/stat.h>

/* Trimming looks at every entry, which is too much to do after each of thousands of files. */
enum {
    BYTES_BETWEEN_TRIMS = 64 << 20
};

void keeper_init(struct keeper *keeper, const struct notifier *notifier)
{
    keeper->notifier = notifier;
    keeper->start_time = clock_now(CLOCK_REALTIME_COARSE);
    pthread_mutex_init(&keeper->lock, NULL);
    pthread_cond_init(&keeper->changed, NULL);
}

static int trim(struct keeper *keeper)
{
    keeper->has_trimmed = true;
    keeper->untrimmed_bytes = 0;
    return store_trim(keeper->start_time);
}

static int add_to_store(struct keeper *keeper, const struct file_to_keep *file)
{
    struct stat status;

    TRY(store_add(file->name.text, file->fd, &file->version, file->origin));
    keeper->untrimmed_bytes += fstat(file->fd, &status) == 0 && status.st_size
                                   ? (uint64_t)status.st_size
                                   : BYTES_BETWEEN_TRIMS; /* /proc tells no size */
    return keeper->has_trimmed && keeper->untrimmed_bytes < BYTES_BETWEEN_TRIMS ? 0 : trim(keeper);
}

static void complain(struct keeper *keeper)
{
    if (!keeper->has_complained)
        notify(keeper->notifier,
               "a binary is not kept, so its names will be lost when it changes: %s",
               failure_message());
    keeper->has_complained = true;
}

static void *copy_all(void *context)
{
    struct keeper *keeper = context;

    pthread_mutex_lock(&keeper->lock);
    while (keeper->copied < keeper->added || !keeper->is_closing) {
        if (keeper->copied == keeper->added) {
            pthread_cond_wait(&keeper->changed, &keeper->lock);
            continue;
        }
        const struct file_to_keep *file = &keeper->queue[keeper->copied % KEEPER_QUEUE_SIZE];
        pthread_mutex_unlock(&keeper->lock);
        if (add_to_store(keeper, file) < 0)
            complain(keeper);
        close(file->fd);
        pthread_mutex_lock(&keeper->lock);
        keeper->copied++;
    }
    pthread_mutex_unlock(&keeper->lock);
    return NULL;
}

static size_t count_uncopied(struct keeper *keeper)
{
    pthread_mutex_lock(&keeper->lock);
    size_t count = keeper->added - keeper->copied;
    pthread_mutex_unlock(&keeper->lock);
    return count;
}

bool keeper_has_room(struct keeper *keeper)
{
    return count_uncopied(keeper) < KEEPER_QUEUE_SIZE;
}

bool keeper_is_idle(struct keeper *keeper)
{
    return count_uncopied(keeper) == 0;
}

int keeper_add(struct keeper *keeper, struct store_name name, int fd, const char *origin)
{
    AUTO_CLOSE int taken = fd;
    struct file_version version;

    TRY(file_version_of(fd, &version));
    if (!keeper->has_thread) {
        keeper->is_closing = false;
        TRY(thread_start(&keeper->thread, copy_all, keeper));
        keeper->has_thread = true;
    }
    pthread_mutex_lock(&keeper->lock);
    keeper->queue[keeper->added++ % KEEPER_QUEUE_SIZE] =
        (struct file_to_keep){name, take_fd(&taken), version, origin};
    pthread_cond_signal(&keeper->changed);
    pthread_mutex_unlock(&keeper->lock);
    return 0;
}

void keeper_finish(struct keeper *keeper)
{
    if (!keeper->has_thread)
        return;
    pthread_mutex_lock(&keeper->lock);
    keeper->is_closing = true;
    pthread_cond_signal(&keeper->changed);
    pthread_mutex_unlock(&keeper->lock);
    pthread_join(keeper->thread, NULL);
    keeper->has_thread = false;
}

void keeper_release(struct keeper *keeper)
{
    keeper_finish(keeper);
    if (keeper->untrimmed_bytes && trim(keeper) < 0)
        complain(keeper);
}
