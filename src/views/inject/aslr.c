/* --aslr: moves every mapping to a made-up place, so that a recording tells no real address. */
#include "format/attribution.h"
#include "format/sample_encode.h"
#include "machine/address_space.h"
#include "machine/catalog.h"
#include "views/inject/copy.h"

#include <ctype.h>
#include <inttypes.h>

/* The first places are perf's. */
static const uint64_t FIRST_USER_PLACE = 0x200000;
static const uint64_t FIRST_KERNEL_PLACE = 0xffff800010000000;
static const uint64_t FIRST_KERNEL_PLACE_OF_32_BITS = 0x80000000;

static const uint64_t REGISTERS = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_REGS_INTR;
static const uint64_t OPAQUE_FIELDS =
    PERF_SAMPLE_RAW | PERF_SAMPLE_STACK_USER | PERF_SAMPLE_PHYS_ADDR | PERF_SAMPLE_AUX;

enum {
    KERNEL_PID = -1,
    MMAP_START_AT = 8,     /* in the body of an MMAP or MMAP2; its size and offset follow */
    DIGITS_OF_ADDRESS = 8, /* at least */
    ENDLESS_MAPPING_SIZE = 256 << 20,
};

/* In `space`, the offset of an address is its new place. */
struct moved_space {
    struct address_space *space;
    uint64_t top; /* the end of the highest place that is taken */
};

void aslr_release(struct aslr *aslr)
{
    map_each(slot, &aslr->placements) {
        AUTO_FREE struct moved_space *placement = (void *)(uintptr_t)slot->value;
        address_space_drop(placement->space);
    }
    map_release(&aslr->placements);
    text_release(&aslr->scratch);
    text_release(&aslr->encoded);
}

static bool may_be_probe(const struct header *header, uint32_t type)
{
    struct cursor pmus = header_feature(header, FEATURE_PMU_MAPPINGS);

    for (uint32_t count = cursor_u32(&pmus); count && !pmus.overrun; count--) {
        bool matches = cursor_u32(&pmus) == type;
        const char *name = feature_string(&pmus);
        if (matches)
            return strstr(name, "probe");
    }
    return true;
}

static void strip_attr(const struct header *header, struct perf_event_attr *attr)
{
    attr->sample_type &= ~REGISTERS;
    attr->sample_regs_user = attr->sample_regs_intr = 0;
    if (attr->type == PERF_TYPE_BREAKPOINT)
        attr->bp_addr = 0;
    if (attr->type >= PERF_TYPE_MAX && may_be_probe(header, attr->type))
        attr->config1 = attr->config2 = 0;
}

/* Turns each long hexadecimal number into zeros, so that no length changes. */
static void blank_addresses(char *text, size_t size)
{
    const char *end = text + size;

    for (char *digits; (digits = memmem(text, (size_t)(end - text), "0x", strlen("0x")));) {
        digits += strlen("0x");
        for (text = digits; text < end && isxdigit((unsigned char)*text);)
            text++;
        if (text - digits >= DIGITS_OF_ADDRESS)
            memset(digits, '0', (size_t)(text - digits));
    }
}

void aslr_strip_event(const struct header *header, struct event *event)
{
    strip_attr(header, &event->attr);
    strip_attr(header, event->stored_attr);
    if (event->name)
        blank_addresses(event->name, strlen(event->name));
}

bool aslr_strip_feature(unsigned id, struct text *section)
{
    /* The tracing data lists the kernel's constant strings by their addresses. */
    if (section->size && (id == FEATURE_TRACING_DATA || id == FEATURE_CMDLINE))
        blank_addresses(section->bytes, section->size);
    return id != FEATURE_BPF_PROG_INFO && id <= FEATURE_CLN_SIZE;
}

static struct moved_space *placement_of(const struct aslr *aslr, int32_t pid)
{
    return map_get_pointer(&aslr->placements, (uint32_t)pid);
}

/* Gives a process the mappings of `parent`, or none. */
static int start_process(struct aslr *aslr, int32_t pid, const struct moved_space *parent)
{
    struct moved_space *placement = placement_of(aslr, pid);

    if (!placement) {
        AUTO_FREE struct moved_space *added = TRY_MEMORY(mem_new(struct moved_space));
        TRY(map_put_pointer(&aslr->placements, (uint32_t)pid, added));
        placement = TAKE(added);
    }
    address_space_drop(placement->space);
    *placement = parent ? *parent : (struct moved_space){0};
    if (placement->space)
        address_space_hold(placement->space);
    return 0;
}

static const struct mapping *mapping_at(const struct moved_space *placement, uint64_t address)
{
    return placement && placement->space ? address_space_find(placement->space, address) : NULL;
}

