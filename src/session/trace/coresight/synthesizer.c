#include "session/trace/coresight/synthesizer.h"

#include "format/branch_entry.h"
#include "session/trace/thread_code.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    EXCEPTION_RETURN = BRANCH_TAKEN | BRANCH_RETURN | BRANCH_INTERRUPT,
    SYSCALL_OR_INTERRUPT = BRANCH_SYSCALL | BRANCH_INTERRUPT,
};

void etm_synthesizer_start_stream(struct etm_synthesizer *synthesizer,
                                  const struct etm_stream *stream)
{
    synthesizer->stream = stream;
    synthesizer->place.cpu = stream->unit->cpu;
}

/* Yields 0 where code is missing. Arm's instructions are always little-endian. */
static int read_word(const struct etm_synthesizer *synthesizer, uint64_t address, size_t size,
                     uint32_t *word)
{
    const struct etm_trace *etm = synthesizer->etm;
    uint8_t bytes[sizeof(*word)] = {0};

    TRY(thread_code_read(&etm->aux->schedule, synthesizer->place.thread, etm->sampler.kernel_start,
                         address, bytes, size));
    *word = bytes[0] | bytes[1] << 8 | bytes[2] << 16 | (uint32_t)bytes[3] << 24;
    return 0;
}

/* Returns whether the instruction before `address` is an SVC, or a failure. */
static int follows_system_call(const struct etm_synthesizer *synthesizer, uint8_t instruction_set,
                               uint64_t address)
{
    static const struct {
        uint8_t size;
        uint32_t mask;
        uint32_t bits;
    } forms[] = {[ETM_A64] = {4, 0xffe0001f, 0xd4000001},
                 [ETM_A32] = {4, 0x0f000000, 0x0f000000},
                 [ETM_T32] = {2, 0xff00, 0xdf00}};
    uint32_t word;

    TRY(read_word(synthesizer, address - forms[instruction_set].size, forms[instruction_set].size,
                  &word));
    return (word & forms[instruction_set].mask) == forms[instruction_set].bits;
}

/* Returns 2 or 4, or a failure. */
static int instruction_length(const struct etm_synthesizer *synthesizer,
                              const struct etm_element *range, uint64_t address)
{
    const uint32_t first_long_halfword = 0xe800;
    uint32_t halfword = first_long_halfword;

    if (range->instruction_set == ETM_T32)
        TRY(read_word(synthesizer, address, 2, &halfword));
    return halfword < first_long_halfword ? 2 : 4;
}

static uint64_t last_instruction(const struct etm_element *range)
{
    return range->value + range->size - range->last_length;
}

static int feed_instruction(struct etm_synthesizer *synthesizer, const struct etm_element *range,
                            uint64_t ip, uint8_t length, uint64_t period)
{
    struct flow_sampler *sampler = &synthesizer->etm->sampler;
    uint16_t flags = ip == last_instruction(range) ? range->flags : 0;
    struct flow_sample sample = flow_sampler_at(sampler, &synthesizer->place, ip, 0, flags, length);

    sample.period = period;
    return flow_sampler_feed(sampler, &synthesizer->place, sampler->instructions, sample);
}

/* The period is over within the range, whose instructions have been counted. */
static int sample_instructions(struct etm_synthesizer *synthesizer, const struct etm_element *range)
{
    uint64_t period = synthesizer->etm->aux->options.period;
    uint64_t ip = range->value;
    uint64_t index = 0;

    while (synthesizer->unsampled_instructions >= period) {
        synthesizer->unsampled_instructions -= period;

        uint64_t wanted = range->instructions - 1 - synthesizer->unsampled_instructions;
        if (range->instruction_set != ETM_T32) {
            ip = range->value + 4 * wanted;
            index = wanted;
        }
        int length;
        for (; (length = instruction_length(synthesizer, range, ip)) > 0 && index < wanted; index++)
            ip += (unsigned)length;
        TRY(length);
        TRY(feed_instruction(synthesizer, range, ip, (uint8_t)length, period));
    }
    return 0;
}

