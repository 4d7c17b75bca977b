#include "base/text.h"
#include "session/trace/itrace.h"
#include "support/check.h"
#include "support/garbage_trace.h"

enum {
    CODE_SIZE = 200
};

/* Jumps, calls and returns that mostly stay inside, so that the decoder has somewhere to go. */
static void make_code(uint8_t *code, uint64_t *seed)
{
    static const uint8_t opcodes[] = {0x90, 0x90, 0x74, 0x75, 0x7c, 0xeb, 0xc3, 0xe8, 0xff, 0xcc};

    memset(code, 0x90, CODE_SIZE);
    for (size_t at = 0; at + 5 < CODE_SIZE;) {
        uint8_t opcode = code[at++] = opcodes[random_below(seed, COUNT_OF(opcodes))];
        int32_t distance = (int32_t)random_below(seed, 40) - 20;
        size_t size = opcode == 0xe8 ? 4 : opcode >> 4 == 7 || opcode == 0xeb;

        for (size_t i = 0; i < size; i++)
            code[at++] = (uint8_t)((uint32_t)distance >> 8 * i);
        if (opcode == 0xff)
            code[at++] = 0xe0;
    }
}

/* Packets that change what a later one means. */
static void add_state_packet(struct text *trace, uint64_t *seed)
{
    static const char *const packets[] = {
        "\x02\xf3",     /* OVF */
        "\x02\x83",     /* TraceStop */
        "\x02\xe2",     /* EXSTOP, with a FUP to follow */
        "\x02\x92text", /* PTWRITE, likewise */
        "\x02\xb3",     /* BEP, likewise */
        "\x99\x01",     /* 64-bit code */
        "\x99\x02",     /* 32-bit code */
        "\x99\x21",     /* a transaction begins */
        "\x99\x22",     /* and aborts */
        "\x19seconds",  /* TSC */
        "\x59\x01",     /* MTC */
        "\x0b",         /* CYC */
    };

    text_add(trace, packets[random_below(seed, COUNT_OF(packets))]);
}

static void add_packet(struct text *trace, uint64_t *seed)
{
    static const uint8_t with_address[] = {0x2d, 0x2d, 0x2d, 0x31, 0x21, 0x3d};
    uint64_t choice = random_below(seed, 46);

    if (choice < 20) {
        text_add_char(trace, (char)((4 + random_below(seed, 252)) & ~1U));
    } else if (choice < 36) {
        text_add_char(trace, (char)with_address[random_below(seed, COUNT_OF(with_address))]);
        text_add_char(trace, (char)random_below(seed, CODE_SIZE + 10));
        text_add_char(trace, 0);
    } else if (choice < 38) {
        text_add_char(trace, (char)random_next(seed));
    } else if (choice < 44) {
        add_state_packet(trace, seed);
    } else {
        text_add_bytes(trace, pt_psb_bytes, PT_PSB_SIZE);
        text_add_bytes(trace, "\x02\x23", 2);
    }
}

TEST(any_trace_ends_and_gives_the_same_events_however_it_is_cut)
{
    uint64_t seed = 1;
    size_t events = 0;

    if (instruction_check_support() < 0)
        skip_because("perk was built without Zydis");
    for (int round = 0; round < 1000; round++) {
        AUTO_TEXT struct text trace = {0};
        uint8_t code[CODE_SIZE];

        make_code(code, &seed);
        for (int i = 0; i < 200; i++)
            add_packet(&trace, &seed);
        events += garbage_trace_check(code, sizeof(code), (const uint8_t *)trace.bytes, trace.size,
                                      random_below(&seed, trace.size));
    }
    assert_true(events > 50000);
}

/* A decoder whose cache is kept replays what it has seen twice; one whose cache is not, cannot. */
TEST(a_trace_that_repeats_gives_the_same_events_from_remembered_paths)
{
    uint64_t seed = 2;

    if (instruction_check_support() < 0)
        skip_because("perk was built without Zydis");
    for (int round = 0; round < 1000; round++) {
        AUTO_TEXT struct text trace = {0};
        uint8_t code[CODE_SIZE];
        uint64_t phrases[4];

        make_code(code, &seed);
        for (size_t i = 0; i < COUNT_OF(phrases); i++)
            phrases[i] = random_next(&seed);
        for (int i = 0; i < 200; i++) {
            uint64_t phrase = phrases[random_below(&seed, COUNT_OF(phrases))];
            for (int packet = 0; packet < 8; packet++)
                add_packet(&trace, &phrase);
            if (i % 50 == 0) {
                text_add_bytes(&trace, pt_psb_bytes, PT_PSB_SIZE);
                text_add_bytes(&trace, "\x02\x23", 2);
            }
        }
        garbage_trace_check(code, sizeof(code), (const uint8_t *)trace.bytes, trace.size,
                            trace.size / 2);
    }
}

TEST(itrace_letters_mean_what_perfs_manual_says)
{
    struct itrace_options options;

    assert_ok(itrace_options_parse(&options, "i10usg32l,e-o s5 qq"));
    assert_true(options.instructions && options.errors && options.hides_overflows);
    assert_false(options.branches || options.hides_losses);
    assert_int_equal(options.unit, ITRACE_NANOSECONDS);
    assert_int_equal(options.period, 10000);
    assert_int_equal(options.callchain_size, 32);
    assert_int_equal(options.last_branch_size, 64);
    assert_int_equal(options.skipped, 5);
    assert_int_equal(options.quickness, 2);

    assert_ok(itrace_options_parse(&options, "i0ns"));
    assert_int_equal(options.unit, ITRACE_INSTRUCTIONS);
    assert_int_equal(options.period, 1);

    assert_ok(itrace_options_parse(&options, "fMG4Ld+e -a tT"));
    assert_true(options.first_level_cache && options.memory && options.tlb);
    assert_true(options.logs && options.logs_only_errors && options.logs_no_records);
    assert_true(options.has_kernel_time);
    assert_false(options.errors || options.remote_accesses || options.last_level_cache);
    assert_int_equal(options.added_callchain_size, 4);
    assert_int_equal(options.added_last_branch_size, 64);
    assert_int_equal(options.callchain_size + options.last_branch_size, 0);

    assert_fails(itrace_options_parse(&options, "i5b"), EINVAL, "needs a unit");
    assert_fails(itrace_options_parse(&options, "g1025"), ERANGE, "limit of 1024");
    assert_fails(itrace_options_parse(&options, "bK"), EINVAL, "no letter 'K'");
    assert_fails(itrace_options_parse(&options, "e-"), EINVAL, "-o");
}

RUN_TESTS(cmocka_unit_test(any_trace_ends_and_gives_the_same_events_however_it_is_cut),
          cmocka_unit_test(a_trace_that_repeats_gives_the_same_events_from_remembered_paths),
          cmocka_unit_test(itrace_letters_mean_what_perfs_manual_says))
