#include "profile/traits.h"

#include "base/hash.h"
#include "machine/resolver.h"

enum {
    OUTCOME_BITS = 4,
    KNOWN_TEXT_COUNT = 4096,
};

struct event_programs {
    const struct trace_program *whole;
    const struct trace_program *fields[FIELD_SLOT_LIMIT]; /* NULL where the event has none */
    uint64_t slots;                                       /* a bit for each that it has */
};
_Static_assert(FIELD_SLOT_LIMIT <= 64, "a slot has a bit");

/* Most samples repeat the raw data of a recent one, and need not be printed. */
struct known_text {
    uint32_t kind; /* the event's index and the trait; 0 if it is unused */
    uint32_t size;
    uint32_t id;
    uint8_t raw[116];
};

/* A branch does not say whose address it holds. As in perf, one that is nobody's is marked [H]. */
static int resolve_branch_end(const struct delivery *delivery, uint64_t address,
                              struct frame *frame)
{
    bool is_high = address >> 63;
    const unsigned modes[] = {is_high ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
                              is_high ? PERF_RECORD_MISC_USER : PERF_RECORD_MISC_KERNEL,
                              PERF_RECORD_MISC_HYPERVISOR};

    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        TRY(resolve_frame(delivery, modes[i], address, false, frame));
        if (!location_is_unmapped(frame->location))
            break;
    }
    return 0;
}

int subject_of_branch(const struct delivery *delivery, uint32_t index, struct subject *subject)
{
    subject->delivery = delivery;
    subject->branch = &delivery->sample.branches[index];
    TRY(resolve_branch_end(delivery, subject->branch->from, &subject->from));
    return resolve_branch_end(delivery, subject->branch->to, &subject->to);
}

int trait_source_add_event(struct trait_source *source, const struct event *event,
                           const struct field_names *fields)
{
    struct trace_formats *formats = session_formats(source->session);
    struct event_programs *programs = arena_new(&formats->arena, struct event_programs);

    if (!programs)
        return -ENOMEM;
    TRY(trace_formats_find(formats, event, &programs->whole));
    for (unsigned slot = 0; slot < FIELD_SLOT_LIMIT; slot++) {
        const struct trace_field *field;
        int is_raw = field_names_find(fields, slot, formats, event, &field);

        TRY(is_raw);
        if (!field)
            continue;
        TRY(trace_program_narrow(programs->whole, field, is_raw, &formats->arena,
                                 &programs->fields[slot]));
        programs->slots |= UINT64_C(1) << slot;
    }
    return vec_push(&source->programs, programs);
}

void trait_cache_release(struct trait_cache *cache)
{
    text_release(&cache->text);
    free(cache->known);
}

/* For each field: its slot plus one, its text, and a NUL. */
static int print_text(const struct subject *subject, enum trait trait, bool *is_lasting)
{
    const struct delivery *delivery = subject->delivery;
    const struct event *event = delivery->sample.event;
    const struct session *session = subject->source->session;
    const struct event_programs *programs = subject->source->programs.items[event->index];
    struct text *text = &subject->cache->text;

    text->size = 0;
    text_add(text, trait == TRAIT_TRACE && event->attr.type != PERF_TYPE_TRACEPOINT ? "N/A" : "");
    if (trait == TRAIT_TRACE)
        TRY(trace_print_with(session, programs->whole, delivery, text, is_lasting));
    for (uint64_t left = trait == TRAIT_FIELDS ? programs->slots : 0; left; left &= left - 1) {
        int slot = __builtin_ctzll(left);

        text_add_char(text, (char)(slot + 1));
        TRY(trace_print_with(session, programs->fields[slot], delivery, text, is_lasting));
        text_add_char(text, '\0');
    }
    return text_status(text);
}

const char *trait_field_text(const char *string, unsigned slot)
{
    while (*string && (unsigned char)*string != slot + 1)
        string += strlen(string) + 1;
    return *string ? string + 1 : "";
}

static int read_text(const struct subject *subject, size_t trait, uint64_t *value)
{
    const struct sample *sample = &subject->delivery->sample;
    struct trait_cache *cache = subject->cache;
    const void *raw = sample->raw_size ? sample->raw : (const void *)"";
    uint32_t kind = (sample->event->index + 1) << 1 | (trait == TRAIT_FIELDS);
    bool is_lasting = sample->raw_size <= sizeof(cache->known->raw);

    if (UNLIKELY(!cache->known) &&
        !(cache->known = mem_aligned(KNOWN_TEXT_COUNT, sizeof(*cache->known))))
        return -ENOMEM;

    uint64_t hash = is_lasting ? hash_bytes(raw, sample->raw_size) + kind : 0;
    struct known_text *known = &cache->known[hash % KNOWN_TEXT_COUNT];
    if (known->kind == kind && known->size == sample->raw_size &&
        memcmp(known->raw, raw, known->size) == 0) {
        *value = known->id;
        return 0;
    }
    TRY(print_text(subject, trait, &is_lasting));

    const char *string = intern(subject->source->strings, cache->text.bytes, cache->text.size);
    if (!string)
        return -ENOMEM;
    *value = intern_id(string);
    if (is_lasting) {
        known->kind = kind;
        known->size = sample->raw_size;
        known->id = intern_id(string);
        memcpy(known->raw, raw, known->size);
    }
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

static int read_data(const struct subject *subject, size_t unused, uint64_t *value)
{
    const struct sample *sample = &subject->delivery->sample;
    struct frame data;

    (void)unused;
    TRY(resolve_frame(subject->delivery, sample_cpumode(sample), sample->addr, false, &data));
    *value = data.location_id;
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
    SHARED(TRAIT_TRACE, read_text),
    SHARED(TRAIT_FIELDS, read_text),
};

int trait_read(const struct subject *subject, enum trait trait, uint64_t *value)
{
    const struct trait_reader *reader = &readers[__builtin_ctz(trait)];
    return reader->read(subject, reader->argument, value);
}
