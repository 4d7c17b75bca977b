/* Decodes any bytes as a trace of any bytes as code, for the property test and the fuzzer. */
#pragma once

#include "decode/pt/decoder.h"

struct garbage_code {
    struct code_provider provider;
    const uint8_t *bytes; /* at address 0; a trace reaches them with short addresses */
    size_t size;
};

static inline int garbage_read(const struct code_provider *provider, uint64_t context_id,
                               uint64_t address, uint8_t *bytes, size_t size)
{
    const struct garbage_code *code = CONTAINER_OF(provider, struct garbage_code, provider);

    (void)context_id;
    if (address >= code->size)
        return 0;
    size = MIN(size, code->size - address);
    memcpy(bytes, code->bytes + address, size);
    return (int)size;
}

static inline int garbage_context(const struct code_provider *provider, uint64_t tsc,
                                  uint64_t missing, struct code_context *context)
{
    (void)provider, (void)tsc, (void)missing;
    *context = (struct code_context){1, {1, 2}};
    return 0;
}

static inline void garbage_add_expanded(const flow_events *decoded, flow_events *events)
{
    vec_each(event, decoded) {
        bool is_path = event->kind == FLOW_PATH;
        for (size_t i = 0; i < (is_path ? event->length : 1U); i++)
            if (vec_push(events, is_path ? flow_path(event)[i] : *event) < 0)
                abort();
    }
}

/* Decodes the spans as one segment, `enough` events at a time and each time with an empty cache. */
static inline void garbage_decode(const struct garbage_code *code, const struct trace_span *spans,
                                  size_t count, size_t enough, flow_events *events)
{
    const struct trace_span *last = &spans[count - 1];
    const struct pt_decoder_setup setup = {.clock = {100, 2, 3, 30},
                                           .has_interrupt_flag = last->size & 1,
                                           .times_untaken = last->size & 2};
    struct pt_decoder decoder;

    pt_decoder_init(&decoder, &setup, &code->provider, (struct pt_input){spans, last, spans->bytes},
                    (struct pt_input){last, last, last->bytes + last->size});
    while (!decoder.is_finished) {
        CLEANUP(block_cache_release) struct block_cache cache = {0};
        AUTO_VEC flow_events decoded = {0};

        if (pt_decode(&decoder, &cache, enough, &decoded) < 0)
            abort();
        garbage_add_expanded(&decoded, events);
    }
}

static inline void garbage_compare_packets(struct pt_input a, struct pt_input b)
{
    for (enum pt_parse_result result = PT_PARSED; result != PT_NEEDS_MORE_BYTES;) {
        struct pt_packet from_a;
        struct pt_packet from_b;

        result = pt_input_read(&a, &from_a);
        if (pt_input_read(&b, &from_b) != result ||
            (result == PT_PARSED && (from_a.type != from_b.type || from_a.count != from_b.count ||
                                     from_a.payload != from_b.payload)))
            abort();
    }
}

/*
 * Returns the number of events. Aborts if they depend on where decoding pauses or on what the cache
 * of blocks holds, or if the packets depend on where the trace is split in memory.
 */
static inline size_t garbage_trace_check(const uint8_t *code_bytes, size_t code_size,
                                         const uint8_t *trace, size_t size, size_t split)
{
    const struct garbage_code code = {
        {garbage_read, garbage_context, .kernel_start = UINT64_C(1) << 63}, code_bytes, code_size};
    const struct trace_span whole = {trace, size};
    const struct trace_span parts[] = {{trace, split}, {trace + split, size - split, split}};
    AUTO_VEC flow_events at_once = {0};
    AUTO_VEC flow_events in_steps = {0};

    garbage_compare_packets((struct pt_input){&whole, &whole, trace},
                            (struct pt_input){parts, parts + 1, trace});
    garbage_decode(&code, parts, 2, SIZE_MAX / 2, &at_once);
    garbage_decode(&code, parts, 2, 7, &in_steps);
    if (at_once.count != in_steps.count ||
        (at_once.count &&
         memcmp(at_once.items, in_steps.items, at_once.count * sizeof(*at_once.items)) != 0))
        abort();
    return at_once.count;
}
