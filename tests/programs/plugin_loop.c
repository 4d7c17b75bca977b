/* A library that needs no relocation. run() calls the exported function HOT, which spins. */
#ifndef ROUNDS
#define ROUNDS 300000
#endif

void HOT(void);
void run(void);

__attribute__((noinline, visibility("protected"))) void HOT(void)
{
    for (volatile int i = 0; i < ROUNDS; i++)
        continue;
}

void run(void)
{
    HOT();
    __asm__ volatile("");
}
