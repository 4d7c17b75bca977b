// Functions that return a known number of times, and that a replaced return address would harm.
#define WHOLE extern "C" __attribute__((noipa))

// Is called 21 times, and returns from 11.
WHOLE void throws(int number)
{
    if (number % 2)
        throw number;
}

// Optimized, its handler is in a part of its own.
WHOLE int catches(int number)
{
    try {
        throws(number);
    } catch (int) {
        return 1;
    }
    return 0;
}

WHOLE void recurses(int depth)
{
    if (depth > 1)
        recurses(depth - 1);
    __asm__ volatile("");
}

// Optimized, it ends with a jump.
WHOLE void hands_on(int number)
{
    throws(number + 1);
}

int main()
{
    for (int i = 0; i < 10; i++) {
        catches(i);
        try {
            throws(i);
        } catch (int) {
        }
    }
    recurses(200);
    hands_on(1);
}
