#include "profile/quality.h"

#include "base/map.h"
#include "base/percent.h"
#include "base/pool.h"
#include "format/synthetic.h"
#include "machine/unwind/rule.h"
#include "profile/faults.h"

enum {
    NOTABLE_PERCENT = 5,
    NOTABLE_CUT_PERCENT = 1, /* of --call-graph auto, whose recorder tells of as few */
    NOTABLE_SAMPLES = 10,    /* fewer say nothing of the recording */
    KERNEL_MAX_DEPTH = 127,
    ROWS_IN_SLICE = 2048,
};

enum fault_kind {
    FAULT_UNNAMED,
    FAULT_FRAME_LIMIT,
    FAULT_SMALL_COPY,
    FAULT_NO_RULES,
    FAULT_GAP,
    FAULT_HOOKED_RETURN,
    FAULT_BROKEN_CHAIN,
    FAULT_FRAMELESS_LEAF,
    FAULT_ESTIMATE,
    FAULT_NO_WAKER,
    FAULT_KINDS,
};

static const struct {
    const char *what;
    const char *(*remedy)(const struct fault_site *site);
    const char *sole_remedy; /* in place of that */
} fault_kinds[FAULT_KINDS] = {
    [FAULT_UNNAMED] = {"have no name", remedy_for_names},
    [FAULT_FRAME_LIMIT] = {"have a stack that is cut", remedy_for_frame_limit},
    [FAULT_SMALL_COPY] = {"have a stack that is cut", remedy_for_small_copy},
    [FAULT_NO_RULES] = {"have a stack that is cut", remedy_for_unwind_rules},
    [FAULT_GAP] = {"have a stack with a gap", remedy_for_unwind_rules},
    [FAULT_HOOKED_RETURN] =
        {"have a stack with a gap", NULL,
         "the kernel's uretprobe had replaced the return address; record stacks without it"},
    [FAULT_BROKEN_CHAIN] = {"have a stack that ends in code without frame pointers",
                            remedy_for_frame_pointers},
    /* No flag makes gcc give a frame to a leaf that uses no stack. */
    [FAULT_FRAMELESS_LEAF] = {"lack the caller of a function that has no frame pointer", NULL,
                              "record with --call-graph auto"},
    [FAULT_ESTIMATE] = {"have an estimated stack", NULL,
                        "for the stack of each wait, record with kernel.perf_event_paranoid at 1 "
                        "or with CAP_PERFMON"},
    [FAULT_NO_WAKER] = {"have no known waker", NULL,
                        "a wait may outlast the recording; it takes privilege to see any waker, "
                        "and -a to see timers and other processes"},
};

struct fault {
    struct weight amount;
    struct map periods; /* by place_key() */
    uint32_t depth;     /* of its deepest stack */
};

/* Each event has a table of its own, and periods of its own unit. */
struct event_quality {
    const struct event *event; /* NULL if it has no rows */
    struct weight whole;
    struct fault faults[FAULT_KINDS];
};

enum ending {
    ENDING_NOT_LOOKED_UP,
    ENDING_UNMAPPED,
    ENDING_SOUND,
    ENDING_LACKS_FRAME_POINTER,
};

struct quality {
    const struct session *session;
    const struct profile *profile;
    struct event_quality *events; /* those of each worker in turn; the first get the sums */
    size_t event_count;
    size_t sampled_events;
    _Atomic uint8_t *endings; /* by location id */
};

static void quality_release(struct quality *quality)
{
    size_t count = quality->event_count * session_workers(quality->session);

    for (size_t i = 0; quality->events && i < count; i++)
        for (size_t kind = 0; kind < FAULT_KINDS; kind++)
            map_release(&quality->events[i].faults[kind].periods);
    free(quality->events);
    free(quality->endings);
}

/* A binary is aligned, which leaves room for the mode. */
static uint64_t place_key(const struct location *location)
{
    return (uintptr_t)location->key.binary |
           (location->key.cpumode & PERF_RECORD_MISC_CPUMODE_MASK);
}

static const struct binary_spec *binary_of_place(uint64_t key)
{
    return binary_spec(
        (struct binary *)(uintptr_t)(key & ~(uint64_t)PERF_RECORD_MISC_CPUMODE_MASK));
}