int etm_synthesizer_flush(struct etm_synthesizer *synthesizer)
{
    const struct etm_element *range = &synthesizer->last_range;
    uint64_t period = synthesizer->unsampled_instructions;

    if (synthesizer->state != ETM_RUNNING || !synthesizer->etm->sampler.instructions ||
        !synthesizer->place.last_branches)
        return 0;
    synthesizer->unsampled_instructions = 0;
    return feed_instruction(synthesizer, range, last_instruction(range), range->last_length,
                            period);
}

static int follow_calls(struct etm_synthesizer *synthesizer, uint64_t return_address,
                        uint64_t target, uint16_t flags)
{
    const struct flow_event branch = {return_address, target, .flags = flags};

    return synthesizer->place.flow ? thread_flow_follow_calls(synthesizer->place.flow, &branch) : 0;
}

/* An exception is followed when it comes, as the thread may go on in another queue. */
static int follow_last_range(struct etm_synthesizer *synthesizer, uint64_t target)
{
    const struct etm_element *last = &synthesizer->last_range;
    bool is_exception = last->flags & BRANCH_CALL && last->flags & SYSCALL_OR_INTERRUPT;

    return last->is_taken && !is_exception
               ? follow_calls(synthesizer, last->value + last->size, target, last->flags)
               : 0;
}

static inline int feed_branch(struct etm_synthesizer *synthesizer, const struct flow_event *branch)
{
    struct flow_sampler *sampler = &synthesizer->etm->sampler;

    if (!sampler->branches || !(branch->flags & sampler->branch_filter))
        return 0;
    return flow_sampler_feed(sampler, &synthesizer->place, sampler->branches,
                             flow_sampler_at(sampler, &synthesizer->place, branch->ip,
                                             branch->value, branch->flags, branch->length));
}

/* Yields the branch that led to a range or to missing code, without flags if there was none. */
static ALWAYS_INLINE int arrive_at(struct etm_synthesizer *synthesizer,
                                   const struct etm_element *next, struct flow_event *branch)
{
    const struct etm_element *last = &synthesizer->last_range;

    *branch = (struct flow_event){0, next->value};
    if (UNLIKELY(synthesizer->state != ETM_RUNNING)) {
        branch->flags = BRANCH_TAKEN | BRANCH_TRACE_BEGIN;
        if (synthesizer->distrusts_calls && synthesizer->place.flow)
            synthesizer->place.flow->calls.count = 0;
        synthesizer->distrusts_calls = false;
        return follow_calls(synthesizer, 0, next->value, branch->flags);
    }
    if (!last->is_taken)
        return 0;

    *branch = (struct flow_event){last_instruction(last), next->value, .flags = last->flags,
                                  .length = last->last_length};
    if (UNLIKELY(last->flags == EXCEPTION_RETURN)) {
        int ends_system_call = follows_system_call(synthesizer, next->instruction_set, next->value);
        TRY(ends_system_call);
        branch->flags ^= ends_system_call ? SYSCALL_OR_INTERRUPT : 0;
    }
    if (synthesizer->place.last_branches)
        thread_flow_add_branch(synthesizer->place.last_branches,
                               (struct sample_branch){branch->ip, branch->value, ENTRY_PREDICTED});
    return follow_last_range(synthesizer, next->value);
}

/* As in perf, the samples of a range come before that of the branch into it. */
static inline int on_range(struct etm_synthesizer *synthesizer, const struct etm_element *range)
{
    const struct etm_trace *etm = synthesizer->etm;
    struct flow_event branch;

    TRY(arrive_at(synthesizer, range, &branch));
    if (etm->sampler.instructions) {
        synthesizer->unsampled_instructions += range->instructions;
        if (synthesizer->unsampled_instructions >= etm->aux->options.period)
            TRY(sample_instructions(synthesizer, range));
    }
    synthesizer->state = ETM_RUNNING;
    synthesizer->last_range = *range;
    return feed_branch(synthesizer, &branch);
}

