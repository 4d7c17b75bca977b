/*
 * Static data of many types, as C or C++. For each byte that a test asks about, the program prints
 * the compiler's word on where it is, and what `report -s typeoff` is to call it.
 */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"
#include <stdio.h>

struct range {
    short low;
    short high;
};

typedef struct {
    char tag;
    struct range ranges[3];
    union {
        long whole;
        struct range halves;
    };
    struct {
        long used;
        struct range inner;
    } nested;
    unsigned ready : 8, level : 5;
    const char *name;
} record_t;

record_t record = {1};
const struct range constant = {1, 2};
struct bits {
    unsigned first : 6, across : 4, last : 6;
} bits;
volatile int flag = 1;
int matrix[3][5];
struct large {
    char start[1 << 20];
    int end;
} large; /* it reaches far beyond the last page of the file */
__thread long per_thread;

#ifdef __cplusplus
namespace pool
{
struct empty {
};
struct base {
    int first;
    char second;
    base()
    {
    } /* so the padding after its members is reused */
};
struct derived : empty, base {
    char third;
    static derived instance;
};
derived derived::instance;
} // namespace pool
extern "C" {
#endif

#define ALONE __attribute__((noinline, used))
ALONE long through_pointer(record_t *given)
{
    return given->nested.used;
}
ALONE int through_index(const int *given, long i)
{
    return given[i];
}
struct queue {
    long count;
    long items[8];
};
ALONE long in_array(struct queue *given, long i)
{
    return given->items[i];
}
ALONE long before_array(struct queue *given, long i)
{
    return given->items[i - 1]; /* whose displacement is that of `count` */
}
ALONE long through_void(void *given)
{
    return ((record_t *)given)->whole;
}
ALONE long past_the_end(struct range *given)
{
    return *(long *)(given + 2);
}
ALONE void *only_an_address(record_t *given)
{
    return &given->name;
}
ALONE int of_variable(void)
{
    return flag;
}
ALONE void returns(void)
{
    __asm__("");
}
ALONE int on_the_stack(short value)
{
    volatile struct range local;
    local.high = value;
    return local.high;
}

#ifdef __cplusplus
}
#endif

extern char __executable_start[];

static void show(const volatile void *byte, const volatile void *variable, const char *type,
                 const char *members)
{
    printf("%td\t%s +%#tx (%s)\n", (char *)byte - __executable_start, type,
           (char *)byte - (char *)variable, members);
}

int main(void)
{
    static struct range in_function;

    show(&record.tag, &record, "record_t", "tag");
    show(&record.tag + 1, &record, "record_t", "no field");
    show(&record.ranges[2].high, &record, "record_t", "ranges");
    show(&record.whole, &record, "record_t", "whole/halves");
    show(&record.nested.inner.high, &record, "record_t", "nested.inner.high");
    show((char *)(&record.nested + 1), &record, "record_t", "ready:8");
    show((char *)(&record.nested + 1) + 1, &record, "record_t", "level:5");
    show(&record.name, &record, "record_t", "name");
    show(&constant.high, &constant, "struct range", "high");
    show(&in_function.low, &in_function, "struct range", "low");
    show((char *)&bits + 1, &bits, "struct bits", "across:4/last");
    show(&flag, &flag, "int", "no field");
    show(&matrix[2][4], &matrix, "int[]", "no field");
    show(&large.end, &large, "struct large", "end");
#ifdef __cplusplus
    pool::derived *instance = &pool::derived::instance;
    show(&instance->first, instance, "struct pool::derived", "first");
    show(&instance->third, instance, "struct pool::derived", "third");
#endif
    large.end = 1;
    return 0;
}
