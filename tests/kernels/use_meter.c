/*
 * use_meter EVENT [rdpmc]: counts around 100 calls of getppid, through the library. It prints the
 * count, that which the kernel then gives, and how many read system calls the first took.
 *
 * use_meter EVENT cpus|cgroup NAME: prints the count for that target, and its number of counters.
 */
#include <perk/perk.h>

#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Those before this one, which is one more. */
static long count_reads(void)
{
    char text[512] = "";
    int fd = open("/proc/self/io", O_RDONLY);

    if (fd < 0 || read(fd, text, sizeof(text) - 1) < 0)
        err(1, "/proc/self/io");
    close(fd);
    return strtol(strstr(text, "syscr:") + strlen("syscr:"), NULL, 10);
}

static void check(int result)
{
    if (result < 0)
        errx(1, "%s", perk_last_error());
}

static void call_while_enabled(struct perk_meter *meter)
{
    check(perk_meter_enable(meter));
    for (int i = 0; i < 100; i++)
        getppid();
}

static void count_target(struct perk_meter *meter, const char *kind, const char *name)
{
    struct perk_target target = {.size = sizeof(target)};
    struct perk_count total;
    size_t counters = 0;

    if (strcmp(kind, "cpus") == 0)
        target.cpus = name;
    else
        target.cgroup = name;
    check(perk_meter_open(meter, &target));
    call_while_enabled(meter);
    check(perk_meter_read(meter, &total, 1));
    while (perk_meter_counter(meter, 0, counters))
        counters++;
    printf("%" PRIu64 " %zu\n", total.value, counters);
}

static void count_thread(struct perk_meter *meter, bool uses_rdpmc)
{
    struct perk_count own, kernels;

    check(perk_meter_open(meter, NULL));
    struct perk_counter *counter = perk_meter_counter(meter, 0, 0);
    if (uses_rdpmc)
        check(perk_counter_use_rdpmc(counter));

    call_while_enabled(meter);
    long before = count_reads();
    check(perk_counter_read(counter, &own));
    check(perk_meter_disable(meter));
    long reads = count_reads() - before - 1;
    check(perk_counter_read(counter, &kernels));

    printf("%" PRIu64 " %" PRIu64 " %ld\n", own.value, kernels.value, reads);
}

int main(int argc, char **argv)
{
    struct perk_meter *meter;

    check(perk_meter_new(argv[1], &meter));
    if (argc > 3)
        count_target(meter, argv[2], argv[3]);
    else
        count_thread(meter, argc > 2);
    perk_meter_free(meter);
    return 0;
}
