#include "profile/intervals.h"
#include "support/check.h"

#define AUTO_INTERVALS CLEANUP(intervals_release) struct intervals

enum {
    KEYS = 40,
    MOST_DEPTH = 6,
    STEPS = 20000,
};

static void begin(struct intervals *intervals, uint64_t key, uint64_t depth, uint64_t time,
                  uint64_t payload)
{
    struct interval *begun;

    assert_ok(intervals_begin(intervals, key, depth, time, &begun));
    begun->payload[0] = payload;
}

static void assert_ends(struct intervals *intervals, uint64_t key, uint64_t depth, uint64_t time,
                        uint64_t duration, uint64_t payload)
{
    const struct interval *ended = intervals_end(intervals, key, depth, time);

    require(ended);
    assert_int_equal(time - ended->start, duration);
    assert_int_equal(ended->payload[0], payload);
}

static void assert_lost(const struct intervals *intervals, uint64_t begins, uint64_t ends)
{
    assert_int_equal(intervals->lost_begins, begins);
    assert_int_equal(intervals->lost_ends, ends);
}

/* The payload is an index into the sums. */
static int add_part(void *sums, const struct interval *part, uint64_t end)
{
    ((uint64_t *)sums)[part->payload[0]] += end - part->start;
    return 0;
}

TEST(keys_overlap_and_depths_nest)
{
    AUTO_INTERVALS intervals = {sizeof(uint64_t)};

    begin(&intervals, 0, 0, 10, 1);
    begin(&intervals, UINT64_MAX, 0, 11, 2);
    begin(&intervals, 0, 64, 12, 3);
    assert_ends(&intervals, 0, 64, 12, 0, 3);
    assert_ends(&intervals, 0, 0, 20, 10, 1);
    assert_ends(&intervals, UINT64_MAX, 0, 31, 20, 2);
    assert_null(intervals_find(&intervals, 0));
    assert_lost(&intervals, 0, 0);
}

TEST(what_has_no_partner_is_counted)
{
    AUTO_INTERVALS intervals = {sizeof(uint64_t)};

    assert_null(intervals_end(&intervals, 7, 0, 5));
    assert_lost(&intervals, 1, 0);

    begin(&intervals, 7, 0, 10, 1);
    begin(&intervals, 7, 0, 20, 2);
    assert_lost(&intervals, 1, 1);
    assert_null(intervals_end(&intervals, 7, 1, 21)); /* an inner one's */
    assert_null(intervals_end(&intervals, 7, 0, 19)); /* an earlier one's */
    assert_lost(&intervals, 3, 1);

    begin(&intervals, 7, 1, 22, 3);
    begin(&intervals, 7, 2, 23, 4);
    assert_ends(&intervals, 7, 0, 25, 5, 2); /* after longjmp() */
    assert_lost(&intervals, 3, 3);

    begin(&intervals, 7, 0, 30, 5);
    begin(&intervals, 8, 0, 30, 6);
    intervals_abandon(&intervals, 7);
    assert_null(intervals_end(&intervals, 7, 0, 31));
    assert_ends(&intervals, 8, 0, 31, 1, 6);
    assert_lost(&intervals, 4, 4);
}

TEST(a_cut_splits_what_has_begun)
{
    AUTO_INTERVALS intervals = {sizeof(uint64_t)};
    uint64_t sums[3] = {0};

    begin(&intervals, 1, 0, 10, 0);
    begin(&intervals, 1, 1, 15, 1);
    begin(&intervals, 2, 0, 25, 2);
    assert_ok(intervals_cut(&intervals, 20, add_part, sums));
    assert_memory_equal(sums, ((uint64_t[]){10, 5, 0}), sizeof(sums));
    assert_ends(&intervals, 1, 1, 30, 10, 1);
    assert_ends(&intervals, 2, 0, 30, 5, 2);
}

/* Threads that call and return at random. A call is named by the time of its begin. */
struct calls {
    struct intervals intervals;
    uint64_t stacks[KEYS][MOST_DEPTH];
    size_t depths[KEYS];
    bool is_open[STEPS]; /* its begin was seen, and no loss since */
    uint64_t sums[STEPS];
    uint64_t begins, ends, matches;
};

static void call(struct calls *calls, size_t key, uint64_t time, bool is_seen)
{
    size_t depth = calls->depths[key]++;

    calls->stacks[key][depth] = time;
    calls->is_open[time] = is_seen;
    calls->begins += is_seen;
    if (is_seen)
        begin(&calls->intervals, key, depth, time, time);
}

static void return_from(struct calls *calls, size_t key, size_t depth, uint64_t time, bool is_seen)
{
    uint64_t start = calls->stacks[key][depth];

    calls->depths[key] = depth;
    if (!is_seen)
        return;
    const struct interval *ended = intervals_end(&calls->intervals, key, depth, time);
    calls->ends++;
    assert_int_equal(ended != NULL, calls->is_open[start]);
    if (!ended)
        return;
    calls->matches++;
    assert_int_equal(ended->payload[0], start);
    assert_int_equal(calls->sums[start] + time - ended->start, time - start);
}

static void run_calls(struct calls *calls, uint64_t seed)
{
    for (uint64_t time = 0, lost_until = 0; time < STEPS; time++) {
        size_t key = random_below(&seed, KEYS), depth = calls->depths[key];

        if (random_below(&seed, 2000) == 0) {
            lost_until = time + random_below(&seed, 200);
            intervals_abandon_all(&calls->intervals);
            memset(calls->is_open, 0, sizeof(calls->is_open));
        }
        if (random_below(&seed, 300) == 0)
            assert_ok(intervals_cut(&calls->intervals, time, add_part, calls->sums));

        bool is_seen = time >= lost_until, jumps = random_below(&seed, 10) == 0;
        if (!depth || (depth < MOST_DEPTH && random_below(&seed, 2)))
            call(calls, key, time, is_seen);
        else
            return_from(calls, key, jumps ? random_below(&seed, depth) : depth - 1, time, is_seen);
    }
}

TEST(every_duration_is_true_and_every_event_is_accounted_for)
{
    for (uint64_t seed = 1; seed <= 20; seed++) {
        AUTO_FREE struct calls *calls = mem_new(struct calls);
        require(calls);

        calls->intervals.payload_size = sizeof(uint64_t);
        run_calls(calls, seed);
        intervals_abandon_all(&calls->intervals);
        assert_true(calls->matches > STEPS / 4);
        assert_lost(&calls->intervals, calls->ends - calls->matches,
                    calls->begins - calls->matches);
        intervals_release(&calls->intervals);
    }
}

RUN_TESTS(cmocka_unit_test(keys_overlap_and_depths_nest),
          cmocka_unit_test(what_has_no_partner_is_counted),
          cmocka_unit_test(a_cut_splits_what_has_begun),
          cmocka_unit_test(every_duration_is_true_and_every_event_is_accounted_for))
