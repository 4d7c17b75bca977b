#include "kernel/ring.h"

#include "kernel/hooks.h"

#include <sys/mman.h>
#include <unistd.h>

uint64_t ring_size_for(uint64_t bytes)
{
    uint64_t size = (uint64_t)getpagesize();
    while (size < bytes)
        size *= 2;
    return size;
}

/* Being writable is what tells the kernel not to overwrite what has not been read. */
static int map_area(int fd, size_t size, uint64_t offset, bool overwrites, void **address)
{
    return KERNEL_CALL(mmap, fd, size, overwrites ? PROT_READ : PROT_READ | PROT_WRITE, offset,
                       address);
}

static int map_data(struct ring *ring, int fd, size_t size, bool overwrites)
{
    size_t page_size = (size_t)getpagesize();
    void *address = NULL;

    TRY(map_area(fd, page_size + size, 0, overwrites, &address));
    *ring = (struct ring){.control = address, .data = (uint8_t *)address + page_size, .size = size};
    return 0;
}

int ring_map(struct ring *ring, int fd, size_t size)
{
    return map_data(ring, fd, size, false);
}

int ring_map_backward(struct ring *ring, int fd, size_t size)
{
    return map_data(ring, fd, size, true);
}

int ring_map_aux(struct ring *ring, int fd, size_t size, bool overwrites)
{
    void *address = NULL;

    ring->control->aux_offset = (size_t)getpagesize() + ring->size;
    ring->control->aux_size = size;
    TRY(map_area(fd, size, ring->control->aux_offset, overwrites, &address));
    ring->aux = address;
    ring->aux_size = size;
    ring->aux_overwrites = overwrites;
    return 0;
}

void ring_unmap(struct ring *ring)
{
    if (ring->aux)
        KERNEL_CALL(munmap, ring->aux, ring->aux_size);
    if (ring->control)
        KERNEL_CALL(munmap, ring->control, (size_t)getpagesize() + ring->size);
    *ring = (struct ring){0};
}

struct ring_batch ring_peek(const struct ring *ring)
{
    return (struct ring_batch){
        .start = ring->control->data_tail,
        .end = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE),
    };
}

void ring_consume(struct ring *ring, struct ring_batch batch)
{
    __atomic_store_n(&ring->control->data_tail, batch.end, __ATOMIC_RELEASE);
}

/* The head counts down from 0. Once it has gone round, the oldest record has lost its end. */
struct ring_batch ring_peek_backward(const struct ring *ring, uint64_t since)
{
    uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
    size_t written = since - head; /* the kernel's positions have the width of a size_t */
    if (written <= ring->size)
        return (struct ring_batch){head, head + written};

    struct ring_batch rest = {head, head + ring->size};
    for (size_t size; (size = ring_record_size(ring, rest));)
        rest.start += size;
    return (struct ring_batch){head, rest.start};
}

uint64_t ring_head_after_reading(const struct ring *ring)
{
    __sync_synchronize();
    return __atomic_load_n(&ring->control->data_head, __ATOMIC_RELAXED);
}

static void split(uint8_t *area, size_t area_size, struct ring_batch batch, struct iovec spans[2])
{
    size_t offset = batch.start & (area_size - 1);
    size_t size = batch.end - batch.start;
    size_t before_wrap = MIN(size, area_size - offset);

    spans[0] = (struct iovec){area + offset, before_wrap};
    spans[1] = (struct iovec){area, size - before_wrap};
}

void ring_spans(const struct ring *ring, struct ring_batch batch, struct iovec spans[2])
{
    split(ring->data, ring->size, batch, spans);
}

void ring_copy(const struct ring *ring, struct ring_batch batch, void *to)
{
    struct iovec spans[2];
    ring_spans(ring, batch, spans);
    memcpy(mempcpy(to, spans[0].iov_base, spans[0].iov_len), spans[1].iov_base, spans[1].iov_len);
}

struct ring_batch ring_peek_aux(const struct ring *ring)
{
    uint64_t head = __atomic_load_n(&ring->control->aux_head, __ATOMIC_ACQUIRE);
    static const uint8_t unused[4096];

    if (!ring->aux_overwrites)
        return (struct ring_batch){ring->control->aux_tail, head};
    if (head >= ring->aux_size)
        return (struct ring_batch){head - ring->aux_size, head};

    /* Intel PT starts its head again at each lap, so only the area's end tells of one. */
    size_t probed = MIN(sizeof(unused), ring->aux_size - head);
    bool has_wrapped = memcmp(ring->aux + ring->aux_size - probed, unused, probed) != 0;
    return has_wrapped ? (struct ring_batch){head, head + ring->aux_size}
                       : (struct ring_batch){0, head};
}

void ring_consume_aux(struct ring *ring, struct ring_batch batch)
{
    __atomic_store_n(&ring->control->aux_tail, batch.end, __ATOMIC_RELEASE);
}

void ring_aux_spans(const struct ring *ring, struct ring_batch batch, struct iovec spans[2])
{
    split(ring->aux, ring->aux_size, batch, spans);
}