/* The exception takes the place of the range's branch, which only the call stack still follows. */
static int on_exception(struct etm_synthesizer *synthesizer, const struct etm_element *exception)
{
    struct etm_element *last = &synthesizer->last_range;
    uint16_t flags = exception->flags;

    if (synthesizer->state != ETM_RUNNING)
        return 0;
    if (flags & BRANCH_SYSCALL &&
        synthesizer->stream->unit->registers.protocol >= ETM_PROTOCOL_ETM4) {
        int is_system_call =
            follows_system_call(synthesizer, last->instruction_set, last->value + last->size);
        TRY(is_system_call);
        flags ^= is_system_call ? 0 : SYSCALL_OR_INTERRUPT;
    }

    const uint64_t any_handler = UINT64_MAX;
    uint64_t resumed = exception->value ?: last->value + last->size;
    TRY(follow_last_range(synthesizer, resumed));
    TRY(follow_calls(synthesizer, resumed, any_handler, BRANCH_CALL | BRANCH_TRACE_END));
    last->flags = flags;
    last->is_taken = true;
    return 0;
}

/* Last branches must have no hole, since their readers take the code between two to have run. */
static void leave_flow(struct etm_synthesizer *synthesizer, enum etm_flow_state state)
{
    synthesizer->state = state;
    if (synthesizer->place.last_branches)
        synthesizer->place.last_branches->branch_count = 0;
}

static int on_gap(struct etm_synthesizer *synthesizer)
{
    const struct etm_element *last = &synthesizer->last_range;

    TRY(etm_synthesizer_flush(synthesizer));
    if (synthesizer->state == ETM_RUNNING)
        TRY(feed_branch(synthesizer, &(struct flow_event){
                                         last_instruction(last), .length = last->last_length,
                                         .flags = last->flags | BRANCH_TAKEN | BRANCH_TRACE_END}));
    leave_flow(synthesizer, ETM_STOPPED);
    return 0;
}

/* Missing code is one error, however many addresses in it follow. */
static int on_missing_code(struct etm_synthesizer *synthesizer, const struct etm_element *missing)
{
    struct flow_event branch;

    if (synthesizer->state == ETM_IN_MISSING_CODE)
        return 0;
    TRY(arrive_at(synthesizer, missing, &branch));
    TRY(etm_synthesizer_flush(synthesizer));
    TRY(feed_branch(synthesizer, &branch));
    leave_flow(synthesizer, ETM_IN_MISSING_CODE);
    return aux_trace_report_error(synthesizer->etm->aux, FLOW_NO_CODE,
                                  flow_place_error(&synthesizer->place, missing->value));
}

static int on_error(struct etm_synthesizer *synthesizer, const struct etm_element *error)
{
    uint64_t ip =
        synthesizer->state == ETM_RUNNING ? last_instruction(&synthesizer->last_range) : 0;
    struct trace_error_record record = flow_place_error(&synthesizer->place, ip);

    if (error->flags == FLOW_BAD_PACKET)
        snprintf(record.message, sizeof(record.message),
                 "Bad packet before byte %" PRIu64 " after AUX offset %#" PRIx64, error->value,
                 synthesizer->stream->fragment->offset);
    TRY(on_gap(synthesizer));
    synthesizer->distrusts_calls = true;
    return aux_trace_report_error(synthesizer->etm->aux, (enum flow_error)error->flags, record);
}

static int on_other_element(struct etm_synthesizer *synthesizer, const struct etm_element *element)
{
    switch (element->kind) {
    case ETM_EXCEPTION:
        return on_exception(synthesizer, element);
    case ETM_EXCEPTION_RETURN:
        synthesizer->last_range.flags = EXCEPTION_RETURN;
        synthesizer->last_range.is_taken = true;
        return 0;
    case ETM_NO_CODE:
        return on_missing_code(synthesizer, element);
    case ETM_GAP:
        return on_gap(synthesizer);
    case ETM_ERROR:
        return on_error(synthesizer, element);
    case ETM_THREAD:
        return flow_sampler_enter_thread(&synthesizer->etm->sampler, &synthesizer->place,
                                         (const struct thread_state *)(uintptr_t)element->value);
    default:
        return 0;
    }
}

int etm_synthesize(struct etm_synthesizer *synthesizer, const struct etm_element *elements,
                   size_t count)
{
    for (size_t i = 0; i < count; i++)
        TRY(LIKELY(elements[i].kind == ETM_RANGE) ? on_range(synthesizer, &elements[i])
                                                  : on_other_element(synthesizer, &elements[i]));
    return 0;
}