static int add_period(struct fault *fault, uint64_t place, uint64_t period)
{
    period += map_get(&fault->periods, place);
    return period ? map_put(&fault->periods, place, period) : 0;
}

static int add_fault(const struct quality *quality, enum fault_kind kind,
                     const struct profile_row *row, const struct location *location)
{
    struct fault *fault = &quality->events[row->event->index].faults[kind];

    fault->depth = MAX(fault->depth, row->depth);
    weight_add(&fault->amount, row_weight(row));
    return add_period(fault, place_key(location), row->period);
}

static bool starts_threads(const char *function)
{
    static const char *const names[] = {"__libc_start",   "start_thread",  "runtime.goexit",
                                        "runtime.mstart", "runtime.mcall", "runtime.rt0_go"};

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (starts_with(function, names[i]))
            return true;
    }
    return false;
}

/* What it means for a chain of frame pointers to end here. A whole one ends where threads start. */
static int judge_ending(struct location *location, uint8_t *ending)
{
    const struct binary_spec *spec = binary_spec(location->key.binary);
    const struct symbol *symbol;
    uint64_t rule;
    unsigned machine;

    *ending =
        spec->kind == BINARY_UNMAPPED || spec->kind == BINARY_NONE ? ENDING_UNMAPPED : ENDING_SOUND;
    if (spec->kind != BINARY_FILE || (location->key.follows_call && binary_is_c_library(spec)))
        return 0;
    TRY(location_symbol(location, &symbol));
    if (symbol && starts_threads(symbol->name))
        return 0;
    TRY(location_rule(location, &rule));
    TRY(binary_code_machine(location->key.binary, &machine));
    const struct cfi_row *row = rule_row(rule);
    if (rule_kind(rule) == RULE_FROM_SP || (row && row->kind == CFI_ROW_CALL) ||
        (rule_kind(rule) == RULE_MISSING && unwind_machine_of_code(machine)))
        *ending = ENDING_LACKS_FRAME_POINTER;
    return 0;
}

static int check_chain(struct quality *quality, const struct profile_row *row)
{
    for (uint32_t i = row->depth; i-- > 0;) {
        uint32_t id = row->stack[i];
        uint8_t ending = atomic_load_explicit(&quality->endings[id], memory_order_relaxed);

        if (ending == ENDING_NOT_LOOKED_UP) {
            TRY(judge_ending(session_location(quality->session, id), &ending));
            atomic_store_explicit(&quality->endings[id], ending, memory_order_relaxed);
        }
        if (ending == ENDING_LACKS_FRAME_POINTER)
            return add_fault(quality, FAULT_BROKEN_CHAIN, row,
                             session_location(quality->session, id));
        if (ending == ENDING_SOUND)
            break;
    }
    return 0;
}

/* Of a uprobe, bit 0 of `config` says so. One with arguments is a tracepoint, and may. */
static bool hooks_returns(const struct event *event)
{
    bool is_hook = event->attr.type >= PERF_TYPE_MAX && event->attr.config & 1;

    return (is_hook || event->attr.type == PERF_TYPE_TRACEPOINT) && strstr(event->name, "retprobe");
}

static int check_cut(struct quality *quality, const struct profile_row *row)
{
    const struct location *last = session_location(quality->session, row->stack[row->depth - 1]);

    if (!event_has_stack_copies(row->event) && row->depth == event_frame_limit(row->event))
        return add_fault(quality, FAULT_FRAME_LIMIT, row, last);
    /* There was no user stack to copy, as in execve, and nothing mends that. */
    if (last->key.cpumode != PERF_RECORD_MISC_USER)
        return 0;
    return add_fault(quality, row->outran_copy ? FAULT_SMALL_COPY : FAULT_NO_RULES, row, last);
}

static int check_gap(struct quality *quality, const struct profile_row *row,
                     struct location *before)
{
    bool is_hooked = false;
    uint64_t rule;

    TRY(location_rule(before, &rule));
    vec_each(event, &session_header(quality->session)->events)
        is_hooked |= rule_is_packed(rule) && hooks_returns(*event);
    return add_fault(quality, is_hooked ? FAULT_HOOKED_RETURN : FAULT_GAP, row, before);
}

