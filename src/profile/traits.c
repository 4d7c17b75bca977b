#include "profile/traits.h"

#include "machine/branch_history.h"
#include "machine/variables.h"
#include "symbols/memory_operand.h"

enum {
    OUTCOME_BITS = 4
};

int subject_of_branch(const struct delivery *delivery, uint32_t index, struct subject *subject)
{
    subject->delivery = delivery;
    subject->branch = &delivery->sample.branches[index];
    TRY(resolve_branch_end(delivery, subject->branch->from, &subject->from));
    return resolve_branch_end(delivery, subject->branch->to, &subject->to);
}

static int read_text(const struct subject *subject, size_t part, uint64_t *value)
{
    const struct trait_source *source = subject->source;
    struct known_trace *known;

    TRY(trace_recall(source->printer, subject->known_traces, subject->delivery, part, &known));
    if (!known->note) {
        if (part == TRACE_WHOLE &&
            subject->delivery->sample.event->attr.type != PERF_TYPE_TRACEPOINT)
            text_add(&known->text, "N/A");
        const char *text = text_string(&known->text);
        TRY(text_status(&known->text));

        const char *string = TRY_MEMORY(intern(source->strings, text, known->text.size));
        known->note = intern_id(string) + 1;
    }
    *value = known->note - 1;
    return 0;
}

static int read_member(const struct subject *subject, size_t offset, uint64_t *value)
{
    *value = load_u64((const char *)&subject->delivery->sample + offset);
    return 0;
}

static int read_time(const struct subject *subject, size_t unused, uint64_t *value)
{
    uint64_t time = subject->delivery->sample.time;

    (void)unused;
    *value = time == UINT64_MAX ? 0 : time - time % subject->source->time_quantum;
    return 0;
}

/* A weight has three parts where the kernel gives it as a struct. */
static int read_weight(const struct subject *subject, size_t shift, uint64_t *value)
{
    const struct sample *sample = &subject->delivery->sample;
    uint64_t parts = event_samples(sample->event, PERF_SAMPLE_WEIGHT_STRUCT) ? sample->weight : 0;

    if (shift)
        *value = (uint16_t)(parts >> shift);
    else if (subject->branch)
        *value = MAX((uint16_t)(subject->branch->flags >> OUTCOME_BITS), 1);
    else
        *value = sample_weight(sample);
    return 0;
}

static int read_branch(const struct subject *subject, size_t trait, uint64_t *value)
{
    const struct frame *end = trait & (TRAIT_TO | TRAIT_TO_ADDRESS) ? &subject->to : &subject->from;

    if (trait == TRAIT_BRANCH_OUTCOME)
        *value = subject->branch->flags & ((1U << OUTCOME_BITS) - 1);
    else if (trait == TRAIT_BRANCH_CYCLES)
        *value = (uint16_t)(subject->branch->flags >> OUTCOME_BITS);
    else
        *value = trait & TRAITS_OF_LOCATIONS ? end->location_id : end->address;
    return 0;
}

/* Where the branch before it led. For the oldest, where it left. */
static int read_block_start(const struct subject *subject, size_t unused, uint64_t *value)
{
    const struct sample *sample = &subject->delivery->sample;
    struct frame start = subject->from;

    (void)unused;
    if (subject->branch + 1 < sample->branches + sample->branch_count)
        TRY(resolve_branch_end(subject->delivery, subject->branch[1].to, &start));
    *value = start.location_id;
    return 0;
}

static int read_data(const struct subject *subject, size_t unused, uint64_t *value)
{
    const struct sample *sample = &subject->delivery->sample;
    const struct address_space *space = space_of(subject->delivery->thread, sample_cpumode(sample));
    const struct mapping *mapping = space ? address_space_find(space, sample->addr) : NULL;
    bool is_nameless = mapping && binary_spec(mapping->binary)->kind == BINARY_NONE;
    struct frame data;

    (void)unused;
    TRY(resolve_frame(subject->delivery, sample_cpumode(sample),
                      is_nameless ? mapping->start : sample->addr, false, &data));
    *value = data.location_id;
    return 0;
}

/* After a skid, or in a fault on the code itself, the sampled instruction did not use the address.
 */
static bool is_beside_access(const struct sample *sample)
{
    const struct perf_event_attr *attr = &sample->event->attr;

    if (attr->type == PERF_TYPE_SOFTWARE)
        return sample->addr - sample->ip < LONGEST_INSTRUCTION;
    return attr->precise_ip && !(sample->misc & PERF_RECORD_MISC_EXACT_IP);
}

