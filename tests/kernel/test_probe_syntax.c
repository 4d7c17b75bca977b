/* perf probe's syntax, as written from random parts and as garbage. */
#include "kernel/named_probes.h"
#include "support/check.h"

#include <inttypes.h>
#include <stdio.h>

#define PICK(seed, ...) \
    ((const char *[]){__VA_ARGS__})[random_below(seed, COUNT_OF(((const char *[]){__VA_ARGS__})))]

TEST(what_is_written_is_read_back)
{
    for (uint64_t seed = 1, round = 0; round < 2000; round++) {
        CLEANUP(named_probe_release) struct named_probe named = {0};
        const char *name = PICK(&seed, "", "e=", "g:e=");
        const char *function =
            PICK(&seed, "f", "a::b", "a::f(int, char*) const", "a::operator=", "a::operator new",
                 "int f<int>(int)", "net/http.(*conn).serve");
        const char *arguments = PICK(&seed, "", "n", "x=p->a[1]:u8 +8(%di):string", "$retval");
        const char *source = PICK(&seed, "", "@a.c", "@dir/b-2.cpp");
        uint64_t number = 1 + random_below(&seed, 1000), kind = random_below(&seed, 4);
        char place[32] = "", text[256];

        if (kind)
            snprintf(place, sizeof(place),
                     kind == 1   ? "+%" PRIu64
                     : kind == 2 ? ":%" PRIu64
                                 : "%%return",
                     number);
        snprintf(text, sizeof(text), "%s%s%s%s %s", name, function, source, place, arguments);
        assert_ok(named_probe_parse(text, &named));
        assert_string_equal(named.probe.request.function, function);
        assert_string_equal(named.probe.request.source ?: "", source + !!*source);
        assert_string_equal(named.probe.request.arguments ?: "", arguments);
        assert_int_equal(!!named.event + !!named.group, strlen(name) / 2);
        assert_int_equal(named.probe.request.offset, kind == 1 ? number : 0);
        assert_int_equal(named.probe.request.line, kind == 2 ? number : 0);
        assert_int_equal(named.probe.request.on_return, kind == 3);
    }
}

TEST(garbage_is_refused_or_names_a_place)
{
    for (uint64_t seed = 2, round = 0; round < 20000; round++) {
        CLEANUP(named_probe_release) struct named_probe named = {0};
        AUTO_TEXT struct text text = {0};

        for (uint64_t left = random_below(&seed, 7); left; left--)
            text_add(&text, PICK(&seed, "f", "a.c", ":", "=", "+", "7", "0x", "%", "%return", " ",
                                 "(", ">(", "operator", "/", "sdt_", "@"));
        if (named_probe_parse(text_string(&text), &named) == 0)
            assert_true(named.probe.request.function || named.probe.request.source ||
                        named.probe.request.has_offset);
    }
}

/* Writes a random filter, and yields whether it takes "ab". */
static bool add_filter(uint64_t *seed, int depth, struct text *text)
{
    bool any = false, all = true;

    for (uint64_t left = 1 + random_below(seed, 4); left--;) {
        bool is_negated = random_below(seed, 2), takes = random_below(seed, 2);

        text_add(text, is_negated ? PICK(seed, "!", "! ") : "");
        if (depth && random_below(seed, 2)) {
            text_add(text, "(");
            takes = add_filter(seed, depth - 1, text);
            text_add(text, ")");
        } else {
            text_add(text, takes ? PICK(seed, "a*", "[!b]?", "g:ab")
                                 : PICK(seed, "b*", "x.(*y).z", "operator \\&", "h:*"));
        }
        all &= takes != is_negated;
        if (left && random_below(seed, 2)) {
            text_add(text, PICK(seed, "&", " & "));
            continue;
        }
        text_add(text, left ? PICK(seed, "|", " | ") : "");
        any |= all;
        all = true;
    }
    return any;
}

TEST(filters_follow_the_rules_of_logic)
{
    for (uint64_t seed = 3, round = 0; round < 2000; round++) {
        AUTO_TEXT struct text text = {0};
        bool takes = add_filter(&seed, 3, &text);

        assert_ok(probe_filter_check(text_string(&text)));
        assert_int_equal(probe_filter_matches(text_string(&text), "ab", "g:ab"), takes);
    }
}

RUN_TESTS(cmocka_unit_test(filters_follow_the_rules_of_logic),
          cmocka_unit_test(what_is_written_is_read_back),
          cmocka_unit_test(garbage_is_refused_or_names_a_place))
