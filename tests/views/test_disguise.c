#include "support/check.h"
#include "views/export/disguise.h"

/* The bytes 0 to 15. */
static const struct disguise disguise = {{0x0706050403020100, 0x0f0e0d0c0b0a0908}};

TEST(a_stand_in_is_a_siphash)
{
    /* As `openssl mac SIPHASH` gives it for that key and the address's little-endian bytes. */
    const uint64_t hash = 0x96f597db48ef57c6;

    assert_int_equal(disguise_address(&disguise, 0xffffffff81000000),
                     UINT64_C(0x4b) << 56 | hash >> 8);
}

TEST(only_kernel_addresses_change)
{
    const uint64_t kept[] = {0, 0x7ffc12345678, (uint64_t)-100, UINT64_MAX, 0x9e3779b97f4a7c15};
    const uint64_t hidden[] = {0xffff888012345678, 0xff11000012345678, 0xffffffffc0001000,
                               0xffff800080010000, 0xc000000001234568};

    for (size_t i = 0; i < COUNT_OF(kept); i++)
        assert_int_equal(disguise_address(&disguise, kept[i]), kept[i]);
    for (size_t i = 0; i < COUNT_OF(hidden); i++)
        assert_int_equal(disguise_address(&disguise, hidden[i]) >> 56, 0x4b);
}

RUN_TESTS(cmocka_unit_test(a_stand_in_is_a_siphash), cmocka_unit_test(only_kernel_addresses_change))
