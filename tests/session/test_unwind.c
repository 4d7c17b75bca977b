#include "support/check.h"
#include "support/garbage_stack.h"

enum {
    X86_BP = 6,
    X86_SP = 7,
    X86_IP = 8,
    JIT_CODE = GARBAGE_JIT + 0x100,
};

/* Unwinds x86-64 code without rules, whose innermost frame record is the first two words. */
static void check_chain(const uint64_t *words, size_t size, size_t max_frames, size_t count,
                        bool cut)
{
    uint64_t registers[] = {
        [X86_BP] = GARBAGE_STACK, [X86_SP] = GARBAGE_STACK, [X86_IP] = JIT_CODE};
    struct garbage_process process;
    struct delivery delivery = {.thread = &process.thread};
    AUTO_VEC struct frames frames = {0};

    delivery.sample.user_registers =
        (struct sample_registers){PERF_SAMPLE_REGS_ABI_64, (1 << (X86_IP + 1)) - 1, registers};
    delivery.sample.stack = (const uint8_t *)words;
    delivery.sample.stack_size = (uint32_t)size;
    assert_ok(garbage_open(&process));
    delivery.resolver = process.resolver;
    delivery.sample.event = &process.event;
    assert_ok(unwind_user_stack(&delivery, EM_X86_64, max_frames, &frames));
    garbage_close(&process);

    require(frames.count == count);
    assert_int_equal(frames.cut, cut);
    for (size_t i = 0; i < count; i++)
        assert_int_equal(frames.items[i].address, i ? words[2 * i - 1] - 1 : JIT_CODE);
}

static const uint64_t chain[] = {
    GARBAGE_STACK + 16, JIT_CODE + 1, GARBAGE_STACK + 32, JIT_CODE + 2, 0, JIT_CODE + 3};

TEST(frame_pointers_lead_to_the_end)
{
    check_chain(chain, sizeof(chain), SIZE_MAX, 4, false);
}

TEST(a_copy_that_ends_first_is_cut)
{
    check_chain(chain, sizeof(chain) - 1, SIZE_MAX, 3, true);
    check_chain(NULL, 0, SIZE_MAX, 0, true);
}

TEST(the_limit_on_frames_is_no_cut)
{
    check_chain(chain, sizeof(chain), 2, 2, false);
}

TEST(implausible_records_are_no_frames)
{
    const uint64_t loop[] = {GARBAGE_STACK, JIT_CODE};
    const uint64_t not_code[] = {GARBAGE_STACK + 16, 0x1234};
    const uint64_t stray_pointer[] = {0x1234, JIT_CODE};

    check_chain(loop, sizeof(loop), SIZE_MAX, 1, true);
    check_chain(not_code, sizeof(not_code), SIZE_MAX, 1, true);
    check_chain(stray_pointer, sizeof(stray_pointer), SIZE_MAX, 1, true);
}

TEST(garbage_ends_and_stays_in_code)
{
    struct garbage_process process;
    uint64_t seed = 1, words[200];
    size_t deepest = 0;

    assert_ok(garbage_open(&process));
    for (int round = 0; round < 30000; round++) {
        for (size_t i = 0; i < COUNT_OF(words); i++)
            words[i] = random_next(&seed);
        size_t depth = garbage_unwind(&process, words, random_below(&seed, sizeof(words)));
        deepest = MAX(deepest, depth);
    }
    garbage_close(&process);
    assert_true(deepest > 3);
}

RUN_TESTS(cmocka_unit_test(frame_pointers_lead_to_the_end),
          cmocka_unit_test(a_copy_that_ends_first_is_cut),
          cmocka_unit_test(the_limit_on_frames_is_no_cut),
          cmocka_unit_test(implausible_records_are_no_frames),
          cmocka_unit_test(garbage_ends_and_stays_in_code))