static int check_wait(struct quality *quality, const struct profile_row *row)
{
    const struct profile *profile = quality->profile;

    if (profile->traits & TRAIT_ESTIMATE && profile_trait(profile, row, TRAIT_ESTIMATE))
        TRY(add_fault(quality, FAULT_ESTIMATE, row, row->location));
    if (profile->traits & TRAIT_WAKER && (row->state == WALL_BLOCKED || row->state == WALL_IDLE) &&
        profile_waker(profile, row)->kind == WAKER_UNKNOWN)
        TRY(add_fault(quality, FAULT_NO_WAKER, row, row->location));
    return 0;
}

static int check_row(struct quality *quality, const struct profile_row *row)
{
    uint64_t max_depth = session_options(quality->session)->max_stack ?: KERNEL_MAX_DEPTH;
    struct event_quality *event = &quality->events[row->event->index];
    bool follows_frame_pointers = stack_source_of(row->event) == STACKS_FROM_FRAME_POINTERS;
    struct location *before_gap =
        follows_frame_pointers ? NULL : location_before_gap(quality->session, row);
    const struct symbol *symbol;

    event->event = row->event;
    weight_add(&event->whole, row_weight(row));
    TRY(location_symbol(row->location, &symbol));
    if (!symbol)
        TRY(add_fault(quality, FAULT_UNNAMED, row, row->location));
    if (row->state != WALL_RUNNING)
        TRY(check_wait(quality, row));
    if (before_gap)
        TRY(check_gap(quality, row, before_gap));
    if (row->is_cut && row->depth)
        return check_cut(quality, row);
    return row->depth < max_depth && follows_frame_pointers ? check_chain(quality, row) : 0;
}

static int check_slice(void *context, size_t index, unsigned worker)
{
    struct quality own = *(const struct quality *)context;
    const struct profile_row *rows = own.profile->rows.items;
    size_t end = MIN((index + 1) * ROWS_IN_SLICE, own.profile->rows.count);

    own.events += worker * own.event_count;
    for (size_t i = index * ROWS_IN_SLICE; i < end; i++)
        if (!event_is_bookkeeping(rows[i].event))
            TRY(check_row(&own, &rows[i]));
    return 0;
}

static int add_quality(struct event_quality *sum, const struct event_quality *more)
{
    sum->event = sum->event ?: more->event;
    weight_add(&sum->whole, more->whole);
    for (size_t kind = 0; kind < FAULT_KINDS; kind++) {
        struct fault *fault = &sum->faults[kind];
        weight_add(&fault->amount, more->faults[kind].amount);
        fault->depth = MAX(fault->depth, more->faults[kind].depth);
        map_each(place, &more->faults[kind].periods)
            TRY(add_period(fault, place->key, place->value));
    }
    return 0;
}

static int check_rows(struct quality *quality)
{
    size_t slices = (quality->profile->rows.count + ROWS_IN_SLICE - 1) / ROWS_IN_SLICE;
    unsigned workers = session_workers(quality->session);

    TRY(parallel_for(workers, slices, check_slice, quality));
    for (size_t i = 0; i < quality->event_count; i++) {
        for (size_t worker = 1; worker < MIN(workers, slices); worker++)
            TRY(add_quality(&quality->events[i],
                            &quality->events[worker * quality->event_count + i]));
        quality->sampled_events += quality->events[i].event != NULL;
    }
    return 0;
}

static int check_leaves(struct quality *quality, const struct profile *profile)
{
    AUTO_VEC frameless_leaves leaves = {0};

    TRY(list_frameless_leaves(profile, &leaves));
    vec_each(leaf, &leaves)
        TRY(add_fault(quality, FAULT_FRAMELESS_LEAF, &leaf->row, leaf->location));
    return 0;
}

/* The share that the table gives to the fault, or 0 if it is too small or may be chance. */
static double notable_percent(const struct event_quality *event, enum fault_kind kind)
{
    struct weight part = event->faults[kind].amount;
    double percent =
        event->faults[kind].periods.count ? percent_of(part.period, event->whole.period) : 0;

    /* One wait is measured and not drawn by lot, and one heavy sample among many stands out. */
    bool is_sure = part.samples >= NOTABLE_SAMPLES || event_wait_kind(event->event) ||
                   event_is_wall_time(event->event) ||
                   event->whole.samples >= NOTABLE_SAMPLES * 100 / NOTABLE_PERCENT;
    bool was_cut_live = kind == FAULT_SMALL_COPY && !event_has_stack_copies(event->event);
    return is_sure && percent >= (was_cut_live ? NOTABLE_CUT_PERCENT : NOTABLE_PERCENT) ? percent
                                                                                        : 0;
}

