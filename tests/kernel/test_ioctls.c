/* Each ioctl has its effect on the real kernel, and reaches a mock with its argument. */
#include "base/memory.h"
#include "support/meters.h"

#include <fcntl.h>
#include <linux/bpf.h>
#include <sys/syscall.h>

#define WRITES "syscalls:sys_enter_write"

static struct perk_counter *first(struct perk_meter *meter)
{
    return perk_meter_counter(meter, 0, 0);
}

static void write_nowhere(size_t size, int times)
{
    AUTO_CLOSE int fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
    for (int i = 0; i < times; i++)
        assert_int_equal(write(fd, "12345678", size), size);
}

TEST(enable_disable_and_reset)
{
    struct perk_meter *meter = open_attr(watch(0, 0));

    write_watched(0, 3);
    assert_ok(perk_counter_disable(first(meter), 0));
    write_watched(0, 50);
    assert_int_equal(count_of(meter, 0).value, 3);
    assert_ok(perk_counter_enable(first(meter), 0));
    write_watched(0, 4);
    assert_int_equal(count_of(meter, 0).value, 7);
    assert_ok(perk_counter_reset(first(meter), 0));
    assert_int_equal(count_of(meter, 0).value, 0);
    perk_meter_free(meter);
}

TEST(refresh_allows_so_many_overflows)
{
    struct perf_event_attr attr = watch(0, 1);
    attr.disabled = 1;
    struct perk_meter *meter = open_attr(attr);
    struct perk_ring *ring = map_one_page(first(meter));

    assert_ok(perk_counter_refresh(first(meter), 3));
    for (int i = 0; i < 10; i++) {
        write_watched(0, 1);
        usleep(1000); /* the kernel disables the event from an interrupt of its own */
    }
    assert_int_equal(drain_samples(ring), 3);
    perk_meter_free(meter);
}

TEST(period_changes_how_often_it_samples)
{
    struct perf_event_attr attr = watch(0, 1000);
    attr.disabled = 1;
    struct perk_meter *meter = open_attr(attr);
    struct perk_ring *ring = map_one_page(first(meter));

    assert_ok(perk_counter_set_period(first(meter), 10));
    assert_ok(perk_meter_enable(meter));
    write_watched(0, 105);
    assert_in_range(drain_samples(ring), 10, 11); /* the new period can start with a sample */
    assert_fails(perk_counter_set_period(first(meter), 0), EINVAL, "cannot set the period of");
    perk_meter_free(meter);
}

TEST(set_output_and_id)
{
    struct perf_event_attr attrs[] = {watch(0, 1), watch(1, 1)};
    struct perk_meter *meter = open_attrs(attrs, 2, 0, NULL);
    struct perk_counter *second = perk_meter_counter(meter, 1, 0);
    struct perk_ring *ring = map_one_page(first(meter));
    const struct perf_event_header *records[4];
    struct perk_sample sample = {sizeof(sample)};
    uint64_t id;

    write_watched(1, 1);
    assert_ok(perk_counter_set_output(second, first(meter)));
    write_watched(1, 1);
    assert_ok(perk_counter_set_output(second, NULL));
    write_watched(1, 1);

    require(perk_ring_read(ring, records, 4) == 1);
    assert_ok(perk_ring_parse(ring, records[0], &sample));
    assert_ok(perk_counter_id(second, &id));
    assert_int_equal(sample.id, id);
    assert_int_equal(sample.event, 1);
    perk_meter_free(meter);
}

TEST(set_filter_picks_among_writes)
{
    struct perk_meter *meter = open_meter(WRITES, NULL);

    assert_ok(perk_counter_set_filter(first(meter), "count == 7"));
    assert_ok(perk_meter_enable(meter));
    write_nowhere(7, 5);
    write_nowhere(3, 9);
    assert_int_equal(count_of(meter, 0).value, 5);
    perk_meter_free(meter);
}

TEST(pause_output_drops_samples)
{
    struct perk_meter *meter = open_attr(watch(0, 1));
    struct perk_ring *ring = map_one_page(first(meter));

    assert_ok(perk_counter_pause_output(first(meter), true));
    write_watched(0, 5);
    assert_ok(perk_counter_pause_output(first(meter), false));
    write_watched(0, 2);
    assert_int_equal(drain_samples(ring), 2);
    assert_int_equal(perk_ring_lost(ring), 5);
    perk_meter_free(meter);
}

static int load_program(enum bpf_prog_type type, int verdict)
{
    const struct bpf_insn code[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = verdict},
                                    {.code = BPF_JMP | BPF_EXIT}};
    union bpf_attr load;

    memset(&load, 0, sizeof(load));
    load.prog_type = type;
    load.insns = (uintptr_t)code;
    load.insn_cnt = COUNT_OF(code);
    load.license = (uintptr_t) "GPL";
    int fd = (int)syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
    if (fd < 0) {
        print_message("skipped: cannot load a BPF program: %s\n", strerror(errno));
        skip();
    }
    return fd;
}

TEST(set_bpf_lets_a_program_drop_samples)
{
    AUTO_CLOSE int program = load_program(BPF_PROG_TYPE_PERF_EVENT, 0);
    struct perk_meter *meter = open_attr(watch(0, 1));
    struct perk_ring *ring = map_one_page(first(meter));

    write_watched(0, 2);
    assert_ok(perk_counter_set_bpf(first(meter), program));
    write_watched(0, 5);
    assert_int_equal(drain_samples(ring), 2);
    perk_meter_free(meter);
}

