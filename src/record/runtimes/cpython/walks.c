#include "record/runtimes/cpython/walks.h"

#include "base/clock.h"
#include "base/scope_lock.h"
#include "kernel/counters.h"
#include "kernel/hooks.h"

/* As in asm/perf_regs.h. */
#ifdef __aarch64__
#define STACK_POINTER_BIT (UINT64_C(1) << 31)
#else
#define STACK_POINTER_BIT (UINT64_C(1) << 7)
#endif

enum {
    RING_SIZE = 2 << 20,      /* for a round of 20 ms, in which 100 frames come 800 times */
    DRAINED_LIMIT = 64 << 20, /* beyond it the rings fill, and the kernel counts the loss */
    MATCH_NS = NS_PER_MS,     /* from a sample to its walk, before or after it by the kernel */
    LOOKAHEAD_NS = 200 * NS_PER_MS, /* with a walk so much later, no earlier one is yet to come */
};

void python_walks_init(struct python_walks *walks)
{
    memset(walks, 0, sizeof(*walks));
    pthread_mutex_init(&walks->lock, NULL);
}

void python_walks_release(struct python_walks *walks)
{
    vec_each(ring, &walks->rings) {
        ring_unmap(&ring->ring);
        KERNEL_CALL(close, ring->fd);
    }
    vec_each(held, &walks->drained)
        free(held->report);
    vec_each(held, &walks->stacks)
        free(held->report);
    vec_release(&walks->rings);
    vec_release(&walks->drained);
    vec_release(&walks->stacks);
    python_codes_release(&walks->codes);
    pthread_mutex_destroy(&walks->lock);
}

int python_walks_start(struct python_walks *walks, struct walk_programs *programs,
                       const struct perf_event_attr *sampled)
{
    AUTO_CPU_LIST struct cpu_list cpus = {0};
    struct event_spec spec = {
        .attr = {PERF_TYPE_SOFTWARE, sizeof(spec.attr), PERF_COUNT_SW_BPF_OUTPUT,
                 .sample_period = 1,
                 .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                                PERF_SAMPLE_RAW | PERF_SAMPLE_REGS_USER,
                 .sample_regs_user = STACK_POINTER_BIT, .use_clockid = sampled->use_clockid,
                 .clockid = sampled->clockid}};

    TRY(cpu_list_online(&cpus));
    TRY(walk_programs_start(programs, *vec_last(&cpus.numbers)));
    TRY(vec_reserve(&walks->rings, cpus.numbers.count));
    vec_each(cpu, &cpus.numbers) {
        int fd = counter_open(&spec, (struct counter_place){-1, *cpu, -1});
        if (fd < 0)
            return kernel_failure(fd, "open a bpf-output event");

        struct walk_ring *ring = &walks->rings.items[walks->rings.count++];
        *ring = (struct walk_ring){fd};
        int result = ring_map(&ring->ring, fd, RING_SIZE);
        if (result < 0)
            return kernel_failure(result, "lock memory for them; raise 'ulimit -l'");
        TRY(walk_programs_connect(programs, *cpu, fd));
    }
    return 0;
}

static int hold_report(struct python_walks *walks, const struct ring *ring, struct ring_batch one)
{
    TRY(vec_reserve(&walks->drained, 1));

    struct walk_report *report = TRY_MEMORY(mem_alloc(one.end - one.start));
    ring_copy(ring, one, report);
    walks->drained.items[walks->drained.count++] =
        (struct held_report){report->time, report->tid, report};
    walks->drained_size += report->header.size;
    return 0;
}

static int drain_ring(struct python_walks *walks, struct ring *ring)
{
    const struct ring_batch all = ring_peek(ring);
    struct ring_batch rest = all;

    for (size_t size; (size = ring_record_size(ring, rest)); rest.start += size) {
        const struct perf_event_header *header = ring_word(ring, rest.start);

        if (header->type == PERF_RECORD_SAMPLE)
            TRY(hold_report(walks, ring, (struct ring_batch){rest.start, rest.start + size}));
        else if (header->type == PERF_RECORD_LOST)
            walks->lost += ring_lost_at(ring, rest.start);
    }
    ring_consume(ring, all);
    return 0;
}

int python_walks_drain(struct python_walks *walks)
{
    LOCK_SCOPE(&walks->lock);

    vec_each(ring, &walks->rings) {
        if (ring->ring.control && walks->drained_size < DRAINED_LIMIT)
            TRY(drain_ring(walks, &ring->ring));
    }
    return 0;
}

static int compare_by_time(const void *a, const void *b)
{
    return COMPARE(((const struct held_report *)a)->time, ((const struct held_report *)b)->time);
}

static int take_drained(struct python_walks *walks)
{
    LOCK_SCOPE(&walks->lock);
    size_t left = 0;

    vec_each(held, &walks->stacks) {
        if (held->report)
            walks->stacks.items[left++] = *held;
    }
    walks->stacks.count = left;
    walks->passed = 0;
    TRY(vec_reserve(&walks->stacks, walks->drained.count));
    vec_each(held, &walks->drained) {
        AUTO_FREE struct walk_report *report = TAKE(held->report);

        if (report->part == PART_STACK)
            walks->stacks.items[walks->stacks.count++] =
                (struct held_report){held->time, held->tid, TAKE(report)};
        else
            TRY(python_codes_add(&walks->codes, report));
    }
    walks->drained.count = 0;
    walks->drained_size = 0;
    vec_sort(&walks->stacks, compare_by_time);
    return 0;
}

static bool has_registers_of(const struct walk_report *report, const struct sample *sample)
{
    const struct sample_registers *registers = &sample->user_registers;
    int index = __builtin_popcountll(registers->mask & (STACK_POINTER_BIT - 1));

    return report->ip == sample->ip && registers->values &&
           walk_report_stack_pointer(report) == registers->values[index];
}

int python_walks_find(struct python_walks *walks, const struct sample *sample,
                      const struct walk_report **report)
{
    uint64_t least_distance = MATCH_NS;

    *report = NULL;
    if (walks->drained_size &&
        (!walks->stacks.count || vec_last(&walks->stacks)->time < sample->time + LOOKAHEAD_NS))
        TRY(take_drained(walks));
    for (size_t i = walks->passed; i < walks->stacks.count; i++) {
        struct held_report *held = &walks->stacks.items[i];
        uint64_t distance = MAX(held->time, sample->time) - MIN(held->time, sample->time);

        if (distance >= least_distance && held->time > sample->time)
            break;
        if (distance >= MATCH_NS) {
            free(TAKE(held->report));
            walks->passed = i + 1;
        } else if (held->tid == sample->tid && has_registers_of(held->report, sample)) {
            least_distance = distance;
            *report = held->report;
        }
    }
    return 0;
}
