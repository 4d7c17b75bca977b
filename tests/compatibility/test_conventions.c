/* The rules of <perk/base.h>, as programs of earlier and later releases rely on them. */
#include "base/sized.h"
#include "support/recordings.h"

enum {
    FIRST_SAMPLE_SIZE = sized_through(struct perk_sample, code_page_size)
};

static struct perk_session *open_one_sample(void)
{
    struct perk_writer *writer = start_recording();
    struct perk_session *session;

    write_sample_at(writer, 5);
    finish_recording(writer);
    assert_ok(perk_session_open(scratch_path, NULL, &session));
    return session;
}

TEST(null_can_be_freed)
{
    const char *before = "the size member";

    assert_fails(perk_writer_open("", &(struct perk_writer_options){0}, &(struct perk_writer *){0}),
                 EINVAL, before);
    perk_meter_free(NULL);
    perk_reader_free(NULL);
    perk_writer_free(NULL);
    perk_session_free(NULL);
    perk_simulator_free(NULL);
    perk_recorder_stop(NULL);
    assert_non_null(strstr(perk_last_error(), before));
}

TEST(a_size_that_no_struct_has_is_refused)
{
    const size_t sizes[] = {0, sizeof(void *), sizeof(struct perk_session_options) - 1, SIZE_MAX};
    struct perk_session *session;

    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        struct perk_session_options options = {.size = sizes[i]};
        assert_fails(perk_session_open(scratch_path, &options, &session), EINVAL, "sizeof");
        assert_null(session);
    }
    assert_fails(perk_sample_get_count(&(struct perk_sample){0}, 0, &(struct perk_count){0}),
                 EINVAL, "sizeof");
}

TEST(options_of_another_release)
{
    struct perk_session *session = open_one_sample();
    struct {
        struct perk_session_options known;
        uint64_t added_later;
    } options = {{.size = offsetof(struct perk_session_options, itrace), .itrace = "not read"}, 1};

    perk_session_free(session);
    assert_ok(perk_session_open(scratch_path, &options.known, &session));
    perk_session_free(session);

    options.known = (struct perk_session_options){.size = sizeof(options)};
    assert_fails(perk_session_open(scratch_path, &options.known, &session), E2BIG, "too old");
    options.added_later = 0;
    assert_ok(perk_session_open(scratch_path, &options.known, &session));
    perk_session_free(session);
}

static int check_size(struct perk_session *session, const struct perk_sample *sample, void *context)
{
    (void)session;
    (void)context;
    return sample->size != FIRST_SAMPLE_SIZE;
}

TEST(results_for_another_release)
{
    struct perk_session *session = open_one_sample();
    struct perk_totals older = {offsetof(struct perk_totals, lost_samples), .lost_samples = 99};
    struct {
        struct perk_totals known;
        uint64_t added_later;
    } newer = {{sizeof(newer)}, 99};

    assert_int_equal(perk_session_run(session, 0, check_size, NULL), 0);
    assert_ok(perk_session_totals(session, &older));
    assert_ok(perk_session_totals(session, &newer.known));
    assert_true(older.samples == 1 && older.lost_samples == 99);
    assert_true(newer.known.samples == 1 && newer.known.size == sizeof(newer));
    assert_int_equal(newer.added_later, 0);
    perk_session_free(session);
}

TEST(attrs_of_other_kernel_headers)
{
    union {
        struct perf_event_attr attr;
        uint8_t bytes[512];
    } room = {{.size = sizeof(room), .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY}};
    struct perk_meter *meter;

    assert_ok(perk_meter_new(NULL, &meter));
    assert_ok(perk_meter_add_attr(meter, &room.attr, 0));
    room.bytes[sizeof(room) - 1] = 1;
    assert_fails(perk_meter_add_attr(meter, &room.attr, 0), E2BIG, "too old");

    memset(&room, 0xff, sizeof(room));
    assert_ok(perk_meter_get_attr(meter, 0, &room.attr, PERF_ATTR_SIZE_VER0));
    assert_int_equal(room.attr.config, PERF_COUNT_SW_DUMMY);
    assert_int_equal(room.bytes[PERF_ATTR_SIZE_VER0], 0xff);
    assert_ok(perk_meter_set_attr(meter, 0, &room.attr));
    assert_ok(perk_meter_get_attr(meter, 0, &room.attr, sizeof(room)));
    assert_int_equal(room.bytes[PERF_ATTR_SIZE_VER0] | room.bytes[sizeof(room) - 1], 0);
    perk_meter_free(meter);
}

TEST(optional_results_may_be_null)
{
    struct perk_session *session = open_one_sample();
    const struct perk_header *header = perk_session_header(session);
    struct perk_meter *meter;

    assert_non_null(perk_header_feature(header, 12, NULL)); /* HEADER_EVENT_DESC */
    assert_null(perk_header_string(header, 12));
    assert_false(perk_header_is_swapped(header));
    perk_session_free(session);

    assert_ok(perk_meter_new("page-faults", &meter));
    assert_string_equal(perk_meter_event_name(meter, 0), "page-faults");
    assert_string_equal(perk_meter_event_unit(meter, 0, NULL), "");
    assert_null(perk_meter_event_unit(meter, 1, NULL));
    perk_meter_free(meter);
}

TEST(a_writer_refuses_what_would_be_lost)
{
    struct perk_writer *writer = start_recording();

    assert_fails(perk_writer_set_string(writer, 7, "2"), EINVAL, "not a string");
    assert_ok(perk_writer_finish(writer));
    assert_fails(perk_writer_set_string(writer, PERK_FEATURE_ARCH, "late"), EBADF, "finished");
    assert_fails(perk_writer_add_event(writer, &clock_attr, NULL, NULL, 0), EBADF, "finished");
    perk_writer_free(writer);
}

RUN_TESTS(cmocka_unit_test(null_can_be_freed),
          cmocka_unit_test(a_size_that_no_struct_has_is_refused),
          cmocka_unit_test(options_of_another_release),
          cmocka_unit_test(results_for_another_release),
          cmocka_unit_test(attrs_of_other_kernel_headers),
          cmocka_unit_test(optional_results_may_be_null),
          cmocka_unit_test(a_writer_refuses_what_would_be_lost))
