/* Pairs of identical functions, for a compiler or a linker to fold, and true aliases. */
#define KEPT __attribute__((noinline))

static volatile long sink;

static inline __attribute__((always_inline)) void step_of_one(long value)
{
    sink += value;
}

static inline __attribute__((always_inline)) void step_of_other(long value)
{
    sink += value;
}

void exported_one(long count);
void exported_other(long count);
void single(long count);
void caller_of_single(long count);

KEPT void exported_one(long count)
{
    while (count--)
        step_of_one(count);
}

KEPT void exported_other(long count)
{
    while (count--)
        step_of_other(count);
}

KEPT static void local_one(long count)
{
    while (count--)
        sink ^= count;
}

KEPT static void local_other(long count)
{
    while (count--)
        sink ^= count;
}

KEPT void single(long count)
{
    while (count--)
        sink |= count;
}
void __libc_single(long count) __attribute__((alias("single")));
#ifdef ALIAS
void sole(long count) __attribute__((alias("single"), ALIAS));
#endif

KEPT void caller_of_single(long count)
{
    single(count);
}

int main(int count, char **words)
{
    exported_one(count);
    exported_other(count);
    local_one(count);
    local_other(count);
    caller_of_single(count);
    return !words;
}
