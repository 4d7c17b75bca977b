#include "machine/address_space.h"
#include "support/check.h"

enum {
    ADDRESSES = 256,
    VERSIONS = 16,
};

/* The model: what each address means. */
struct version {
    struct address_space *space;
    struct binary *binary[ADDRESSES];
    uint64_t offset[ADDRESSES];
};

static void assert_matches(const struct version *version)
{
    for (uint64_t address = 0; address < ADDRESSES; address++) {
        const struct mapping *found = address_space_find(version->space, address);
        assert_ptr_equal(found ? found->binary : NULL, version->binary[address]);
        if (found)
            assert_int_equal(address - found->start + found->offset, version->offset[address]);
    }
}

/* Returns whether a mapped address changed its meaning. */
static bool map_randomly(struct version *version, uint64_t *tags, uint64_t *seed)
{
    struct mapping mapping = {.start = random_below(seed, ADDRESSES)};
    uint64_t end = mapping.start + random_below(seed, 24);
    bool changed = false;

    mapping.end = MIN(end, ADDRESSES);
    mapping.offset = mapping.start + random_below(seed, 2);
    mapping.binary = (struct binary *)(uintptr_t)random_below(seed, 4);
    assert_ok(address_space_map(&version->space, tags, &mapping));

    for (uint64_t address = mapping.start; address < mapping.end; address++) {
        uint64_t offset = address - mapping.start + mapping.offset;
        changed |= version->binary[address] && (version->binary[address] != mapping.binary ||
                                                version->offset[address] != offset);
        version->binary[address] = mapping.binary;
        version->offset[address] = offset;
    }
    return changed;
}

TEST(held_versions_never_change)
{
    static struct version kept[VERSIONS];
    struct version current = {0};
    uint64_t seed = 1;
    uint64_t tags = 0;

    assert_ok(address_space_new(NULL, &tags, &current.space));
    for (int step = 0; step < 5000; step++) {
        uint64_t lineage = current.space->lineage;
        bool changed = map_randomly(&current, &tags, &seed);
        assert_int_equal(current.space->lineage != lineage, changed);
        assert_matches(&current);

        struct version *other = &kept[random_below(&seed, VERSIONS)];
        if (other->space)
            assert_matches(other);
        if (random_below(&seed, 3) == 0) {
            address_space_drop(other->space);
            *other = current;
            address_space_hold(other->space);
        }
    }
    for (size_t i = 0; i < VERSIONS; i++)
        address_space_drop(kept[i].space);
    address_space_drop(current.space);
}

TEST(a_child_goes_its_own_way)
{
    struct version parent = {0};
    uint64_t seed = 2;
    uint64_t tags = 0;

    assert_ok(address_space_new(NULL, &tags, &parent.space));
    for (int step = 0; step < 50; step++)
        map_randomly(&parent, &tags, &seed);

    struct version child = parent;
    assert_ok(address_space_new(parent.space, &tags, &child.space));
    assert_int_not_equal(child.space->lineage, parent.space->lineage);
    for (int step = 0; step < 100; step++) {
        map_randomly(step % 2 ? &parent : &child, &tags, &seed);
        assert_matches(&parent);
        assert_matches(&child);
    }
    address_space_drop(parent.space);
    address_space_drop(child.space);
}

RUN_TESTS(cmocka_unit_test(held_versions_never_change), cmocka_unit_test(a_child_goes_its_own_way))
