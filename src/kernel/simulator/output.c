/* The kernel's side of a simulated ring and its AUX area. */
#include "format/encode.h"
#include "kernel/simulator/state.h"

#include <sys/eventfd.h>
#include <sys/mman.h>

static bool is_zero_or_power_of_two(uint64_t value)
{
    return !(value & (value - 1));
}

static int check_mapping(const struct simulated_counter *counter, size_t size, uint64_t offset)
{
    const struct simulated_ring *ring = &counter->ring;
    size_t page = (size_t)getpagesize();

    if (!size || size % page || counter->output != counter ||
        (counter->cpu == -1 && counter->attr.inherit))
        return -EINVAL;
    if (!offset)
        return !ring->control && is_zero_or_power_of_two(size - page) ? 0 : -EINVAL;

    bool is_announced = ring->control && ring->control->aux_offset == offset &&
                        ring->control->aux_size == size && offset >= page + ring->data.size;
    return is_announced && !ring->aux.bytes && is_zero_or_power_of_two(size) ? 0 : -EINVAL;
}

int simulated_map(struct simulated_counter *counter, size_t size, int protection, uint64_t offset,
                  void **address)
{
    struct simulated_ring *ring = &counter->ring;
    size_t page = (size_t)getpagesize();
    bool overwrites = !(protection & PROT_WRITE);

    TRY(check_mapping(counter, size, offset));
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return -errno;

    if (offset) {
        ring->aux = (struct simulated_area){memory, size, overwrites};
    } else {
        ring->data = (struct simulated_area){(uint8_t *)memory + page, size - page, overwrites};
        ring->control = memory;
        ring->control->cap_bit0_is_deprecated = 1;
        ring->control->data_offset = page;
        ring->control->data_size = ring->data.size;
    }
    *address = memory;
    return 0;
}

static void area_store(const struct simulated_area *area, uint64_t position, const void *bytes,
                       size_t size)
{
    for (size_t done = 0, step; done < size; done += step) {
        size_t offset = (position + done) & (area->size - 1);
        step = MIN(size - done, area->size - offset);
        memcpy(area->bytes + offset, (const char *)bytes + done, step);
    }
}

/* The kernel keeps one byte free, to tell a full area from an empty one. */
static uint64_t area_room(const struct simulated_area *area, uint64_t used)
{
    return area->overwrites ? area->size : area->size - 1 - used;
}

static void add_sample_id(struct text *out, const struct simulated_counter *counter, uint64_t now)
{
    uint64_t fields = counter->attr.sample_id_all ? counter->attr.sample_type : 0;

    if (fields & PERF_SAMPLE_TID) {
        encode_u32(out, (uint32_t)(counter->pid ?: getpid()));
        encode_u32(out, (uint32_t)(counter->pid ?: gettid()));
    }
    if (fields & PERF_SAMPLE_TIME)
        encode_u64(out, now);
    if (fields & PERF_SAMPLE_ID)
        encode_u64(out, counter->id);
    if (fields & PERF_SAMPLE_STREAM_ID)
        encode_u64(out, counter->id);
    if (fields & PERF_SAMPLE_CPU) {
        encode_u32(out, (uint32_t)MAX(counter->cpu, 0));
        encode_u32(out, 0);
    }
    if (fields & PERF_SAMPLE_IDENTIFIER)
        encode_u64(out, counter->id);
}

static int add_record(struct text *out, const struct simulated_counter *counter, uint64_t now,
                      uint32_t type, uint16_t misc, const void *body, size_t size)
{
    size_t start = begin_record(out, type, misc);

    text_add_bytes(out, body, size);
    text_add_repeated(out, 0, align_up(size, sizeof(uint64_t)) - size);
    if (type != PERF_RECORD_SAMPLE)
        add_sample_id(out, counter, now);
    if (out->size - start > RECORD_MAX_SIZE)
        return failure(EMSGSIZE, "a record cannot be larger than %d bytes", RECORD_MAX_SIZE);
    end_record(out, start);
    return text_status(out);
}

