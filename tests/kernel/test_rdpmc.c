/* The control page's protocol, with a fake page and a fake CPU. */
#include "kernel/rdpmc.h"
#include "support/meters.h"

static struct perf_event_mmap_page page;
static int interruptions;

/* A counter of 48 bits runs up to 0 from minus its period. */
static uint64_t read_counter(uint32_t number)
{
    assert_int_equal(number, 2);
    if (interruptions && interruptions--) {
        page.lock += 2;
        page.offset += 1000;
    }
    return (UINT64_C(1) << 48) - 100;
}

static uint64_t read_cycles(void)
{
    return (UINT64_C(1) << 60) + 600;
}

static const struct rdpmc_cpu fake = {read_counter, read_cycles};

/* At 2 GHz, 300 ns after the kernel wrote it. */
static void reset_page(void)
{
    page = (struct perf_event_mmap_page){.index = 3,
                                         .offset = 600,
                                         .time_enabled = 1700,
                                         .time_running = 700,
                                         .pmc_width = 48,
                                         .time_shift = 31,
                                         .time_mult = 1 << 30,
                                         .time_offset = -(UINT64_C(1) << 59)};
    page.cap_user_rdpmc = page.cap_user_time = 1;
}

TEST(the_value_and_times_are_brought_up_to_date)
{
    struct perk_count count;

    reset_page();
    require(rdpmc_read(&page, &fake, &count));
    assert_true(count.value == 500 && count.scaled == 1000);
    assert_true(count.time_enabled == 2000 && count.time_running == 1000);
}

TEST(an_interrupted_read_starts_again)
{
    struct perk_count count;

    reset_page();
    interruptions = 2;
    require(rdpmc_read(&page, &fake, &count));
    assert_int_equal(count.value, 2500);
}

TEST(the_kernel_is_asked_when_the_page_cannot_tell)
{
    struct perk_count count;

    reset_page();
    page.index = 0;
    assert_false(rdpmc_read(&page, &fake, &count));
    reset_page();
    page.cap_user_rdpmc = 0;
    assert_false(rdpmc_read(&page, &fake, &count));
    reset_page();
    page.cap_user_time = 0;
    assert_false(rdpmc_read(&page, &fake, &count));
}

static int map_with_rdpmc(void *simulator, int fd, size_t size, int protection, uint64_t offset,
                          void **address)
{
    TRY(perk_simulator_hooks(simulator)->mmap(simulator, fd, size, protection, offset, address));
    ((struct perf_event_mmap_page *)*address)->cap_user_rdpmc = 1;
    return 0;
}

TEST(a_counter_off_the_pmu_is_read_by_system_call)
{
    if (!rdpmc_this_cpu())
        skip_because("this architecture has no user-space counter reads");

    struct perk_hooks hooks = *perk_simulator_hooks(*state);
    hooks.mmap = map_with_rdpmc;
    assert_ok(perk_set_thread_hooks(&hooks));
    struct perk_meter *meter = open_meter("cpu-clock", NULL);

    assert_ok(perk_counter_use_rdpmc(perk_meter_counter(meter, 0, 0)));
    assert_ok(perk_meter_enable(meter));
    perk_simulator_count(*state, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, 42);
    assert_int_equal(count_of(meter, 0).value, 42);
    assert_fails(perk_meter_map(meter, NULL), EBUSY, "rdpmc");
    perk_meter_free(meter);
}

RUN_TESTS(cmocka_unit_test(the_value_and_times_are_brought_up_to_date),
          cmocka_unit_test(an_interrupted_read_starts_again),
          cmocka_unit_test(the_kernel_is_asked_when_the_page_cannot_tell),
          simulated_test(a_counter_off_the_pmu_is_read_by_system_call))
