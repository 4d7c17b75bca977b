/* Every way for an address to have several names, or a name to have no size. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ALIAS(target) __attribute__((alias(#target), used))

int strong(int value);
int __two_underscores(int value);
int brief(int value);

int strong(int value)
{
    return value * 3;
}
int weak_with_a_longer_name(int value) ALIAS(strong) __attribute__((weak));
static int local_with_a_longer_name(int value) ALIAS(strong);

int __two_underscores(int value)
{
    return value * 5;
}
int _one(int value) ALIAS(__two_underscores);

int brief(int value)
{
    return value * 7;
}
int the_longest(int value) ALIAS(brief);
int equal_sized(int value) ALIAS(brief);

__attribute__((used)) static int (*resolve(void))(int)
{
    return brief;
}
static int indirect(int value) __attribute__((ifunc("resolve")));

__asm__(".pushsection .text\n"
        ".globl unsized\n"
        "unsized: .fill 16, 1, 0\n"
        "label: .fill 16, 1, 0\n"
        ".type outer, %function\n"
        "outer: .fill 8, 1, 0\n"
        "inner_label: .fill 8, 1, 0\n"
        ".size outer, 16\n"
        ".popsection");

int main(int count, char **words)
{
    puts(getenv(words[0]));
    return indirect(count) + (int)strlen(words[0]);
}
