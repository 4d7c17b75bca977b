/* Prints the nanoseconds for one read of a counter: by read(2), and by each of libperk's calls. */
#include <perk/perk.h>

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

/* Many short turns and their median, so that all the ways meet the same noise. */
enum {
    TURNS = 2001,
    READS_PER_TURN = 200,
};

enum way {
    BARE,
    COUNTER,
    METER,
    WAY_COUNT,
};

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static double take_turn(enum way way, struct perk_meter *meter)
{
    struct perk_counter *counter = perk_meter_counter(meter, 0, 0);
    int fd = perk_counter_fd(counter);
    struct perk_count count;
    double start = now();

    for (int i = 0; i < READS_PER_TURN; i++) {
        ssize_t result = way == BARE      ? read(fd, &count, sizeof(count))
                         : way == COUNTER ? perk_counter_read(counter, &count)
                                          : perk_meter_read(meter, &count, 1);
        if (result < 0)
            errx(1, "a read failed");
    }
    return (now() - start) / READS_PER_TURN;
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(void)
{
    static double times[WAY_COUNT][TURNS];
    struct perk_meter *meter;

    if (perk_meter_new("page-faults", &meter) || perk_meter_open(meter, NULL) ||
        perk_meter_enable(meter))
        errx(1, "%s", perk_last_error());
    for (int turn = 0; turn < TURNS; turn++) {
        for (enum way way = BARE; way < WAY_COUNT; way++)
            times[way][turn] = take_turn(way, meter);
    }
    for (enum way way = BARE; way < WAY_COUNT; way++) {
        qsort(times[way], TURNS, sizeof(double), compare);
        printf("%.1f\n", times[way][TURNS / 2]);
    }
    perk_meter_free(meter);
}
