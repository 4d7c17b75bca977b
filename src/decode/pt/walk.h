/*
 * Follows the code as far as one packet takes it, and emits the branches on the way. Where code and
 * trace disagree, each emits an error and leaves the decoder without an ip.
 */
#pragma once

#include "decode/pt/decoder.h"

enum {
    PT_MAX_JOINED_TNTS = 3, /* short ones in a row are taken as one packet */
    PT_TIP_OF_2_BYTES = 0x2d,
    PT_TIP_OF_4_BYTES = 0x4d,
};

MUST_CHECK int pt_decode_packet(struct pt_decoder *decoder);

MUST_CHECK int pt_on_event_packet(struct pt_decoder *decoder, const struct pt_packet *packet);
void pt_note_mode(struct pt_decoder *decoder, const struct pt_packet *packet);

/* Emits, at the decoder's ip, the events that were waiting for an address. */
MUST_CHECK int pt_emit_waiting_events(struct pt_decoder *decoder, bool is_exact);

/* Takes known paths up to `enough` events. Then it decodes one packet, or a path to remember. */
MUST_CHECK int pt_follow_paths(struct pt_decoder *decoder, size_t enough);

/* Emits an event that ends the instructions counted so far, at the decoder's ip. */
MUST_CHECK int pt_emit_here(struct pt_decoder *decoder, enum flow_kind kind, uint64_t value,
                            uint16_t flags);

/* Emits an event that has no instructions. */
MUST_CHECK int pt_emit_note(struct pt_decoder *decoder, enum flow_kind kind, uint64_t value);

MUST_CHECK int pt_emit_error(struct pt_decoder *decoder, enum flow_error error);

/* A timing packet tells when the next other packet was made, not the branches before it. */
MUST_CHECK int pt_emit_time(struct pt_decoder *decoder, bool before_event);

/* Asks whose code runs now. `missing` is as for find_context(). */
MUST_CHECK int pt_update_context(struct pt_decoder *decoder, uint64_t missing);

/* Sets the decoder's block, to NULL if there is no code at its ip. */
MUST_CHECK int pt_find_code(struct pt_decoder *decoder);

/* Moves to `ip`, where other code may run in another mode. */
MUST_CHECK int pt_enter(struct pt_decoder *decoder, uint64_t ip);

/* Uses up the bits. Returns 1 if it stopped at a branch that needs a deferred TIP. */
MUST_CHECK int pt_walk_bits(struct pt_decoder *decoder, uint64_t *bits, unsigned *count);

/* To the next indirect branch, which goes to `target`. */
MUST_CHECK int pt_walk_to_tip(struct pt_decoder *decoder, uint64_t target);

/* To the branch that ends tracing. `target` is 0 if the trace does not say where it goes. */
MUST_CHECK int pt_walk_to_end(struct pt_decoder *decoder, uint64_t target);

/* Up to the instruction at `ip`, through direct branches only. */
MUST_CHECK int pt_walk_to_ip(struct pt_decoder *decoder, uint64_t ip);
