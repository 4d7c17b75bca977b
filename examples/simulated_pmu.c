/* Tests code that needs a PMU, on a machine that may have none. */
#include <perk/perk.h>

#include <err.h>
#include <errno.h>
#include <stdio.h>

static int add_hardware_event(struct perk_meter *meter, uint64_t config)
{
    const struct perf_event_attr attr = {
        .type = PERF_TYPE_HARDWARE,
        .size = sizeof(attr),
        .config = config,
        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
        .exclude_kernel = 1,
    };
    return perk_meter_add_attr(meter, &attr, 0);
}

/* The code under test. It knows nothing of the simulator. Returns -1 if it cannot measure. */
static double instructions_per_cycle(void (*work)(void *), void *context)
{
    struct perk_meter *meter;
    struct perk_count counts[2];
    double ratio = -1;

    if (!perk_meter_new(NULL, &meter) && !add_hardware_event(meter, PERF_COUNT_HW_INSTRUCTIONS) &&
        !add_hardware_event(meter, PERF_COUNT_HW_CPU_CYCLES) && !perk_meter_open(meter, NULL)) {
        work(context);
        if (!perk_meter_read(meter, counts, 2))
            ratio = (double)counts[0].scaled / (double)counts[1].scaled;
    }
    perk_meter_free(meter);
    return ratio;
}

static void pass_a_second(void *simulator)
{
    perk_simulator_advance(simulator, 1000000000);
}

int main(void)
{
    /* With one counter for two events, each runs half of the time. */
    const struct perk_simulated_pmu pmu = {
        .size = sizeof(pmu), .type = PERF_TYPE_RAW, .counters = 1};
    const struct perk_simulated_event cycles = {.size = sizeof(cycles),
                                                .type = PERF_TYPE_HARDWARE,
                                                .config = PERF_COUNT_HW_CPU_CYCLES,
                                                .per_second = 2000000000};
    struct perk_simulated_event instructions = cycles;
    instructions.config = PERF_COUNT_HW_INSTRUCTIONS;
    instructions.per_second = 3000000000;

    struct perk_simulator *simulator;
    if (perk_simulator_new(&simulator) || perk_simulator_add_pmu(simulator, &pmu) ||
        perk_simulator_add_event(simulator, &cycles) ||
        perk_simulator_add_event(simulator, &instructions) ||
        perk_set_thread_hooks(perk_simulator_hooks(simulator)))
        errx(1, "%s", perk_last_error());

    printf("multiplexed: %.2f\n", instructions_per_cycle(pass_a_second, simulator));
    if (perk_simulator_fail(simulator, "read", 0, EIO))
        errx(1, "%s", perk_last_error());
    printf("after a failed read: %.2f\n", instructions_per_cycle(pass_a_second, simulator));

    perk_clear_thread_hooks();
    perk_simulator_free(simulator);
}
