/* Failure messages, notes and suggestions. */
#include "base/memory.h"
#include "base/notify.h"
#include "base/pool.h"
#include "base/suggest.h"
#include "support/check.h"

#include <fcntl.h>

static int pass_up(int result, bool *went_on)
{
    TRY(result);
    *went_on = true;
    return 0;
}

TEST(try_returns_only_on_failure)
{
    bool went_on = false;

    assert_fails(pass_up(failure(EINVAL, "bad %d", 7), &went_on), EINVAL, "bad 7");
    assert_false(went_on);
    assert_ok(pass_up(1, &went_on));
    assert_true(went_on);
}

TEST(messages_gather_their_cause_and_context)
{
    errno = ENOENT;
    int result = failure_errno("cannot open %s", "x");
    assert_int_equal(failure_context(result, "line %d", 3), -ENOENT);
    failure_set_message("%s; try y", failure_message());
    assert_string_equal(failure_message(),
                        "line 3: cannot open x: No such file or directory; try y");
    assert_int_equal(errno, ENOENT);
}

TEST(a_failure_is_negative_even_without_errno)
{
    errno = 0;
    assert_fails(failure_errno("lost"), EIO, "lost");
}

TEST(long_messages_are_cut)
{
    for (int width = FAILURE_MESSAGE_SIZE - 4; width < FAILURE_MESSAGE_SIZE + 4; width++) {
        failure_set_message("cause");
        failure_prefix_message("%*d", width, 1);
        assert_int_equal(strlen(failure_message()), FAILURE_MESSAGE_SIZE - 1);
    }
}

static void *fail_elsewhere(void *unused)
{
    failure_set_message("theirs");
    return unused;
}

TEST(each_thread_has_its_own_message)
{
    pthread_t thread;

    failure_set_message("mine");
    assert_ok(thread_start(&thread, fail_elsewhere, NULL));
    pthread_join(thread, NULL);
    assert_string_equal(failure_message(), "mine");
}

TEST(scope_exit_closes_what_was_not_taken)
{
    int closed;
    int kept;
    {
        AUTO_CLOSE int first = open("/dev/null", O_RDONLY);
        AUTO_CLOSE int second = open("/dev/null", O_RDONLY);
        closed = first;
        kept = take_fd(&second);
    }
    assert_int_equal(fcntl(closed, F_GETFD), -1);
    assert_int_equal(close(kept), 0);
}

static void keep_note(void *context, const char *message)
{
    *(char **)context = mem_strdup(message);
}

static void keep_progress(void *context, const char *activity, uint64_t done, uint64_t total)
{
    *(char **)context = mem_printf("%s %d/%d", activity, (int)done, (int)total);
}

TEST(notes_and_progress_reach_the_callbacks_that_exist)
{
    AUTO_FREE char *note = NULL;
    AUTO_FREE char *progress = NULL;
    const struct notifier notes = {.note = keep_note, .context = &note};
    const struct notifier bar = {.progress = keep_progress, .context = &progress};
    const struct notifier *notifiers[] = {NULL, &notes, &bar};

    for (size_t i = 0; i < COUNT_OF(notifiers); i++) {
        notify(notifiers[i], "%d lost", 3);
        notify_progress(notifiers[i], "reading", 1, 2);
    }
    assert_string_equal(note, "3 lost");
    assert_string_equal(progress, "reading 1/2");
}

TEST(the_nearest_name_is_suggested)
{
    static const char *const names[] = {"record", "report", "script", "flamegraph"};
    static const char *const cases[][2] = {
        {"reprot", "report"},
        {"recor", "record"},
        {"scriptt", "script"},
        {"REPORT", "report"},
        {"flame", "flamegraph"},
        {"zzzzzz", ""},
        {"", ""},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct suggestion suggestion = {.typed = cases[i][0]};
        for (size_t n = 0; n < COUNT_OF(names); n++)
            suggestion_offer(&suggestion, names[n]);
        assert_string_equal(suggestion.nearest, cases[i][1]);
    }
}

TEST(a_hint_is_empty_until_something_is_near)
{
    AUTO_FREE char *too_long = mem_printf("sort%*s", SUGGESTION_MAX_LENGTH, "");
    struct suggestion suggestion = {.typed = "sort"};

    suggestion_offer(&suggestion, too_long);
    assert_string_equal(suggestion_hint(&suggestion, "--"), "");
    suggestion_offer(&suggestion, "short");
    assert_string_equal(suggestion_hint(&suggestion, "--"), "; did you mean '--short'?");
}

RUN_TESTS(cmocka_unit_test(try_returns_only_on_failure),
          cmocka_unit_test(messages_gather_their_cause_and_context),
          cmocka_unit_test(a_failure_is_negative_even_without_errno),
          cmocka_unit_test(long_messages_are_cut),
          cmocka_unit_test(each_thread_has_its_own_message),
          cmocka_unit_test(scope_exit_closes_what_was_not_taken),
          cmocka_unit_test(notes_and_progress_reach_the_callbacks_that_exist),
          cmocka_unit_test(the_nearest_name_is_suggested),
          cmocka_unit_test(a_hint_is_empty_until_something_is_near))
