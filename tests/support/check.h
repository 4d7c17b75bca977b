/* cmocka, and assertions for functions that return a negative errno. */
#pragma once

#include "base/error.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define TEST(name) static void name(__attribute__((unused)) void **state)

#define RUN_TESTS(...)                                    \
    int main(void)                                        \
    {                                                     \
        const struct CMUnitTest tests[] = {__VA_ARGS__};  \
        return cmocka_run_group_tests(tests, NULL, NULL); \
    }

#define assert_ok(call) check_ok((call), #call, __FILE__, __LINE__)

/* The call fails with -code, and its message contains `fragment`. */
#define assert_fails(call, code, fragment) \
    check_fails((call), (code), (fragment), #call, __FILE__, __LINE__)

/* The runner takes the last line that a skipped case printed for its reason. */
#define skip_because(reason) (print_message("%s\n", reason), skip())

/* Like assert_true, but static analysis knows that the test does not go on. */
#define require(condition) ((condition) ? (void)0 : check_abort(#condition, __FILE__, __LINE__))

_Noreturn void check_abort(const char *what, const char *file, int line);
void check_fails(int result, int code, const char *fragment, const char *call, const char *file,
                 int line);

static inline void check_ok(int result, const char *call, const char *file, int line)
{
    if (result < 0) {
        print_error("%s\n", failure_message());
        check_abort(call, file, line);
    }
}

/* A seeded generator (splitmix64), so that a property test fails the same way every time. */
static inline uint64_t random_next(uint64_t *seed)
{
    uint64_t value = *seed += 0x9e3779b97f4a7c15U;
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9U;
    value = (value ^ value >> 27) * 0x94d049bb133111ebU;
    return value ^ value >> 31;
}

static inline uint64_t random_below(uint64_t *seed, uint64_t limit)
{
    return random_next(seed) % limit;
}
