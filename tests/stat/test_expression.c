/* The language of metrics: its values, the events that it needs, and its messages. */
#include "base/text.h"
#include "stat/metrics/expression.h"
#include "support/check.h"

#include <math.h>
#include <stdio.h>

/* An event's count is the length of its name. */
struct test_scope {
    struct text names; /* of the events, each followed by a blank */
    struct text needed;
};

static int number_event(void *context, const char *name, uint32_t *event)
{
    struct test_scope *scope = context;

    *event = (uint32_t)scope->names.size;
    text_printf(&scope->names, "%s ", name);
    return 0;
}

static int answer(void *context, enum expression_question question, const char *name, double *value)
{
    (void)context;
    (void)question;
    *value = strcmp(name, "yes") == 0;
    return strcmp(name, "odd") ? 0 : failure(EINVAL, "there is no such constant");
}

static int evaluate(const char *text, double *value, char needed[256])
{
    CLEANUP(expression_release) struct expression expression = {0};
    struct test_scope own = {0};
    struct expression_scope scope = {NULL, number_event, answer, &own, .parameter = 12};
    uint32_t result;

    int outcome = expression_compile(&expression, text, &scope, &result);
    if (outcome == 0) {
        assert_ok(expression_prune(&expression, &result, 1));
        vec_each(step, &expression.steps) {
            if (!expression_step_has_event(step))
                continue;
            const char *name = text_string(&own.names) + step->event;
            step->value = step->operation == EXPRESSION_COUNT ? (double)strcspn(name, " ") : 100;
            text_printf(&own.needed, "%.*s ", (int)strcspn(name, " "), name);
        }
        expression_run(&expression);
        *value = expression.steps.items[result].value;
    }
    if (needed)
        snprintf(needed, 256, "%s", text_string(&own.needed));
    text_release(&own.names);
    text_release(&own.needed);
    return outcome;
}

static void check_value(const char *text, double expected)
{
    double value = 0;

    assert_ok(evaluate(text, &value, NULL));
    if (value != expected && !(isnan(value) && isnan(expected)))
        fail_msg("%s gave %g, not %g", text, value, expected);
}

