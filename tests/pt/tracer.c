#include "tracer.h"

#include <err.h>
#include <intel-pt.h>

enum {
    SHORT_TNT_BITS = 6,
    LONG_TNT_BITS = 47,
    CYCLES_PER_MTC = (TSC_TICKS_PER_CTC << MTC_PERIOD) * CORE_RATIO / NOMINAL_RATIO,
};

static void encode(struct tracer *tracer, struct pt_packet packet)
{
    static uint8_t bytes[16];
    static struct pt_encoder *encoder;

    if (!encoder)
        encoder = pt_alloc_encoder(&(struct pt_config){
            .size = sizeof(struct pt_config), .begin = bytes, .end = bytes + sizeof(bytes)});
    pt_enc_sync_set(encoder, 0);

    int size = pt_enc_next(encoder, &packet);
    if (size < 0)
        errx(1, "cannot encode packet %d: %s", packet.type, pt_errstr(pt_errcode(size)));
    text_add_bytes(&tracer->bytes, bytes, (size_t)size);
}

static void flush_tnt(struct tracer *tracer)
{
    enum pt_packet_type type = tracer->tnt_count > SHORT_TNT_BITS ? ppt_tnt_64 : ppt_tnt_8;

    if (tracer->tnt_count)
        encode(tracer,
               (struct pt_packet){type, .payload.tnt = {tracer->tnt_count, tracer->tnt_bits}});
    tracer->tnt_count = 0;
    tracer->tnt_bits = 0;
}

/* Ends the open TNT packet, and says when the next packet happens. */
static void start_packet(struct tracer *tracer)
{
    uint64_t cycles = tracer->cycle - tracer->reported_cycle;

    flush_tnt(tracer);
    if (tracer->options->cycles && cycles)
        encode(tracer, (struct pt_packet){ppt_cyc, .payload.cyc = {cycles}});
    tracer->reported_cycle = tracer->cycle;
}

static void add_tnt(struct tracer *tracer, bool taken)
{
    if (!tracer->tnt_count)
        start_packet(tracer);
    tracer->tnt_bits = tracer->tnt_bits << 1 | taken;
    if (++tracer->tnt_count == (tracer->options->long_tnt ? LONG_TNT_BITS : SHORT_TNT_BITS))
        flush_tnt(tracer);
}

/* Never against an address of 0, which perf does not expand as the manual says. */
static enum pt_ip_compression compression(uint64_t ip, uint64_t last_ip)
{
    if (!ip)
        return pt_ipc_suppressed;
    if (!last_ip || (ip ^ last_ip) >> 32)
        return pt_ipc_sext_48;
    return (ip ^ last_ip) >> 16 ? pt_ipc_update_32 : pt_ipc_update_16;
}

static void add_ip(struct tracer *tracer, enum pt_packet_type type, uint64_t ip)
{
    start_packet(tracer);
    encode(tracer, (struct pt_packet){type, .payload.ip = {compression(ip, tracer->last_ip), ip}});
    if (ip)
        tracer->last_ip = ip;
}

/* `ip` is 0 in the kernel. */
static void add_psb(struct tracer *tracer, uint64_t ip)
{
    uint64_t tsc = tsc_at(tracer->cycle);
    struct pt_packet_tma alignment = {(uint16_t)(tsc / TSC_TICKS_PER_CTC), tsc % TSC_TICKS_PER_CTC};

    start_packet(tracer);
    tracer->psb_offset = tracer->offset + tracer->bytes.size;
    tracer->last_ip = 0;
    tracer->return_count = 0;
    encode(tracer, (struct pt_packet){.type = ppt_psb});
    if (tracer->options->timed) {
        encode(tracer, (struct pt_packet){ppt_tsc, .payload.tsc = {tsc}});
        encode(tracer, (struct pt_packet){ppt_tma, .payload.tma = alignment});
        encode(tracer, (struct pt_packet){ppt_cbr, .payload.cbr = {CORE_RATIO}});
    }
    encode(tracer, (struct pt_packet){ppt_mode, .payload.mode = {pt_mol_exec, .bits.exec.csl = 1}});
    if (ip)
        add_ip(tracer, ppt_fup, ip);
    encode(tracer, (struct pt_packet){.type = ppt_psbend});
}

static void push_return(struct tracer *tracer, uint64_t address)
{
    tracer->returns[++tracer->return_top % RETURN_STACK_DEPTH] = address;
    if (tracer->return_count < RETURN_STACK_DEPTH)
        tracer->return_count++;
}

static uint64_t pop_return(struct tracer *tracer)
{
    if (!tracer->return_count)
        return 0;
    tracer->return_count--;
    return tracer->returns[tracer->return_top-- % RETURN_STACK_DEPTH];
}

void tracer_start(struct tracer *tracer, uint64_t cycle)
{
    tracer->cycle = tracer->reported_cycle = cycle;
    add_psb(tracer, 0);
}

void tracer_advance(struct tracer *tracer, uint64_t cycles)
{
    uint64_t end = tracer->cycle + cycles;

    for (uint64_t tick = tracer->cycle / CYCLES_PER_MTC + 1;
         tracer->options->timed && tick * CYCLES_PER_MTC <= end; tick++) {
        tracer->cycle = tick * CYCLES_PER_MTC;
        start_packet(tracer);
        encode(tracer, (struct pt_packet){ppt_mtc, .payload.mtc = {(uint8_t)tick}});
    }
    tracer->cycle = end;
}

void tracer_add(struct tracer *tracer, const struct flow_event *event)
{
    switch (event->kind) {
    case FLOW_UNTAKEN:
    case FLOW_TAKEN:
        add_tnt(tracer, event->kind == FLOW_TAKEN);
        break;
    case FLOW_CALL:
        if (event->to != event->next)
            push_return(tracer, event->next);
        break;
    case FLOW_INDIRECT_CALL:
        push_return(tracer, event->next);
        add_ip(tracer, ppt_tip, event->to);
        break;
    case FLOW_INDIRECT_JUMP:
        add_ip(tracer, ppt_tip, event->to);
        break;
    case FLOW_RETURN:
        if (pop_return(tracer) == event->to && !tracer->options->full_returns)
            add_tnt(tracer, true);
        else
            add_ip(tracer, ppt_tip, event->to);
        break;
    case FLOW_ASYNC:
        add_ip(tracer, ppt_fup, event->from);
        add_ip(tracer, ppt_tip_pgd, 0);
        break;
    case FLOW_SYSCALL:
    case FLOW_BREAKPOINT:
        add_ip(tracer, ppt_tip_pgd, 0);
        break;
    case FLOW_RESUME:
        add_ip(tracer, ppt_tip_pge, event->to);
        break;
    default:
        break;
    }
    if (tracer->offset + tracer->bytes.size - tracer->psb_offset >= tracer->options->psb_period)
        add_psb(tracer, event->to);
}
