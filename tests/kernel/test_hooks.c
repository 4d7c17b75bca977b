#include "kernel/hooks.h"
#include "support/check.h"

#include <pthread.h>

static int answer_with_user(void *user, int fd)
{
    return *(int *)user + fd;
}

static int forty = 40;
static const struct perk_hooks only_close = {sizeof(only_close), &forty, .close = answer_with_user};

TEST(a_null_member_never_reaches_the_kernel)
{
    assert_ok(perk_set_thread_hooks(&only_close));
    assert_int_equal(KERNEL_CALL(close, 2), 42);
    assert_int_equal(KERNEL_CALL(enable, -1, 0), -ENOSYS);
    perk_clear_thread_hooks();
    assert_int_equal(KERNEL_CALL(enable, -1, 0), -EBADF);
}

TEST(setting_the_real_hooks_clears)
{
    assert_ok(perk_set_thread_hooks(&only_close));
    assert_ok(perk_set_thread_hooks(perk_real_hooks()));
    assert_int_equal(KERNEL_CALL(close, -1), -EBADF);
}

TEST(a_table_ends_at_its_size)
{
    struct perk_hooks older = only_close;
    older.size = offsetof(struct perk_hooks, close);
    assert_ok(perk_set_thread_hooks(&older));
    assert_int_equal(KERNEL_CALL(close, 2), -ENOSYS);

    struct {
        struct perk_hooks known;
        void *added_later;
    } newer = {only_close, &forty};
    newer.known.size = sizeof(newer);
    assert_ok(perk_set_thread_hooks(&newer.known));
    assert_int_equal(KERNEL_CALL(close, 2), 42);

    older.size = 0;
    assert_fails(perk_set_thread_hooks(&older), EINVAL, "size");
    perk_clear_thread_hooks();
}

static void *close_nothing(void *result)
{
    *(int *)result = KERNEL_CALL(close, -1);
    return NULL;
}

TEST(hooks_belong_to_their_thread)
{
    pthread_t thread;
    int result = 0;

    assert_ok(perk_set_thread_hooks(&only_close));
    require(pthread_create(&thread, NULL, close_nothing, &result) == 0);
    pthread_join(thread, NULL);
    assert_int_equal(result, -EBADF);
    perk_clear_thread_hooks();
}

RUN_TESTS(cmocka_unit_test(a_null_member_never_reaches_the_kernel),
          cmocka_unit_test(setting_the_real_hooks_clears),
          cmocka_unit_test(a_table_ends_at_its_size),
          cmocka_unit_test(hooks_belong_to_their_thread))
