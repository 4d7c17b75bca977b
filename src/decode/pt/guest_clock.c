#include "decode/pt/guest_clock.h"

enum {
    TSC_SIZE = 7
};

/* How a TSC packet came to be. */
struct tsc_evidence {
    struct pt_packet tma; /* PT_PAD if there is none */
    bool knows_side;
    bool in_guest;
    uint64_t vmcs;
};

void pt_guest_offsets_release(struct pt_guest_offsets *offsets)
{
    map_release(&offsets->by_vmcs);
    map_release(&offsets->certain);
    map_release(&offsets->unknown);
}

/* The packets that tell come after the TSC: the TMA at once, and the others until the PSBEND. */
static struct tsc_evidence look_ahead(const struct pt_guest_clock *guest, struct pt_input input)
{
    struct tsc_evidence found = {.knows_side =
                                     guest->in_psb ? guest->knows_side : guest->is_tracing,
                                 .in_guest = guest->in_guest,
                                 .vmcs = guest->vmcs};
    struct pt_packet packet;

    while (pt_input_read(&input, &packet) == PT_PARSED && packet.type != PT_PSBEND &&
           packet.type != PT_TSC &&
           (guest->in_psb || packet.type == PT_PAD || pt_is_timing(packet.type))) {
        if (packet.type == PT_TMA)
            found.tma = packet;
        if (packet.type == PT_VMCS)
            found.vmcs = packet.payload;
        if (packet.type == PT_PIP) {
            found.knows_side = true;
            found.in_guest = packet.payload & 1;
        }
    }
    return found;
}

static uint64_t offset_of(const struct pt_guest_offsets *offsets, uint64_t vmcs)
{
    return map_get(&offsets->by_vmcs, vmcs) ?: offsets->usual;
}

/* A record's reference is the host's time after all that is in it. */
static bool is_plausible_for_host(const struct pt_guest_clock *guest, uint64_t tsc)
{
    return tsc >= guest->last_host_tsc && tsc < guest->clock.reference;
}

/* While tracing is off, no PIP says whose time it is. `measured` is 0 without an expectation. */
static bool seems_from_guest(const struct pt_guest_clock *guest, uint64_t tsc, uint64_t measured,
                             uint64_t known)
{
    if (guest->in_psb && guest->clock.mtc_base && (!measured || !((measured - known) << 8)))
        return measured;
    return (int64_t)measured < 0 || !is_plausible_for_host(guest, tsc);
}

/* Only in a PSB is a TSC no sign that the processor slept, and that MTCs were missed. */
static int learn_offset(const struct pt_guest_clock *guest, struct pt_guest_offsets *offsets,
                        uint64_t vmcs, uint64_t measured)
{
    if (!vmcs || !measured || !guest->in_psb || !guest->has_tsc_in_span || offsets->usual ||
        map_get(&offsets->certain, vmcs))
        return 0;
    if (guest->is_reliable && guest->is_continuous)
        TRY(map_put(&offsets->certain, vmcs, true));
    return map_put(&offsets->by_vmcs, vmcs, measured);
}

/* Yields what is to be taken off the packet's time. Returns 0 if that cannot be told, or else 1. */
static int find_offset(struct pt_guest_clock *guest, struct pt_guest_offsets *offsets,
                       const struct tsc_evidence *evidence, uint64_t low_bits, uint64_t *offset)
{
    const struct pt_clock *clock = &guest->clock;
    uint64_t tsc = pt_widen_tsc(low_bits, clock->tsc ?: clock->reference);
    uint64_t expected = clock->mtc_base ? pt_clock_tsc_at(clock, &evidence->tma) : tsc;
    uint64_t measured = pt_widen_tsc(low_bits, expected) - expected;
    uint64_t vmcs = evidence->vmcs;

    *offset = 0;
    if (evidence->knows_side ? !evidence->in_guest
                             : !seems_from_guest(guest, tsc, measured, offset_of(offsets, vmcs))) {
        guest->is_reliable = evidence->knows_side;
        guest->last_host_tsc = evidence->knows_side ? tsc : guest->last_host_tsc;
        return 1;
    }
    if (evidence->knows_side)
        TRY(learn_offset(guest, offsets, vmcs, measured));
    guest->is_reliable =
        evidence->knows_side && (offsets->usual || map_get(&offsets->certain, vmcs));
    *offset = offset_of(offsets, vmcs);
    if (*offset)
        return 1;
    TRY(map_put(&offsets->unknown, vmcs, true));
    *offset = measured;
    return clock->mtc_base != 0;
}

