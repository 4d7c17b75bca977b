#include "session/deferred.h"

#include "base/cursor.h"
#include "base/text.h"

/* A thread may never return to user space, and memory should not grow for it. */
enum {
    MAX_WAITING_BYTES = 16 << 20
};

struct waiting_sample {
    const struct event *event;
    uint32_t chain_offset; /* of its first entry */
    uint32_t chain_count;  /* with the marker and the cookie, which end it */
};

struct waiting_thread {
    VEC(struct waiting_sample) samples;
    struct text records;
};

struct user_frames {
    uint64_t cookie;
    uint64_t count;
    const void *addresses;
};

static int deliver_joined(struct deferred_samples *deferred, const struct record *record,
                          const struct waiting_sample *sample, struct user_frames user)
{
    const size_t word = sizeof(uint64_t);
    const uint8_t *bytes = (const uint8_t *)record;
    size_t marker = sample->chain_offset + (sample->chain_count - 2) * word;
    size_t rest = marker + 2 * word;
    size_t room = (RECORD_MAX_SIZE - record->size) / word + 1;
    size_t added = load_u64(bytes + marker + word) == user.cookie ? MIN(user.count, room) : 0;
    uint64_t count = sample->chain_count - 1 + added;
    uint64_t context = PERF_CONTEXT_USER;
    size_t size = record->size - word + added * word;
    struct chunk *chunk;

    TRY(chunk_allocate(size, deferred->spent_chunks, &chunk));
    uint8_t *to = mempcpy(chunk->bytes, bytes, marker);
    to = mempcpy(to, &context, word);
    to = added ? mempcpy(to, user.addresses, added * word) : to;
    memcpy(to, bytes + rest, record->size - rest);
    memcpy(chunk->bytes + sample->chain_offset - word, &count, word);

    struct record *joined = (struct record *)chunk->bytes;
    joined->size = (uint16_t)size;
    int result = deferred->deliver(deferred->context, joined, sample->event);
    chunk_drop(chunk);
    return result;
}

static int deliver_waiting(struct deferred_samples *deferred, struct waiting_thread *thread,
                           struct user_frames user)
{
    size_t offset = 0;

    vec_each(sample, &thread->samples) {
        const struct record *record = (const struct record *)(thread->records.bytes + offset);
        TRY(deliver_joined(deferred, record, sample, user));
        offset += record->size;
    }
    thread->samples.count = thread->records.size = 0;
    return 0;
}

static void waiting_thread_free(struct waiting_thread *thread)
{
    vec_release(&thread->samples);
    text_release(&thread->records);
    free(thread);
}
DEFINE_AUTO(waiting_thread)

int deferred_hold(struct deferred_samples *deferred, const struct record *record,
                  const struct event *event)
{
    struct sample sample = {0};

    TRY(sample_parse(event, record, &sample));
    if (sample.callchain_count < 2 ||
        sample.callchain[sample.callchain_count - 2] != CONTEXT_USER_DEFERRED)
        return 0;

    struct waiting_thread *thread = map_get_pointer(&deferred->waiting, (uint32_t)sample.tid);
    if (!thread) {
        AUTO(waiting_thread) struct waiting_thread *added = mem_new(struct waiting_thread);
        TRY(added ? map_put_pointer(&deferred->waiting, (uint32_t)sample.tid, added) : -ENOMEM);
        thread = TAKE(added);
    }
    if (thread->records.size > MAX_WAITING_BYTES)
        TRY(deliver_waiting(deferred, thread, (struct user_frames){0}));

    size_t chain_offset = (size_t)((const char *)sample.callchain - (const char *)record);
    text_add_bytes(&thread->records, record, record->size);
    TRY(text_status(&thread->records));
    TRY(vec_push(&thread->samples,
                 (struct waiting_sample){event, (uint32_t)chain_offset, sample.callchain_count}));
    return 1;
}

int deferred_complete(struct deferred_samples *deferred, const struct record *record,
                      const struct event *event)
{
    struct cursor body = cursor_over(record->body, record_body_size(record), false);
    struct sample trailer = {0};
    struct user_frames user;

    user.cookie = cursor_u64(&body);
    user.count = cursor_u64(&body);
    user.addresses = cursor_take_array(&body, user.count, sizeof(uint64_t));
    if (body.overrun)
        return failure(EBADMSG, "a CALLCHAIN_DEFERRED record is too short for its frames");
    TRY(sample_parse_trailer(event, record, &trailer));

    AUTO(waiting_thread)
    struct waiting_thread *thread = map_get_pointer(&deferred->waiting, (uint32_t)trailer.tid);
    if (!thread)
        return 0;
    map_remove(&deferred->waiting, (uint32_t)trailer.tid);
    return deliver_waiting(deferred, thread, user);
}

int deferred_flush(struct deferred_samples *deferred)
{
    map_each(slot, &deferred->waiting)
        TRY(deliver_waiting(deferred, (void *)(uintptr_t)slot->value, (struct user_frames){0}));
    return 0;
}

void deferred_release(struct deferred_samples *deferred)
{
    map_each(slot, &deferred->waiting)
        waiting_thread_free((void *)(uintptr_t)slot->value);
    map_release(&deferred->waiting);
}