static int read_static_data(const struct subject *subject, size_t unused, uint64_t *value)
{
    const struct delivery *delivery = subject->delivery;
    const struct resolver_setup *setup = &delivery->resolver->setup;
    uint64_t address = delivery->sample.addr;
    struct location_key key = {0};

    (void)unused;
    if (address)
        TRY(thread_find_linked(delivery->thread, address, &key.binary, &key.offset));
    if (!key.binary)
        key = (struct location_key){setup->unknown_binary, address != 0};
    key.follows_call = address && is_beside_access(&delivery->sample);
    *value = location_id(TRY_MEMORY(intern(setup->locations, &key, sizeof(key))));
    return 0;
}

static int read_parallelism(const struct subject *subject, size_t unused, uint64_t *value)
{
    (void)unused;
    *value = subject->delivery->thread->parallelism;
    return 0;
}

static int read_estimate(const struct subject *subject, size_t unused, uint64_t *value)
{
    (void)unused;
    *value = sample_wait_note(&subject->delivery->sample)->is_estimate != 0;
    return 0;
}

static int read_waker(const struct subject *subject, size_t unused, uint64_t *value)
{
    const struct delivery *wait = subject->delivery;
    const struct thread_state *thread = wait->thread->waker;
    struct delivery waking = {.thread = thread ?: wait->thread, .resolver = wait->resolver};
    struct text *key = subject->scratch;

    (void)unused;
    wait_note_waker(&wait->sample, &waking.sample);
    if (waking.sample.callchain_count)
        TRY(resolve_other_stack(&waking));

    const struct waker waker = {thread ? thread->label : NULL,
                                sample_wait_note(&wait->sample)->waker_kind,
                                (uint32_t)waking.stack.depth, waking.stack.cut};
    key->size = 0;
    text_add_bytes(key, &waker, sizeof(waker));
    for (size_t i = 0; i < waking.stack.depth; i++)
        text_add_bytes(key, &waking.stack.frames[i].location_id, sizeof(*waker.stack));
    TRY(text_status(key));
    *value = intern_id(TRY_MEMORY(intern(subject->source->strings, key->bytes, key->size)));
    return 0;
}

static int read_simd(const struct subject *subject, size_t unused, uint64_t *value)
{
    struct sample_simd simd = subject->delivery->sample.simd;

    (void)unused;
    *value = simd.set ? (uint64_t)simd.set << 8 | simd.predicate : 0;
    return 0;
}

#define ROW(trait, read, argument) [__builtin_ctz(trait)] = {read, argument}
#define MEMBER(trait, member) ROW(trait, read_member, offsetof(struct sample, member))
#define SHARED(trait, read) ROW(trait, read, trait)

static const struct trait_reader {
    int (*read)(const struct subject *subject, size_t argument, uint64_t *value);
    size_t argument;
} readers[] = {
    ROW(TRAIT_TIME, read_time, 0),
    ROW(TRAIT_WEIGHT, read_weight, 0),
    ROW(TRAIT_INSTRUCTION_LATENCY, read_weight, 32),
    ROW(TRAIT_PIPELINE_CYCLES, read_weight, 48),
    ROW(TRAIT_SIMD, read_simd, 0),
    MEMBER(TRAIT_TRANSACTION, transaction),
    MEMBER(TRAIT_CGROUP, cgroup),
    MEMBER(TRAIT_CODE_ADDRESS, ip),
    MEMBER(TRAIT_CODE_PAGE_SIZE, code_page_size),
    ROW(TRAIT_DATA, read_data, 0),
    MEMBER(TRAIT_DATA_ADDRESS, addr),
    MEMBER(TRAIT_DATA_SOURCE, data_source),
    MEMBER(TRAIT_DATA_PAGE_SIZE, data_page_size),
    MEMBER(TRAIT_PHYSICAL_ADDRESS, physical_addr),
    SHARED(TRAIT_FROM, read_branch),
    SHARED(TRAIT_FROM_ADDRESS, read_branch),
    SHARED(TRAIT_TO, read_branch),
    SHARED(TRAIT_TO_ADDRESS, read_branch),
    SHARED(TRAIT_BRANCH_OUTCOME, read_branch),
    SHARED(TRAIT_BRANCH_CYCLES, read_branch),
    ROW(TRAIT_TRACE, read_text, TRACE_WHOLE),
    ROW(TRAIT_FIELDS, read_text, TRACE_CHOSEN_FIELDS),
    ROW(TRAIT_WAKER, read_waker, 0),
    ROW(TRAIT_PARALLELISM, read_parallelism, 0),
    ROW(TRAIT_ESTIMATE, read_estimate, 0),
    ROW(TRAIT_BLOCK_START, read_block_start, 0),
    ROW(TRAIT_STATIC_DATA, read_static_data, 0),
};

int trait_read(const struct subject *subject, enum trait trait, uint64_t *value)
{
    const struct trait_reader *reader = &readers[__builtin_ctz(trait)];
    return reader->read(subject, reader->argument, value);
}
