/* A program measures itself. */
#include <perk/perk.h>

#include <err.h>
#include <inttypes.h>
#include <stdio.h>

static volatile char pages[1000][4096];

static void touch_1000_pages(void)
{
    for (int i = 0; i < 1000; i++)
        pages[i][0] = 1;
}

int main(void)
{
    struct perk_meter *meter;
    struct perk_count counts[2];
    if (perk_meter_new("{page-faults,task-clock}", &meter) || perk_meter_open(meter, NULL) ||
        perk_meter_enable(meter))
        errx(1, "%s", perk_last_error());
    touch_1000_pages();
    if (perk_meter_read(meter, counts, 2))
        errx(1, "%s", perk_last_error());
    printf("%" PRIu64 " page faults in %" PRIu64 " ns\n", counts[0].scaled, counts[1].scaled);
    perk_meter_free(meter);
}