static int on_tsc(struct pt_guest_clock *guest, struct pt_guest_offsets *offsets,
                  const struct pt_input *input, struct pt_packet packet, pt_host_times *times)
{
    struct tsc_evidence evidence = look_ahead(guest, *input);
    uint64_t offset = 0;

    int is_known = evidence.tma.type == PT_TMA
                       ? find_offset(guest, offsets, &evidence, packet.payload, &offset)
                       : 1;
    TRY(is_known);
    packet.payload = (packet.payload - offset) << 8 >> 8;
    if (is_known)
        pt_clock_apply(&guest->clock, &packet, false);
    guest->has_tsc_in_span = true;
    guest->is_continuous = guest->is_tracing;
    if (!offset)
        return 0;
    return vec_push(
        times, (struct pt_host_time){pt_input_offset(input) - TSC_SIZE, packet.payload, TSC_SIZE});
}

static int on_pebs_time(const struct pt_guest_clock *guest, const struct pt_guest_offsets *offsets,
                        const struct pt_input *input, uint64_t tsc, pt_host_times *times)
{
    if (guest->is_tracing ? !guest->in_guest : is_plausible_for_host(guest, tsc))
        return 0;

    uint64_t offset = offset_of(offsets, guest->vmcs);
    uint64_t host = offset ? pt_widen_tsc(tsc - offset, guest->clock.tsc) : guest->clock.tsc;
    return vec_push(times,
                    (struct pt_host_time){pt_input_offset(input) - sizeof(tsc), host, sizeof(tsc)});
}

static void follow_packet(struct pt_guest_clock *guest, const struct pt_packet *packet)
{
    switch (packet->type) {
    case PT_PSB:
    case PT_PSBEND:
        guest->in_psb = packet->type == PT_PSB;
        guest->knows_side = false;
        break;
    case PT_TNT:
    case PT_TIP:
    case PT_TIP_PGE:
    case PT_FUP:
        guest->is_tracing = true;
        break;
    case PT_TIP_PGD:
    case PT_TRACESTOP:
    case PT_OVF:
        guest->is_tracing = guest->is_continuous = guest->in_psb = false;
        break;
    case PT_PIP:
        guest->knows_side = true;
        guest->in_guest = packet->payload & 1;
        break;
    case PT_VMCS:
        guest->vmcs = packet->payload;
        break;
    case PT_BBP:
        guest->block_type = (uint8_t)packet->payload;
        break;
    case PT_TMA:
    case PT_MTC:
        if (guest->clock.tsc)
            pt_clock_apply(&guest->clock, packet, false);
        break;
    default:
        break;
    }
}

int pt_guest_clock_read(struct pt_guest_clock *guest, struct pt_guest_offsets *offsets,
                        const struct trace_span *span, pt_host_times *times)
{
    struct pt_input input = {span, span, span->bytes};
    struct pt_packet packet;

    guest->clock.reference = span->reference;
    guest->has_tsc_in_span = false;
    while (pt_input_left_in_span(&input)) {
        if (!guest->is_synchronized && !pt_input_find_psb(&input))
            break;
        enum pt_parse_result result = pt_input_read(&input, &packet);
        guest->is_synchronized = result == PT_PARSED;
        if (result == PT_NEEDS_MORE_BYTES)
            break;
        if (result == PT_BAD_PACKET)
            continue;

        if (packet.type == PT_TSC)
            TRY(on_tsc(guest, offsets, &input, packet, times));
        else if (packet.type == PT_BIP && guest->block_type == PT_BLOCK_BASIC &&
                 packet.count == PT_ITEM_TIMESTAMP && packet.size > sizeof(uint64_t))
            TRY(on_pebs_time(guest, offsets, &input, packet.payload, times));
        else
            follow_packet(guest, &packet);
    }
    return 0;
}