/* NULL if the fault is notable in none. */
static const struct event_quality *worst_event(const struct quality *quality, enum fault_kind kind)
{
    const struct event_quality *worst = NULL;
    double most = 0;

    for (size_t i = 0; i < quality->event_count; i++) {
        const struct event_quality *event = &quality->events[i];
        double percent = event->event ? notable_percent(event, kind) : 0;
        if (percent > most) {
            worst = event;
            most = percent;
        }
    }
    return worst;
}

static bool is_worse(struct map_slot place, struct map_slot other)
{
    const uint64_t mode = PERF_RECORD_MISC_CPUMODE_MASK;

    return (COMPARE(place.value, other.value)
                ?: strcmp(binary_of_place(other.key)->path, binary_of_place(place.key)->path)
                   ?: COMPARE(other.key & mode, place.key & mode)) > 0;
}

static void add_percent(struct text *text, double percent)
{
    text_add_fixed(text, percent, 0, 0);
    text_add_char(text, '%');
}

/* "N% of the samples WHAT, M% in BINARY; REMEDY", with the event where that would mislead. */
static void describe(const struct quality *quality, const struct event_quality *event,
                     enum fault_kind kind, struct text *text)
{
    const struct fault *fault = &event->faults[kind];
    /* A fault that is estimated from some of the samples can come out as more than all. */
    uint64_t whole = MAX(event->whole.period, fault->amount.period);
    double percent = percent_of(fault->amount.period, whole);
    double excess = percent - percent_of(fault->amount.samples, event->whole.samples);
    struct map_slot worst = {0};

    map_each(place, &fault->periods)
        if (!worst.value || is_worse(*place, worst))
            worst = *place;
    const struct fault_site site = {quality->session, event->event, binary_of_place(worst.key),
                                    worst.key & PERF_RECORD_MISC_CPUMODE_MASK, fault->depth};

    add_percent(text, percent);
    if (quality->sampled_events > 1 || excess > 1 || excess < -1) {
        text_add(text, " of ");
        text_add_name(text, event->event->name);
        text_add(text, " is in samples that ");
    } else {
        text_add(text, " of the samples ");
    }
    text_printf(text, "%s, ", fault_kinds[kind].what);
    add_percent(text, percent_of(worst.value, whole));
    text_add(text, " in ");
    text_add_name(text,
                  site.binary->kind == BINARY_FILE ? site.binary->path : site.binary->short_name);
    text_printf(text, "; %s", fault_kinds[kind].sole_remedy ?: fault_kinds[kind].remedy(&site));
}

int quality_note(const struct profile *profile)
{
    return quality_note_to(profile, session_options(profile->session)->notifier);
}

int quality_note_to(const struct profile *profile, const struct notifier *notifier)
{
    CLEANUP(quality_release) struct quality quality = {profile->session, profile};
    AUTO_TEXT struct text text = {0};

    quality.event_count = session_header(profile->session)->events.count;
    quality.events = TRY_MEMORY(mem_zeroed(quality.event_count * session_workers(profile->session),
                                           sizeof(*quality.events)));
    quality.endings = TRY_MEMORY(mem_zeroed(session_location_count(profile->session), 1));
    TRY(check_rows(&quality));
    /* The fix for whole chains is also that for their leaves. */
    if (!worst_event(&quality, FAULT_BROKEN_CHAIN))
        TRY(check_leaves(&quality, profile));

    for (enum fault_kind kind = 0; kind < FAULT_KINDS; kind++) {
        const struct event_quality *event = worst_event(&quality, kind);
        if (!event)
            continue;
        text.size = 0;
        describe(&quality, event, kind, &text);
        const char *note = text_string(&text);
        TRY(text_status(&text));
        notify(notifier, "%s", note);
    }
    return 0;
}
