/* The lists of `lock info`, in perf's layout. */
#include "views/lock/lock.h"

#include <inttypes.h>

static int compare_threads(const void *left, const void *right)
{
    const struct thread_label *const *a = left, *const *b = right;
    return COMPARE((*a)->tid, (*b)->tid);
}

static int add_threads(const struct map *rows, struct text *out)
{
    AUTO_VEC VEC(const struct thread_label *) threads = {0};

    map_each(slot, rows)
        TRY(vec_push(&threads, ((const struct lock_row *)(uintptr_t)slot->value)->thread));
    vec_sort(&threads, compare_threads);
    text_add(out, " Thread ID: comm\n");
    vec_each(thread, &threads) {
        text_printf(out, "%10d: ", (*thread)->tid);
        text_add_name(out, (*thread)->comm);
        text_add_char(out, '\n');
    }
    return 0;
}

static int compare_locks(const void *left, const void *right)
{
    const struct lock *const *a = left, *const *b = right;
    return strcmp((*a)->name ?: "", (*b)->name ?: "") ?: COMPARE((*a)->address, (*b)->address);
}

static int add_locks(const struct map *by_key, struct text *out)
{
    AUTO_VEC VEC(const struct lock *) locks = {0};

    map_each(slot, by_key)
        TRY(vec_push(&locks, (const struct lock *)(uintptr_t)slot->value));
    vec_sort(&locks, compare_locks);
    text_add(out, "Address of instance: name of class\n");
    vec_each(lock, &locks) {
        text_printf(out, " %#" PRIx64 ": ", (*lock)->address);
        text_add_name(out, (*lock)->name ?: "");
        text_add_char(out, '\n');
    }
    return 0;
}

int lock_print_info(const struct lock_view *view, struct text *out)
{
    const struct lock_options *options = view->options;

    if (options->lists_threads)
        TRY(add_threads(&view->rows, out));
    if (options->lists_threads && options->lists_locks)
        text_add_char(out, '\n');
    return options->lists_locks ? add_locks(&view->locks, out) : 0;
}
