#include "support/check.h"
#include "support/garbage_expression.h"

#define OP(name, ...)                     \
    {                                     \
        .atom = DW_OP_##name, __VA_ARGS__ \
    }
#define NUMBER(value) OP(consts, .number = (uint64_t)(value))
#define CHECK(result, value, ...)                         \
    check(result, value, (const Dwarf_Op[]){__VA_ARGS__}, \
          sizeof((const Dwarf_Op[]){__VA_ARGS__}) / sizeof(Dwarf_Op))

enum {
    STACK = 0x1000,
    CFA = 0x1008,
    SP = 7,
    PC = 16,
};

static void check(enum cfi_result result, uint64_t expected, const Dwarf_Op *operations,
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
    CHECK(CFI_OK, STACK + 16, OP(breg7, .number = 8), OP(breg16), OP(lit15), OP(and), OP(lit11),
          OP(ge), OP(lit3), OP(shl), OP(plus));
}

TEST(memory_and_registers)
{
    CHECK(CFI_OK, 42, OP(call_frame_cfa), OP(deref));
    CHECK(CFI_OK, 0x7788, OP(bregx, .number = SP), OP(deref_size, .number = 2));
    CHECK(CFI_OUTSIDE_COPY, 0, OP(breg7, .number = 9), OP(deref));
    CHECK(CFI_INVALID, 0, OP(breg7, .number = -1), OP(deref));
    CHECK(CFI_UNKNOWN_REGISTER, 0, OP(breg3), OP(deref));
}

TEST(stack_operations)
{
    CHECK(CFI_OK, 1, OP(lit1), OP(lit2), OP(swap), OP(minus));
    CHECK(CFI_OK, 2, OP(lit1), OP(lit2), OP(lit3), OP(rot));
    CHECK(CFI_OK, 3, OP(lit1), OP(lit2), OP(lit3), OP(rot), OP(drop), OP(drop));
    CHECK(CFI_OK, 1, OP(lit1), OP(lit2), OP(dup), OP(pick, .number = 2));
    CHECK(CFI_INVALID, 0, OP(lit1), OP(over));
}

TEST(branches)
{
    CHECK(CFI_OK, 5, OP(lit5), OP(lit1, .offset = 1), OP(bra, .number = 1, .offset = 2),
          OP(lit9, .offset = 5));
    CHECK(CFI_OK, 9, OP(lit5), OP(lit0, .offset = 1), OP(bra, .number = 1, .offset = 2),
          OP(lit9, .offset = 5));
    CHECK(CFI_INVALID, 0, OP(skip, .number = -3));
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
          cmocka_unit_test(branches), cmocka_unit_test(arithmetic_is_that_of_c),
          cmocka_unit_test(garbage_ends_and_keeps_to_its_word_size))