/* A program on a tracepoint judges for all its users, so this one lets everything pass. */
TEST(query_bpf_lists_the_program)
{
    AUTO_CLOSE int program = load_program(BPF_PROG_TYPE_TRACEPOINT, 1);
    struct perk_meter *meter = open_meter("syscalls:sys_enter_getpgid", NULL);
    struct bpf_prog_info info = {0};
    union bpf_attr ask;
    uint32_t ids[64];

    memset(&ask, 0, sizeof(ask));
    ask.info.bpf_fd = (uint32_t)program;
    ask.info.info_len = sizeof(info);
    ask.info.info = (uintptr_t)&info;
    require(syscall(SYS_bpf, BPF_OBJ_GET_INFO_BY_FD, &ask, sizeof(ask)) == 0);

    assert_ok(perk_counter_set_bpf(first(meter), program));
    int count = perk_counter_query_bpf(first(meter), ids, COUNT_OF(ids));
    require(count > 0);
    assert_non_null(memmem(ids, count * sizeof(*ids), &info.id, sizeof(info.id)));
    perk_meter_free(meter);
}

TEST(modify_attributes_moves_a_breakpoint)
{
    struct perk_meter *meter = open_attr(watch(0, 0));
    struct perf_event_attr attr;

    write_watched(0, 1);
    assert_ok(perk_meter_get_attr(meter, 0, &attr, sizeof(attr)));
    attr.bp_addr = (uintptr_t)&watched[1];
    assert_ok(perk_counter_modify_attributes(first(meter), &attr));
    write_watched(0, 100);
    write_watched(1, 10);
    assert_int_equal(count_of(meter, 0).value, 11);
    perk_meter_free(meter);
}

struct call {
    const char *hook;
    int fd;
    uint64_t argument;
};

#define MOCK(member, type, seen)                                 \
    static int mock_##member(void *user, int fd, type argument)  \
    {                                                            \
        *(struct call *)user = (struct call){#member, fd, seen}; \
        return 0;                                                \
    }

MOCK(enable, unsigned, argument)
MOCK(disable, unsigned, argument)
MOCK(refresh, int, argument)
MOCK(reset, unsigned, argument)
MOCK(period, uint64_t, argument)
MOCK(set_output, int, argument)
MOCK(set_filter, const char *, (uintptr_t)argument)
MOCK(id, uint64_t *, *argument = 99)
MOCK(set_bpf, int, argument)
MOCK(pause_output, uint32_t, argument)
MOCK(query_bpf, struct perf_event_query_bpf *, (argument->prog_cnt = 2, argument->ids[0] = 77))
MOCK(modify_attributes, struct perf_event_attr *, argument->bp_addr)

#define assert_reaches(member, result, expected)               \
    do {                                                       \
        assert_ok(result);                                     \
        assert_string_equal(call.hook, #member);               \
        assert_int_equal(call.fd, perk_counter_fd(counter));   \
        assert_int_equal(call.argument, (uint64_t)(expected)); \
    } while (0)

TEST(a_mock_gets_each_call_of_an_open_counter)
{
    struct perk_meter *meter = open_meter("page-faults", NULL);
    struct perk_counter *counter = first(meter);
    struct call call = {""};
    const struct perk_hooks mock = {sizeof(mock),      &call,          NULL,
                                    mock_enable,       mock_disable,   mock_refresh,
                                    mock_reset,        mock_period,    mock_set_output,
                                    mock_set_filter,   mock_id,        mock_set_bpf,
                                    mock_pause_output, mock_query_bpf, mock_modify_attributes};
    struct perf_event_attr attr = watch(1, 0);
    const char *filter = "pid == 1";
    uint32_t ids[2] = {0, 5};
    uint64_t id;

    assert_ok(perk_set_thread_hooks(&mock));
    assert_reaches(enable, perk_counter_enable(counter, PERF_IOC_FLAG_GROUP), PERF_IOC_FLAG_GROUP);
    assert_reaches(disable, perk_counter_disable(counter, 0), 0);
    assert_reaches(refresh, perk_counter_refresh(counter, 4), 4);
    assert_reaches(reset, perk_counter_reset(counter, PERF_IOC_FLAG_GROUP), PERF_IOC_FLAG_GROUP);
    assert_reaches(period, perk_counter_set_period(counter, UINT64_C(1) << 40), UINT64_C(1) << 40);
    assert_reaches(set_output, perk_counter_set_output(counter, NULL), -1);
    assert_reaches(set_filter, perk_counter_set_filter(counter, filter), (uintptr_t)filter);
    assert_reaches(id, perk_counter_id(counter, &id), 99);
    assert_int_equal(id, 99);
    assert_reaches(set_bpf, perk_counter_set_bpf(counter, 12), 12);
    assert_reaches(pause_output, perk_counter_pause_output(counter, 8), 1);
    assert_reaches(query_bpf, perk_counter_query_bpf(counter, ids, 1), 77);
    assert_true(ids[0] == 77 && ids[1] == 5);
    assert_reaches(modify_attributes, perk_counter_modify_attributes(counter, &attr), attr.bp_addr);
    assert_fails(perk_counter_read(counter, &(struct perk_count){0}), ENOSYS, "cannot read");
    perk_clear_thread_hooks();

    assert_int_equal(count_of(meter, 0).time_enabled, 0);
    perk_meter_free(meter);
}

RUN_TESTS(cmocka_unit_test(enable_disable_and_reset),
          cmocka_unit_test(refresh_allows_so_many_overflows),
          cmocka_unit_test(period_changes_how_often_it_samples),
          cmocka_unit_test(set_output_and_id), cmocka_unit_test(set_filter_picks_among_writes),
          cmocka_unit_test(pause_output_drops_samples),
          cmocka_unit_test(set_bpf_lets_a_program_drop_samples),
          cmocka_unit_test(query_bpf_lists_the_program),
          cmocka_unit_test(modify_attributes_moves_a_breakpoint),
          cmocka_unit_test(a_mock_gets_each_call_of_an_open_counter))
