/* A service keeps a flight recorder on itself, and saves a profile when a request was slow. */
#include <perk/perk.h>

#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#define MS UINT64_C(1000000)

/* A real service would go by the wall clock. With CPU time, a busy machine changes nothing. */
static uint64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (uint64_t)time.tv_sec * 1000 * MS + (uint64_t)time.tv_nsec;
}

static __attribute__((noinline)) void look_up(void)
{
    for (int i = 0; i < 100000; i++)
        __asm__ volatile("");
}

static __attribute__((noinline)) void rebuild_cache(void)
{
    for (uint64_t start = now(); now() - start < 100 * MS;)
        for (int i = 0; i < 100000; i++)
            __asm__ volatile("");
}

static void serve(int request)
{
    if (request == 700)
        rebuild_cache();
    look_up();
}

int main(void)
{
    const struct perk_recorder_options options = {
        .size = sizeof(options),
        .last_ns = 300 * MS,
        .stacks = PERK_STACKS_FRAME_POINTERS,
    };
    struct perk_recorder *recorder;
    if (perk_recorder_start(&options, &recorder))
        errx(1, "%s", perk_last_error());

    for (int request = 0; request < 1000; request++) {
        uint64_t start = now();
        serve(request);
        if (now() - start < 90 * MS)
            continue;

        char path[32];
        struct perk_snapshot snapshot = {.size = sizeof(snapshot)};
        snprintf(path, sizeof(path), "slow-%d.data", request);
        if (perk_recorder_snapshot(recorder, path, &snapshot))
            warnx("%s", perk_last_error());
        else
            printf("%s: %" PRIu64 " samples\n", path, snapshot.samples);
    }
    perk_recorder_stop(recorder);
}