static uint64_t place_in(const struct mapping *mapping, uint64_t address)
{
    return mapping->offset + (address - mapping->start);
}

/* 0 if it is in no mapping. */
static uint64_t move_address(const struct aslr *aslr, int32_t pid, uint64_t address)
{
    const struct mapping *mapping = mapping_at(placement_of(aslr, pid), address)
                                        ?: mapping_at(placement_of(aslr, KERNEL_PID), address);

    return mapping ? place_in(mapping, address) : 0;
}

/* Mapped addresses keep their places, unless a mapping has grown and the next place is taken. */
static uint64_t choose_place(const struct moved_space *placement, const struct mapping *range,
                             uint64_t first)
{
    const uint64_t page = (uint64_t)getpagesize();
    const struct mapping *old = mapping_at(placement, range->start);

    if (old && (range->end <= old->end || place_in(old, old->end) == placement->top))
        return place_in(old, range->start);
    if (!placement->top)
        return first;
    uint64_t free_page = (placement->top + page - 1) & ~(page - 1);
    return mapping_at(placement, range->start - 1) ? free_page : free_page + page;
}

/* Replaces `*start` by its place. */
static int place_range(struct aslr *aslr, int32_t pid, uint64_t *start, uint64_t size)
{
    uint64_t first = pid != KERNEL_PID ? FIRST_USER_PLACE
                     : *start >> 32    ? FIRST_KERNEL_PLACE
                                       : FIRST_KERNEL_PLACE_OF_32_BITS;
    struct mapping range = mapping_with_size(*start, size, 0);

    if (!placement_of(aslr, pid))
        TRY(start_process(aslr, pid, NULL));
    struct moved_space *placement = placement_of(aslr, pid);
    if (!placement->space)
        TRY(address_space_new(NULL, &aslr->tags, &placement->space));

    *start = range.offset = choose_place(placement, &range, first);
    if (range.end - range.start > (uint64_t)PERF_CONTEXT_MAX - MIN(*start, PERF_CONTEXT_MAX))
        return failure(ERANGE, "--aslr has no room for a mapping of %#" PRIx64 " bytes", size);
    placement->top = MAX(placement->top, place_in(&range, range.end));
    range.binary = (struct binary *)aslr; /* only says that something is there */
    return address_space_map(&placement->space, &aslr->tags, &range);
}

static int move_mapping(struct aslr *aslr, struct record *record)
{
    unsigned cpumode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    bool in_kernel = cpumode == PERF_RECORD_MISC_KERNEL || cpumode == PERF_RECORD_MISC_GUEST_KERNEL;
    struct mmap_record mmap;

    TRY(mmap_record_parse(record, &mmap));
    uint64_t anchor = mmap.offset - mmap.start;
    if (in_kernel && !mmap.start && anchor < mmap.size) { /* an old perf's, from address 0 */
        mmap.start = anchor;
        mmap.size -= anchor;
        anchor = 0;
    }
    /* An old perf's last one runs to the highest address, so its size tells where it starts. */
    if (in_kernel && mmap.size >= UINT64_MAX - mmap.start)
        mmap.size = MIN(mmap.size, ENDLESS_MAPPING_SIZE);
    TRY(place_range(aslr, in_kernel ? KERNEL_PID : mmap.pid, &mmap.start, mmap.size));

    /* Without a file, the offset is an address too. */
    if (mmap.offset && (in_kernel || mmap.path[0] == '[' || path_is_anonymous(mmap.path)))
        mmap.offset = mmap.start + (anchor < mmap.size ? anchor : 0);
    const uint64_t words[] = {mmap.start, mmap.size, mmap.offset};
    memcpy(record->body + MMAP_START_AT, words, sizeof(words));
    return 0;
}

static int move_kernel_symbol(struct aslr *aslr, struct record *record)
{
    struct ksymbol_record symbol;

    TRY(ksymbol_record_parse(record, &symbol));
    TRY(place_range(aslr, KERNEL_PID, &symbol.start, symbol.size));
    memcpy(record->body, &symbol.start, sizeof(symbol.start));
    return 0;
}

static void move_frames(const struct aslr *aslr, int32_t pid, unaligned_u64 *frames, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (frames[i] == CONTEXT_USER_DEFERRED)
            i++; /* past its cookie */
        else if (frames[i] < (uint64_t)PERF_CONTEXT_MAX)
            frames[i] = move_address(aslr, pid, frames[i]);
    }
}

