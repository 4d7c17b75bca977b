/* Meters on the real kernel. */
#include "base/memory.h"
#include "format/records.h"
#include "support/meters.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/wait.h>

TEST(writes_are_counted_exactly)
{
    struct perk_meter *meter = open_meter("syscalls:sys_enter_write", NULL);
    AUTO_CLOSE int fd = open("/dev/null", O_WRONLY | O_CLOEXEC);

    assert_ok(perk_meter_enable(meter));
    for (int i = 0; i < 1234; i++)
        require(write(fd, "", 1) == 1);
    assert_int_equal(count_of(meter, 0).value, 1234);
    assert_int_equal(fcntl(perk_counter_fd(perk_meter_counter(meter, 0, 0)), F_GETFD), FD_CLOEXEC);
    perk_meter_free(meter);
}

static void check_format(uint64_t format)
{
    struct perf_event_attr attrs[] = {watch(0, 0), watch(1, 0)};
    attrs[0].read_format = attrs[1].read_format = format;
    attrs[0].disabled = 1;
    struct perk_meter *meter = open_attrs(attrs, 2, PERK_METER_JOIN_GROUP, NULL);

    write_watched(1, 9);
    assert_ok(perk_meter_enable(meter));
    write_watched(0, 3);
    write_watched(1, 5);
    assert_ok(perk_meter_disable(meter));
    write_watched(1, 9);

    for (size_t event = 0; event < 2; event++) {
        struct perk_counter *counter = perk_meter_counter(meter, event, 0);
        struct perk_count total = count_of(meter, event), alone;
        uint64_t id;

        assert_ok(perk_counter_id(counter, &id));
        assert_ok(perk_counter_read(counter, &alone));
        assert_memory_equal(&total, &alone, sizeof(total));
        assert_int_equal(total.value, event ? 5 : 3);
        assert_int_equal(total.id, format & PERF_FORMAT_ID ? id : 0);
        assert_int_equal(!total.time_enabled, !(format & PERF_FORMAT_TOTAL_TIME_ENABLED));
        assert_int_equal(!total.time_running, !(format & PERF_FORMAT_TOTAL_TIME_RUNNING));
    }
    assert_ok(perk_meter_reset(meter));
    assert_int_equal(count_of(meter, 1).value, 0);
    perk_meter_free(meter);
}

TEST(every_read_format_gives_exact_counts)
{
    for (uint64_t format = 0; format < 2 * READ_FORMAT_LOST; format++)
        check_format(format);
}

static ssize_t count_reads(void *user, int fd, void *buffer, size_t size)
{
    ++*(int *)user;
    return perk_real_hooks()->read(NULL, fd, buffer, size);
}

TEST(a_group_is_one_read)
{
    struct perk_meter *meter = open_meter("{task-clock,page-faults,minor-faults},cs", NULL);
    struct perk_hooks spy = *perk_real_hooks();
    int reads = 0;

    spy.user = &reads;
    spy.read = count_reads;
    assert_ok(perk_set_thread_hooks(&spy));
    assert_ok(perk_meter_enable(meter));
    assert_true(count_of(meter, 0).value > 0);
    perk_clear_thread_hooks();
    assert_int_equal(reads, 2);
    perk_meter_free(meter);
}

static void *write_when_told(void *barrier)
{
    pthread_barrier_wait(barrier);
    write_watched(0, 20);
    return NULL;
}

TEST(a_process_is_all_its_threads)
{
    struct perf_event_attr attr = watch(0, 0);
    struct perk_target process = {sizeof(process), .process = getpid()};
    struct perk_meter *own = open_attr(attr);
    pthread_barrier_t barrier;
    pthread_t thread;

    pthread_barrier_init(&barrier, NULL, 2);
    require(pthread_create(&thread, NULL, write_when_told, &barrier) == 0);
    struct perk_meter *all = open_attrs(&attr, 1, 0, &process);
    pthread_barrier_wait(&barrier);
    pthread_join(thread, NULL);
    write_watched(0, 1);

    assert_int_equal(count_of(own, 0).value, 1);
    assert_int_equal(count_of(all, 0).value, 21);
    perk_meter_free(own);
    perk_meter_free(all);
}

