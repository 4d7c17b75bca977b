#include "kernel/ring.h"

#include "kernel/hooks.h"

#include <sys/mman.h>
#include <unistd.h>

int ring_map(struct ring *ring, int fd, size_t size)
{
    size_t page_size = (size_t)getpagesize();
    void *address = NULL;

    /* Being writable is what tells the kernel not to overwrite unread records. */
    TRY(KERNEL_CALL(mmap, fd, page_size + size, PROT_READ | PROT_WRITE, 0, &address));
    *ring = (struct ring){.control = address, .data = (uint8_t *)address + page_size, .size = size};
    return 0;
}

void ring_unmap(struct ring *ring)
{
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

void ring_spans(const struct ring *ring, struct ring_batch batch, struct iovec spans[2])
{
    size_t offset = batch.start & (ring->size - 1);
    size_t size = batch.end - batch.start;
    size_t before_wrap = MIN(size, ring->size - offset);

    spans[0] = (struct iovec){ring->data + offset, before_wrap};
    spans[1] = (struct iovec){ring->data, size - before_wrap};
}

void ring_copy(const struct ring *ring, struct ring_batch batch, void *to)
{
    struct iovec spans[2];
    ring_spans(ring, batch, spans);
    memcpy(mempcpy(to, spans[0].iov_base, spans[0].iov_len), spans[1].iov_base, spans[1].iov_len);
}