static int move_deferred_frames(struct aslr *aslr, const struct event *event, struct record *record)
{
    struct cursor body = cursor_over(record->body, record_body_size(record), false);

    cursor_u64(&body); /* the cookie */
    uint64_t count = cursor_u64(&body);
    const void *frames = cursor_take_array(&body, count, sizeof(uint64_t));
    if (body.overrun)
        return failure(EBADMSG, "a CALLCHAIN_DEFERRED record is too short for its frames");
    TRY(sample_parse_trailer(event, record, &aslr->sample));
    move_frames(aslr, aslr->sample.pid, (unaligned_u64 *)frames, count);
    return 0;
}

/* The sample's arrays are in the scratch copy, so they can be changed where they are. */
static int move_sample(struct aslr *aslr, const struct event *event, const struct record **record)
{
    TRY(sample_parse(event, *record, &aslr->sample));

    struct sample sample = aslr->sample;
    struct sample_branch *branches = (struct sample_branch *)sample.branches;
    struct event stripped = *event;

    sample.ip = move_address(aslr, sample.pid, sample.ip);
    sample.addr = move_address(aslr, sample.pid, sample.addr);
    move_frames(aslr, sample.pid, (unaligned_u64 *)sample.callchain, sample.callchain_count);
    for (size_t i = 0; i < sample.branch_count; i++) {
        branches[i].from = move_address(aslr, sample.pid, branches[i].from);
        branches[i].to = move_address(aslr, sample.pid, branches[i].to);
    }
    stripped.attr.sample_type &= ~REGISTERS;
    sample.event = &stripped;
    aslr->encoded.size = 0;
    TRY(sample_encode(&aslr->encoded, &sample));
    *record = (const struct record *)aslr->encoded.bytes;
    return text_status(&aslr->encoded);
}

static int follow_task(struct aslr *aslr, const struct record *record)
{
    struct comm_record comm;
    struct task_record task;

    if (record->type == PERF_RECORD_COMM) {
        TRY(comm_record_parse(record, &comm));
        return record->misc & PERF_RECORD_MISC_COMM_EXEC ? start_process(aslr, comm.pid, NULL) : 0;
    }
    TRY(task_record_parse(record, &task));
    if (task.pid == task.parent_pid)
        return 0;

    /* A recorder's own FORK for a running process has this mark, and its mappings follow. */
    bool inherits = !(record->misc & PERF_RECORD_MISC_FORK_EXEC);
    return start_process(aslr, task.pid, inherits ? placement_of(aslr, task.parent_pid) : NULL);
}

static bool may_hide_addresses(const struct record *record, const struct event *event)
{
    switch (record->type) {
    case PERF_RECORD_SAMPLE:
        return !event || event->attr.sample_type & OPAQUE_FIELDS;
    case PERF_RECORD_TEXT_POKE:
    case RECORD_AUXTRACE_INFO:
    case RECORD_AUXTRACE:
    case RECORD_AUXTRACE_ERROR:
        return true;
    default:
        return !record_type_name(record->type);
    }
}

int aslr_rewrite(struct aslr *aslr, const struct header *header, const struct record **record)
{
    const struct event *event = header->events.count ? record_event(header, *record) : NULL;

    if (may_hide_addresses(*record, event)) {
        aslr->dropped_samples += (*record)->type == PERF_RECORD_SAMPLE;
        aslr->dropped_trace |= (*record)->type == RECORD_AUXTRACE;
        *record = NULL;
        return 0;
    }
    if (!event || !(record_is_from_kernel(*record) || (*record)->type == RECORD_EVENT_UPDATE))
        return 0;

    aslr->scratch.size = 0;
    text_add_bytes(&aslr->scratch, *record, (*record)->size);
    TRY(text_status(&aslr->scratch));
    struct record *copy = (struct record *)aslr->scratch.bytes;
    *record = copy;
    switch (copy->type) {
    case PERF_RECORD_SAMPLE:
        return move_sample(aslr, event, record);
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        return move_mapping(aslr, copy);
    case PERF_RECORD_KSYMBOL:
        return move_kernel_symbol(aslr, copy);
    case RECORD_CALLCHAIN_DEFERRED:
        return move_deferred_frames(aslr, event, copy);
    case PERF_RECORD_COMM:
    case PERF_RECORD_FORK:
        return follow_task(aslr, copy);
    case RECORD_EVENT_UPDATE:
        blank_addresses((char *)copy->body, record_body_size(copy));
        return 0;
    default:
        return 0;
    }
}

void aslr_note_losses(const struct aslr *aslr, const struct notifier *notifier)
{
    if (aslr->dropped_samples)
        notify(notifier,
               "left out %" PRIu64 " samples with raw data, stack copies, physical addresses or "
               "traces, which can hold addresses",
               aslr->dropped_samples);
    if (aslr->dropped_trace)
        notify(notifier, "left out the hardware trace; --itrace keeps samples made from it");
    if (aslr->dropped_attachments)
        notify(notifier, "left out the JIT maps and other files that the recording carried");
}
