/*
 * Variables that share cache lines, for generated memory recordings. The program prints the
 * compiler's own word on each part: its name, its offset in its variable, and its size.
 */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"
#include <stddef.h>
#include <stdio.h>

struct counters {
    long hits;
    long misses;
    struct {
        int head;
        int tail;
    } queue;
    long limit;
    long slots[4];
};

struct pair {
    _Alignas(64) long left;
    _Alignas(64) long right;
};

_Alignas(64) struct counters counters = {.limit = 1};
_Alignas(64) struct counters zeroed_counters;
_Alignas(128) struct pair pair = {1, 1};
_Alignas(64) long turn[8] = {1};
_Alignas(64) struct {
    union {
        long whole;
        double real;
    } number;
    unsigned is_open : 1, is_full : 1;
} state = {{1}};

#define TOUCH(function, place)                        \
    __attribute__((noinline)) long function(long add) \
    {                                                 \
        return (place) += add;                        \
    }

TOUCH(count_hit, counters.hits)
TOUCH(count_miss, counters.misses)
TOUCH(push, counters.queue.head)
TOUCH(pop, counters.queue.tail)
TOUCH(take_turn, turn[0])
TOUCH(visit_a_function_whose_name_is_too_long_for_its_column, pair.left)

#define SHOW(variable, part)                                                                \
    printf("%s %td %zu\n", #variable #part, (char *)&(variable part) - (char *)&(variable), \
           sizeof(variable part))

int main(void)
{
    SHOW(counters, .hits);
    SHOW(counters, .misses);
    SHOW(counters, .queue.head);
    SHOW(counters, .queue.tail);
    SHOW(counters, .limit);
    SHOW(counters, .slots[1]);
    SHOW(counters, .slots[2]);
    SHOW(zeroed_counters, .hits);
    SHOW(zeroed_counters, .misses);
    SHOW(pair, .left);
    SHOW(pair, .right);
    SHOW(turn, [0]);
    SHOW(state, .number);
    return 0;
}
