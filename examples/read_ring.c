/* Samples every page fault of this thread, and prints which pages of a buffer were touched. */
#include <perk/perk.h>

#include <err.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    PAGE_COUNT = 16,
    BATCH_SIZE = 64,
};

static int check(int result)
{
    if (result < 0)
        errx(1, "%s", perk_last_error());
    return result;
}

static struct perk_meter *sample_page_faults(void)
{
    struct perk_meter *meter;
    struct perf_event_attr attr;

    check(perk_meter_new("page-faults/period=1/u", &meter));
    check(perk_meter_get_attr(meter, 0, &attr, sizeof(attr)));
    attr.sample_type |= PERF_SAMPLE_ADDR;
    check(perk_meter_set_attr(meter, 0, &attr));
    check(perk_meter_open(meter, NULL));
    check(perk_meter_map(meter, NULL));
    return meter;
}

static void print_touched_pages(struct perk_ring *ring, uintptr_t buffer, size_t page_size)
{
    const struct perf_event_header *records[BATCH_SIZE];
    struct perk_sample sample = {.size = sizeof(sample)};

    for (int count; (count = check(perk_ring_read(ring, records, BATCH_SIZE))) > 0;) {
        for (int i = 0; i < count; i++) {
            check(perk_ring_parse(ring, records[i], &sample));
            size_t page = (sample.addr - buffer) / page_size;
            if (records[i]->type == PERF_RECORD_SAMPLE && page < PAGE_COUNT)
                printf("page %zu\n", page);
        }
    }
}

int main(void)
{
    size_t page_size = (size_t)getpagesize();
    volatile char *buffer =
        mmap(NULL, PAGE_COUNT * page_size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (buffer == MAP_FAILED)
        err(1, "mmap");

    struct perk_meter *meter = sample_page_faults();
    check(perk_meter_enable(meter));
    for (size_t page = 1; page < PAGE_COUNT; page *= 3)
        buffer[page * page_size] = 1;
    check(perk_meter_disable(meter));

    print_touched_pages(perk_meter_ring(meter, 0), (uintptr_t)buffer, page_size);
    perk_meter_free(meter);
}
