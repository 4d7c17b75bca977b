/* The samples that have raw data, and among them those of Event Trace: --itrace=I. */
#include "session/trace/pt/synthesizer.h"

enum {
    EVENT_HAS_IP = 1 << 7,
    FLAG_IS_SET = 1 << 0,
    FLAG_CHANGES_BY_BRANCH = 1 << 1,
};

static int emit_raw(struct pt_synthesizer *synthesizer, enum synthetic_kind kind,
                    struct flow_sample brief, const void *raw, size_t size)
{
    const struct event *event = synthesizer->pt->synthetic[kind];
    struct flow_sampler *sampler = &synthesizer->pt->sampler;
    struct sample sample;

    if (!event || (kind != SYNTHETIC_CBR && flow_sampler_skips(sampler)))
        return 0;
    if (kind == SYNTHETIC_PSB || (!brief.ip && kind != SYNTHETIC_INTERRUPT_FLAG))
        brief.flow.flags = 0;
    TRY(flow_sampler_expand(sampler, &synthesizer->place, event, &brief, &sample));
    sample.raw = memcpy(TRY_MEMORY(feed_allocate(sampler->aux->feed, size)), raw, size);
    sample.raw_size = (uint32_t)size;
    return feed_synthesized_sample(sampler->aux->feed, &sample, synthesizer->place.thread);
}

int pt_emit_payload(struct pt_synthesizer *synthesizer, enum synthetic_kind kind,
                    struct flow_sample brief, uint32_t word, uint64_t payload)
{
    uint8_t raw[sizeof(word) + sizeof(payload)];

    memcpy(mempcpy(raw, &word, sizeof(word)), &payload, sizeof(payload));
    return emit_raw(synthesizer, kind, brief, raw,
                    kind == SYNTHETIC_EXSTOP ? sizeof(word) : sizeof(raw));
}

static uint16_t flags_of_state(const struct flow_event *event)
{
    return event->value ? 0 : BRANCH_INTERRUPTS_OFF;
}

static int emit_event(struct pt_synthesizer *synthesizer, struct flow_sample sample, uint32_t word)
{
    struct pt_event_data *data = &synthesizer->event_data;
    size_t count = data->count;

    data->count = 0;
    data->word = word | (uint32_t)count << 16;
    return emit_raw(synthesizer, SYNTHETIC_EVENT, sample, &data->word,
                    sizeof(data->word) + count * sizeof(*data->items));
}

int pt_on_event(struct pt_synthesizer *synthesizer, const struct flow_event *event)
{
    return emit_event(synthesizer, pt_sample_at(synthesizer, event->ip, 0, 0, 0),
                      (uint32_t)event->value | (event->flags ? EVENT_HAS_IP : 0));
}

void pt_on_event_note(struct pt_synthesizer *synthesizer, const struct flow_event *event)
{
    struct pt_event_data *data = &synthesizer->event_data;

    if (event->kind == FLOW_EVENT_DATA && data->count < COUNT_OF(data->items)) {
        data->items[data->count].type = event->flags;
        data->items[data->count++].payload = event->value;
    } else if (event->kind == FLOW_COMING_EVENT) {
        synthesizer->coming_event = (uint32_t)event->value | EVENT_HAS_IP;
    } else if (event->kind == FLOW_INTERRUPTS &&
               flags_of_state(event) != synthesizer->state_flags) {
        synthesizer->state_flags = event->flags
                                       ? synthesizer->state_flags | BRANCH_TOGGLES_INTERRUPTS
                                       : flags_of_state(event);
    }
}

int pt_on_interrupt_flag(struct pt_synthesizer *synthesizer, const struct flow_event *event)
{
    uint16_t after = flags_of_state(event);
    bool toggles = after != synthesizer->state_flags;
    struct flow_sample sample =
        pt_sample_at(synthesizer, event->ip, 0, toggles ? BRANCH_TOGGLES_INTERRUPTS : 0, 0);

    synthesizer->state_flags = after;
    if (toggles)
        synthesizer->toggling_instruction = synthesizer->now.instructions + 1;
    return pt_emit_payload(synthesizer, SYNTHETIC_INTERRUPT_FLAG, sample,
                           event->value ? FLAG_IS_SET : 0, 0);
}

int pt_emit_events_of_branch(struct pt_synthesizer *synthesizer, const struct flow_event *branch)
{
    struct flow_sample sample =
        pt_sample_at(synthesizer, branch->ip, branch->value, branch->flags, branch->length);
    uint32_t event = synthesizer->coming_event;

    if (event && branch->flags & (BRANCH_ASYNC | BRANCH_TX_ABORT)) {
        synthesizer->coming_event = 0;
        TRY(emit_event(synthesizer, sample, event));
    }
    if (!(synthesizer->state_flags & BRANCH_TOGGLES_INTERRUPTS))
        return 0;

    bool enables = synthesizer->state_flags & BRANCH_INTERRUPTS_OFF;
    return pt_emit_payload(synthesizer, SYNTHETIC_INTERRUPT_FLAG, sample,
                           FLAG_CHANGES_BY_BRANCH | (enables ? FLAG_IS_SET : 0), branch->value);
}
