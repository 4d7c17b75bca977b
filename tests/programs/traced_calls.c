/* Calls of known shape, for a trace: recursion to the depth of its argument, and a tail call. */
#define FUNCTION __attribute__((noinline, used)) static void

static volatile int steps;

FUNCTION leaf(void)
{
    steps++;
}

FUNCTION descend(int levels)
{
    if (levels)
        descend(levels - 1);
    steps++;
}

FUNCTION take_over(void)
{
    leaf();
    steps++;
}

FUNCTION hand_over(void)
{
    steps++;
    take_over();
}

int main(int count, char **words)
{
    int levels = 0;

    for (const char *digit = words[count - 1]; *digit; digit++)
        levels = 10 * levels + *digit - '0';
    descend(levels);
    hand_over();
    leaf();
    return 0;
}