/* Returns false if the ring does not take them. */
static bool publish(struct simulated_ring *ring, bool is_backward, const struct text *records)
{
    uint64_t head = ring->control->data_head;
    uint64_t tail = __atomic_load_n(&ring->control->data_tail, __ATOMIC_ACQUIRE);
    uint64_t moved = is_backward ? head - records->size : head + records->size;

    if (ring->is_paused ||
        records->size > area_room(&ring->data, is_backward ? tail - head : head - tail))
        return false;
    area_store(&ring->data, is_backward ? moved : head, records->bytes, records->size);
    __atomic_store_n(&ring->control->data_head, moved, __ATOMIC_RELEASE);
    return true;
}

static int wake(const struct perk_simulator *simulator, const struct simulated_counter *counter)
{
    vec_each(sharer, &simulator->counters) {
        if ((*sharer)->output == counter->output)
            eventfd_write((*sharer)->fd, 1);
    }
    return 0;
}

static int write_record(struct perk_simulator *simulator, struct simulated_counter *counter,
                        uint32_t type, uint16_t misc, const void *body, size_t size)
{
    struct simulated_ring *ring = &counter->output->ring;
    AUTO_TEXT struct text records = {0};

    if (ring->unreported_lost) {
        const uint64_t lost[] = {counter->id, ring->unreported_lost};
        TRY(add_record(&records, counter, simulator->now, PERF_RECORD_LOST, 0, lost, sizeof(lost)));
    }
    TRY(add_record(&records, counter, simulator->now, type, misc, body, size));
    if (!publish(ring, counter->attr.write_backward, &records)) {
        ring->unreported_lost++;
        counter->lost++;
        return 0;
    }
    ring->unreported_lost = 0;
    return wake(simulator, counter);
}

static int find_writer(const struct perk_simulator *simulator, int fd,
                       struct simulated_counter **counter)
{
    if (!(*counter = simulator_counter(simulator, fd)))
        return failure(EBADF, "descriptor %d is not one of the simulator's counters", fd);
    return (*counter)->output->ring.data.size ? 0 : failure(ENXIO, "the counter has no ring");
}

int perk_simulator_write_record(struct perk_simulator *simulator, int fd, uint32_t type,
                                uint16_t misc, const void *body, size_t size)
{
    struct simulated_counter *counter;

    SIMULATOR_LOCK(simulator);
    TRY(find_writer(simulator, fd, &counter));
    return write_record(simulator, counter, type, misc, body, size);
}

int perk_simulator_write_aux(struct perk_simulator *simulator, int fd, const void *bytes,
                             size_t size)
{
    struct simulated_counter *counter;

    SIMULATOR_LOCK(simulator);
    TRY(find_writer(simulator, fd, &counter));
    const struct simulated_ring *ring = &counter->output->ring;
    if (!ring->aux.bytes)
        return failure(ENXIO, "the counter has no AUX area");
    if (!simulated_is_counting(counter))
        return 0;

    uint64_t head = ring->control->aux_head;
    uint64_t used = head - __atomic_load_n(&ring->control->aux_tail, __ATOMIC_ACQUIRE);
    uint64_t taken = ring->aux.overwrites ? size : MIN(size, area_room(&ring->aux, used));
    const struct simulated_pmu *pmu = simulator_pmu(simulator, counter->pmu_type);
    bool is_arm =
        pmu && (pmu->driver == PERK_DRIVER_ARM_SPE || pmu->driver == PERK_DRIVER_CORESIGHT);
    bool restarts = ring->aux.overwrites && !is_arm;

    area_store(&ring->aux, head, bytes, taken);
    __atomic_store_n(&ring->control->aux_head,
                     restarts ? (head + taken) % ring->aux.size : head + taken, __ATOMIC_RELEASE);
    counter->is_enabled = taken == size;
    if (restarts || !taken)
        return counter->is_enabled ? 0 : wake(simulator, counter);

    bool is_raw = is_arm && pmu->model && strstr(pmu->model->files, "sinks/trbe");
    uint64_t flags = (taken < size ? PERF_AUX_FLAG_TRUNCATED : 0) |
                     (ring->aux.overwrites ? PERF_AUX_FLAG_OVERWRITE : 0) |
                     (is_raw ? PERF_AUX_FLAG_CORESIGHT_FORMAT_RAW : 0);
    const uint64_t body[] = {ring->aux.overwrites ? head + taken : head, taken, flags};
    return write_record(simulator, counter, PERF_RECORD_AUX, 0, body, sizeof(body));
}
