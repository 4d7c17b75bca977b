#include "base/intern.h"
#include "base/pool.h"
#include "support/check.h"

enum {
    THREADS = 4,
    KEYS = 20000,
};

struct entry {
    uint64_t payload;
    uint64_t key;
};

TEST(ids_follow_first_arrival_and_entries_stay_put)
{
    static struct entry *model[KEYS];
    CLEANUP(intern_release) struct intern_table table;
    uint64_t seed = 1;
    uint32_t count = 0;

    intern_init(&table, offsetof(struct entry, key));
    for (int step = 0; step < 3 * KEYS; step++) {
        uint64_t key = random_below(&seed, KEYS);
        assert_ptr_equal(intern_find(&table, &key, sizeof(key)), model[key]);

        struct entry *entry = intern(&table, &key, sizeof(key));
        require(entry && entry->key == key);
        if (!model[key]) {
            assert_int_equal(intern_id(entry), count++);
            assert_int_equal(entry->payload, 0);
            model[key] = entry;
        }
        assert_ptr_equal(entry, model[key]);
        assert_ptr_equal(intern_at(&table, intern_id(entry)), entry);
        assert_int_equal(intern_count(&table), count);
    }
}

TEST(keys_of_different_lengths_differ)
{
    static const char zeros[100];
    CLEANUP(intern_release) struct intern_table table;

    intern_init(&table, 0);
    for (size_t size = 0; size <= sizeof(zeros); size++) {
        void *entry = intern(&table, zeros, size);
        require(entry);
        assert_int_equal(intern_id(entry), size);
        assert_int_equal(intern_key_size(entry), size);
    }
    assert_string_equal(intern_string(&table, "8 bytes!"), "8 bytes!");
}

struct racer {
    pthread_t thread;
    struct intern_table *table;
    uint64_t stride;
    struct entry *seen[KEYS];
    unsigned faults;
};

static void *race(void *argument)
{
    struct racer *racer = argument;

    for (uint64_t i = 0; i < KEYS; i++) {
        uint64_t key = i * racer->stride % KEYS;
        struct entry *entry = racer->seen[key] = intern(racer->table, &key, sizeof(key));
        racer->faults += !entry || intern_at(racer->table, intern_id(entry)) != entry;

        /* Whatever has been counted can be found. */
        uint32_t count = intern_count(racer->table);
        struct entry *newest = count ? intern_at(racer->table, count - 1) : NULL;
        racer->faults += newest && intern_find(racer->table, &newest->key, sizeof(key)) != newest;
    }
    return NULL;
}

TEST(threads_agree_on_one_entry_for_each_key)
{
    static struct racer racers[THREADS];
    CLEANUP(intern_release) struct intern_table table;

    intern_init(&table, offsetof(struct entry, key));
    for (size_t i = 0; i < THREADS; i++) {
        racers[i].table = &table;
        racers[i].stride = i % 2 ? 1 : 7;
        assert_ok(thread_start(&racers[i].thread, race, &racers[i]));
    }
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(racers[i].thread, NULL);

    assert_int_equal(intern_count(&table), KEYS);
    for (size_t i = 0; i < THREADS; i++) {
        assert_int_equal(racers[i].faults, 0);
        assert_memory_equal(racers[i].seen, racers[0].seen, sizeof(racers[i].seen));
    }
    for (uint64_t key = 0; key < KEYS; key++)
        assert_int_equal(racers[0].seen[key]->key, key);
}

RUN_TESTS(cmocka_unit_test(ids_follow_first_arrival_and_entries_stay_put),
          cmocka_unit_test(keys_of_different_lengths_differ),
          cmocka_unit_test(threads_agree_on_one_entry_for_each_key))