TEST(another_process_is_measured_until_it_exits)
{
    perk_meter_free(open_attr(watch(0, 1)));
    int gate[2];
    require(pipe(gate) == 0);
    pid_t child = fork();
    if (child == 0) {
        close(gate[1]);
        write_watched(0, read(gate[0], &(char){0}, 1) == 0 ? 17 : 0);
        _exit(0);
    }

    struct perf_event_attr attr = watch(0, 1);
    struct perk_target target = {sizeof(target), .threads = &child, .thread_count = 1};
    struct perk_meter *meter = open_attrs(&attr, 1, 0, &target);
    assert_ok(perk_meter_map(meter, NULL));
    assert_int_equal(perk_meter_wait(meter, 0), 0);
    close(gate[0]);
    close(gate[1]);

    int result;
    while ((result = perk_meter_wait(meter, -1)) > 0)
        continue;
    assert_fails(result, ESRCH, "exited");
    waitpid(child, NULL, 0);
    assert_int_equal(perk_counter_thread(perk_meter_counter(meter, 0, 0)), child);
    assert_int_equal(drain_samples(perk_meter_ring(meter, 0)), 17);
    perk_meter_free(meter);
}

/* Whole CPUs and cgroups are in kernels/test_machine.py. */
TEST(this_thread_on_each_cpu)
{
    struct perk_target target = {sizeof(target), .threads = &(pid_t){0}, .thread_count = 1,
                                 .cpus = "all"};
    struct perf_event_attr attr = watch(0, 0);
    attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    struct perk_meter *meter = open_attrs(&attr, 1, 0, &target);

    write_watched(0, 30);
    assert_int_equal(count_of(meter, 0).value, 30);
    assert_non_null(perk_meter_counter(meter, 0, sysconf(_SC_NPROCESSORS_ONLN) - 1));
    assert_null(perk_meter_counter(meter, 0, sysconf(_SC_NPROCESSORS_ONLN)));
    perk_meter_free(meter);
}

TEST(software_events_have_no_rdpmc)
{
    struct perk_meter *meter = open_attr(watch(0, 0));

    assert_int_equal(perk_counter_use_rdpmc(perk_meter_counter(meter, 0, 0)), -EOPNOTSUPP);
    write_watched(0, 2);
    assert_int_equal(count_of(meter, 0).value, 2);
    perk_meter_free(meter);
}

TEST(misuse_is_explained)
{
    struct perk_meter *meter;
    struct perk_count count;
    struct perf_event_attr attr = {0};
    struct {
        struct perk_target known;
        int added_later;
    } newer = {{sizeof(newer)}, 1};

    assert_true(perk_meter_new("no-such-event", &meter) < 0 && !meter);
    assert_ok(perk_meter_new(NULL, &meter));
    assert_fails(perk_meter_open(meter, NULL), EINVAL, "no events");
    assert_fails(perk_meter_add(meter, "cs,duration_time"), EINVAL, "only stat");
    assert_fails(perk_meter_add_attr(meter, &attr, 0), EINVAL, "sizeof");
    assert_int_equal(perk_meter_event_count(meter), 0);

    assert_ok(perk_meter_add(meter, "cs,faults"));
    assert_fails(perk_meter_read(meter, &count, 1), EBADF, "not been opened");
    assert_fails(perk_meter_open(meter, &(struct perk_target){0}), EINVAL, "sizeof");
    assert_fails(perk_meter_open(meter, &newer.known), E2BIG, "too old");
    newer.added_later = 0;
    newer.known.cpus = "60000";
    assert_fails(perk_meter_open(meter, &newer.known), ENODEV, "not online");
    newer.known.cpus = NULL;
    skip_if_refused(perk_meter_open(meter, &newer.known), meter);
    assert_fails(perk_meter_add(meter, "cs"), EBUSY, "open meter");
    assert_fails(perk_meter_read(meter, &count, 1), ENOSPC, "2 events");
    perk_meter_free(meter);
}

RUN_TESTS(cmocka_unit_test(writes_are_counted_exactly),
          cmocka_unit_test(every_read_format_gives_exact_counts),
          cmocka_unit_test(a_group_is_one_read), cmocka_unit_test(a_process_is_all_its_threads),
          cmocka_unit_test(another_process_is_measured_until_it_exits),
          cmocka_unit_test(this_thread_on_each_cpu),
          cmocka_unit_test(software_events_have_no_rdpmc), cmocka_unit_test(misuse_is_explained))