TEST(follows_the_rules_of_perf)
{
    static const struct {
        const char *text;
        double value;
    } cases[] = {
        {"1 + 2 * 3 - 8 / 4 / 2", 6},
        {"-(aa - bbbbb) * -2", -6},
        {"1.5e3 + .5 + 2. + 1e-1 * 10", 1503.5},
        {"7.9 % 4.2", 3},
        {"1 | 0 & 0", 1},
        {"1 | 1 ^ 1", 1},
        {"1 < 2 & 3 > 2 + 2", 0},
        {"5 & aa", 1},
        {"1 if 0 else 2 if 0 else 3", 3},
        {"1 + 1 if aa > a else 9", 2},
        {"min(aa, 3) + max(aa, 3)", 5},
        {"a / (aa - 2)", NAN},
        {"d_ratio(a, aa - 2) + d_ratio(a, aa)", 0.5},
        {"NaN > 1", NAN},
        {"NaN & 0", 0},
        {"NaN | 1", 1},
        {"NaN & 1", NAN},
        {"source_count(a) + aggr_nr(a)", 200},
        {"#yes + #no + has_event(yes) + strcmp_cpuid_str(0x410fd490)", 2},
        {"4k_pages + minimum + iffy", 19},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        check_value(cases[i].text, cases[i].value);
}

TEST(needs_only_the_events_that_can_matter)
{
    static const char *const cases[][2] = {
        {"a if #yes else b", "a "},
        {"a if has_event(no) else b", "b "},
        {"a if b else c", "a b c "},
        {"(#no & a) + (b | #yes) + d_ratio(c, 0) + d", "d "},
        {"topdown\\-be\\-bound-cycles:k", "topdown-be-bound cycles:k "},
        {"cpu@x.y\\,cmask\\=0x6@u/msr@tsc,cpu=a-b@", "cpu@x.y,cmask=0x6@u msr@tsc,cpu=a-b@ "},
        {"max(a@b@,c@d\\,chip\\=?@)", "a@b@ c@d,chip=12@ "},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char needed[256];
        double value;

        assert_ok(evaluate(cases[i][0], &value, needed));
        assert_string_equal(needed, cases[i][1]);
    }
}

TEST(names_the_place_of_a_mistake)
{
    static const char *const cases[][2] = {
        {"", "at the end: a name or a number is missing"},
        {"a + * b", "column 5, at '* b': a name or a number is missing"},
        {"(a + b", "at the end: ')' is missing"},
        {"a b", "column 3, at 'b': an operator is missing"},
        {"a if b", "at the end: 'else' is missing"},
        {"min(a)", "column 6, at ')': ',' is missing"},
        {"2 * sqrt(a)", "column 5, at 'sqrt(a)': there is no such function"},
        {"1 + #odd", "column 5, at '#odd': there is no such constant"},
        {"1e999", "column 1"},
    };
    AUTO_TEXT struct text deep = {0};
    double value;

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_fails(evaluate(cases[i][0], &value, NULL), EINVAL, cases[i][1]);
    text_add_repeated(&deep, '(', 100000);
    assert_fails(evaluate(text_string(&deep), &value, NULL), EINVAL, "nested too deeply");
}

/* Writes a formula with only the brackets that precedence demands, and yields its value. */
static double write_random(struct text *out, uint64_t *seed, unsigned depth, unsigned floor)
{
    static const char signs[] = "<+-*/";
    static const unsigned precedences[] = {1, 2, 2, 3, 3};
    size_t choice = random_below(seed, depth ? 9 : 2), size = 1 + random_below(seed, 5);

    if (choice < 2) {
        if (choice)
            text_add_repeated(out, 'x', size);
        else
            text_add_unsigned(out, size, 0);
        return (double)size;
    }
    if (choice == 2) {
        text_add(out, "d_ratio(");
        double a = write_random(out, seed, depth - 1, 0);
        text_add(out, ", ");
        double b = write_random(out, seed, depth - 1, 0);
        text_add(out, ")");
        return b == 0 ? 0 : a / b;
    }
    if (choice == 3) {
        text_add(out, "(");
        double a = write_random(out, seed, depth - 1, 0);
        text_add(out, " if ");
        double condition = write_random(out, seed, depth - 1, 0);
        text_add(out, " else ");
        double b = write_random(out, seed, depth - 1, 0);
        text_add(out, ")");
        return condition == 0 ? b : a;
    }

    size_t sign = choice - 4;
    text_add(out, precedences[sign] < floor ? "(" : "");
    double a = write_random(out, seed, depth - 1, precedences[sign]);
    text_printf(out, size % 2 ? " %c " : "%c", signs[sign]);
    double b = write_random(out, seed, depth - 1, precedences[sign] + 1);
    text_add(out, precedences[sign] < floor ? ")" : "");
    double results[] = {isunordered(a, b) ? NAN : (double)(a < b), a + b, a - b, a * b,
                        b == 0 ? NAN : a / b};
    return results[sign];
}

TEST(random_formulas_have_their_values_and_damaged_ones_a_place)
{
    uint64_t seed = 21;

    for (int round = 0; round < 3000; round++) {
        AUTO_TEXT struct text text = {0};
        double value = write_random(&text, &seed, 5, 0);

        check_value(text_string(&text), value);
        text.bytes[random_below(&seed, text.size)] = (char)random_below(&seed, 128);
        if (evaluate(text.bytes, &value, NULL) < 0)
            assert_true(starts_with(failure_message(), "column ") ||
                        starts_with(failure_message(), "at the end"));
    }
}

RUN_TESTS(cmocka_unit_test(follows_the_rules_of_perf),
          cmocka_unit_test(needs_only_the_events_that_can_matter),
          cmocka_unit_test(names_the_place_of_a_mistake),
          cmocka_unit_test(random_formulas_have_their_values_and_damaged_ones_a_place))
