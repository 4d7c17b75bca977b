#include "support/check.h"
#include "support/garbage_expression.h"

#define OP(name) DW_OP_##name
#define BYTES_OF(value) \
    (uint8_t)(value), (uint8_t)((value) >> 8), (uint8_t)((value) >> 16), (uint8_t)((value) >> 24)
#define NUMBER(value) OP(const8s), BYTES_OF((uint64_t)(value)), BYTES_OF((uint64_t)(value) >> 32)
#define CHECK(result, value, ...) \
    check(result, value, (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))

enum {
    STACK = 0x1000,
    CFA = 0x1008,
    SP = 7,
    PC = 16,
};

static void check(enum cfi_result result, uint64_t expected, const uint8_t *operations,
                  size_t count)
{
    const uint64_t memory[] = {0x1122334455667788, 42};
    struct stack_copy stack = {(const uint8_t *)memory, STACK, sizeof(memory), sizeof(*memory)};
    struct cfi_expression expression = {operations, count};
    struct cfi_registers registers = {0};
    uint64_t cfa = CFA, value = 0;

    cfi_register_set(&registers, SP, STACK);
    cfi_register_set(&registers, PC, 0x40102b);
    assert_int_equal(cfi_evaluate(&expression, &registers, &stack, &cfa, &value), result);
    if (result == CFI_OK)
        assert_int_equal(value, expected);
}

TEST(the_rule_of_a_plt_entry_after_its_push)
{
    CHECK(CFI_OK, STACK + 16, OP(breg7), 8, OP(breg16), 0, OP(lit15), OP(and), OP(lit11), OP(ge),
          OP(lit3), OP(shl), OP(plus));
}

TEST(memory_and_registers)
{
    CHECK(CFI_OK, 42, OP(call_frame_cfa), OP(deref));
    CHECK(CFI_OK, 0x7788, OP(bregx), SP, 0, OP(deref_size), 2);
    CHECK(CFI_OUTSIDE_COPY, 0, OP(breg7), 9, OP(deref));
    CHECK(CFI_INVALID, 0, OP(breg7), 0x7f, OP(deref));
    CHECK(CFI_UNKNOWN_REGISTER, 0, OP(breg3), 0, OP(deref));
}

TEST(stack_operations)
{
    CHECK(CFI_OK, 1, OP(lit1), OP(lit2), OP(swap), OP(minus));
    CHECK(CFI_OK, 2, OP(lit1), OP(lit2), OP(lit3), OP(rot));
    CHECK(CFI_OK, 3, OP(lit1), OP(lit2), OP(lit3), OP(rot), OP(drop), OP(drop));
    CHECK(CFI_OK, 1, OP(lit1), OP(lit2), OP(dup), OP(pick), 2);
    CHECK(CFI_INVALID, 0, OP(over));
}

TEST(branches)
{
    CHECK(CFI_OK, 5, OP(lit5), OP(lit1), OP(bra), 1, 0, OP(lit9));
    CHECK(CFI_OK, 9, OP(lit5), OP(lit0), OP(bra), 1, 0, OP(lit9));
    CHECK(CFI_INVALID, 0, OP(skip), 0xfd, 0xff);
    CHECK(CFI_INVALID, 0, OP(skip), 0xfc, 0xff);
    CHECK(CFI_INVALID, 0, OP(skip), 1, 0);
}

TEST(operands)
{
    CHECK(CFI_OK, 0xfe, OP(const1u), 0xfe);
    CHECK(CFI_OK, -2, OP(const1s), 0xfe);
    CHECK(CFI_OK, -2, OP(const4s), BYTES_OF(UINT32_MAX - 1));
    CHECK(CFI_OK, 129, OP(constu), 0x81, 1);
    CHECK(CFI_OK, CFA + 3, OP(plus_uconst), 3);
    CHECK(CFI_INVALID, 0, OP(const2u), 1);
}

TEST(arithmetic_is_that_of_c)
{
    uint64_t seed = 1;

    for (int round = 0; round < 1000; round++) {
        int64_t a = (int64_t)random_next(&seed) >> 33, b = (int64_t)random_next(&seed) >> 40 | 1;

        CHECK(CFI_OK, a * b, NUMBER(a), NUMBER(b), OP(mul));
        CHECK(CFI_OK, a / b, NUMBER(a), NUMBER(b), OP(div));
        CHECK(CFI_OK, a < b, NUMBER(a), NUMBER(b), OP(lt));
        CHECK(CFI_OK, a >> 5, NUMBER(a), OP(lit5), OP(shra));
        CHECK(CFI_OK, (uint64_t)a >> 5, NUMBER(a), OP(lit5), OP(shr));
        CHECK(CFI_OK, a < 0 ? -a : a, NUMBER(a), OP(abs));
    }
    CHECK(CFI_INVALID, 0, OP(lit1), OP(lit0), OP(div));
    CHECK(CFI_OK, INT64_MIN, NUMBER(INT64_MIN), NUMBER(-1), OP(div));
}

TEST(garbage_ends_and_keeps_to_its_word_size)
{
    uint64_t seed = 2;
    size_t evaluated = 0;

    for (int round = 0; round < 200000; round++) {
        uint8_t bytes[40];
        uint64_t value;

        for (size_t i = 0; i < sizeof(bytes); i++)
            bytes[i] = (uint8_t)random_next(&seed);
        if (garbage_evaluate(bytes, random_below(&seed, sizeof(bytes)), &value) != CFI_OK)
            continue;
        evaluated++;
        assert_true(bytes[0] % 2 == 0 || value <= UINT32_MAX);
    }
    assert_true(evaluated > 1000);
}

RUN_TESTS(cmocka_unit_test(the_rule_of_a_plt_entry_after_its_push),
          cmocka_unit_test(memory_and_registers), cmocka_unit_test(stack_operations),
          cmocka_unit_test(branches), cmocka_unit_test(operands),
          cmocka_unit_test(arithmetic_is_that_of_c),
          cmocka_unit_test(garbage_ends_and_keeps_to_its_word_size))
