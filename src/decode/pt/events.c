/* The packets that do not steer the flow, but tell of something at a place in it. */
#include "decode/pt/walk.h"

void pt_note_mode(struct pt_decoder *decoder, const struct pt_packet *packet)
{
    if (packet->type == PT_MODE_EXEC) {
        decoder->next_mode = (uint8_t)packet->payload;
        decoder->interrupts_are_on = packet->count & PT_MODE_INTERRUPT_FLAG;
        decoder->has_new_interrupt_flag = decoder->setup.has_interrupt_flag;
        decoder->has_new_time |= decoder->has_new_interrupt_flag;
    }
    if (packet->type == PT_MODE_TSX)
        decoder->next_in_tx = packet->payload & 1 ? BRANCH_IN_TX : 0;
}

int pt_emit_waiting_events(struct pt_decoder *decoder, bool is_exact)
{
    TRY(pt_emit_time(decoder, false));
    for (unsigned i = 0; i < decoder->waiting_count; i++)
        TRY(pt_emit_here(decoder, decoder->waiting[i].kind, decoder->waiting[i].value, is_exact));
    decoder->waiting_count = 0;
    return 0;
}

/* An event whose address comes in a FUP waits for it. MWAIT and PWRE wait for the EXSTOP. */
static int on_event(struct pt_decoder *decoder, enum flow_kind kind, uint64_t value,
                    bool fup_follows)
{
    if (decoder->waiting_count == COUNT_OF(decoder->waiting))
        TRY(pt_emit_waiting_events(decoder, false));
    decoder->waiting[decoder->waiting_count++] =
        (struct flow_event){.value = value, .kind = (uint8_t)kind};

    if (fup_follows)
        decoder->fup_meaning = FUP_OF_EVENTS;
    if (decoder->fup_meaning == FUP_OF_EVENTS || kind == FLOW_MWAIT || kind == FLOW_PWRE)
        return 0;
    return pt_emit_waiting_events(decoder, false);
}

/* A FUP right after it is the address of an instruction that changes the interrupt flag. */
static int on_exec_mode(struct pt_decoder *decoder, const struct pt_packet *packet)
{
    struct pt_input input = decoder->input;
    struct pt_packet next = {PT_PAD};

    pt_note_mode(decoder, packet);
    while (next.type == PT_PAD)
        if (pt_input_read(&input, &next) != PT_PARSED)
            return 0;
    if (next.type != PT_FUP || decoder->fup_meaning == FUP_RESUME)
        return 0;
    decoder->has_new_interrupt_flag = false;
    return on_event(decoder, FLOW_INTERRUPT_FLAG, decoder->interrupts_are_on, true);
}

/* Without a FUP of its own, it shares that of the branch that it causes. */
static int on_control_flow_event(struct pt_decoder *decoder, const struct pt_packet *packet)
{
    uint64_t value = packet->count | packet->payload << 8;

    return packet->fup_follows || !decoder->is_tracing
               ? on_event(decoder, FLOW_EVENT, value, packet->fup_follows)
               : pt_emit_note(decoder, FLOW_COMING_EVENT, value);
}

static int emit_item(struct pt_decoder *decoder, enum flow_kind kind, unsigned id,
                     const struct pt_packet *packet)
{
    return vec_push(decoder->events, (struct flow_event){decoder->ip, packet->payload, 0,
                                                         (uint16_t)id, packet->size - 1, kind});
}

int pt_on_event_packet(struct pt_decoder *decoder, const struct pt_packet *packet)
{
    switch (packet->type) {
    case PT_MODE_TSX:
        if (decoder->is_tracing)
            decoder->fup_meaning = packet->payload & 2 ? FUP_ABORT : FUP_TRANSACTION;
        pt_note_mode(decoder, packet);
        return 0;
    case PT_PTWRITE ... PT_PWRX:
        return on_event(decoder, FLOW_PTWRITE + (packet->type - PT_PTWRITE), packet->payload,
                        packet->fup_follows);
    case PT_MODE_EXEC:
        return on_exec_mode(decoder, packet);
    case PT_CFE:
        return on_control_flow_event(decoder, packet);
    case PT_EVD:
        return emit_item(decoder, FLOW_EVENT_DATA, packet->count, packet);
    case PT_BBP:
        decoder->block_type = (uint8_t)packet->payload;
        return 0;
    case PT_BIP:
        return emit_item(decoder, FLOW_PEBS_ITEM,
                         decoder->block_type * PT_BLOCK_ITEMS + packet->count, packet);
    case PT_BEP:
        return on_event(decoder, FLOW_PEBS, 0, packet->fup_follows);
    default:
        return 0;
    }
}
