/* Uses libperk as an installed library, while defining names that libperk has inside. */
#include <perk/perk.h>

#include <stdio.h>
#include <stdlib.h>

void failure_set_message(void);
void text_grow(void);
void xmalloc(void);

void failure_set_message(void)
{
    abort();
}

void text_grow(void)
{
    abort();
}

void xmalloc(void)
{
    abort();
}

int main(void)
{
    struct perk_hooks too_small = {.size = 1};

    if (perk_set_thread_hooks(&too_small) == 0 || !*perk_last_error())
        return 1;
    printf("libperk %s, headers %d.%d.%d\n", perk_version(), PERK_VERSION_MAJOR, PERK_VERSION_MINOR,
           PERK_VERSION_PATCH);
    return 0;
}
