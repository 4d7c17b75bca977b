/*
 * A program takes the same few paths over and over, and each time the trace has the same bytes. So
 * what a few packets did to the decoder is remembered, and from then on done in one step.
 */
#pragma once

#include "decode/pt/decoder.h"

enum {
    PT_MAX_JOINED_TNTS = 3, /* short ones in a row are taken as one packet */
    PT_TIP_OF_2_BYTES = 0x2d,
    PT_TIP_OF_4_BYTES = 0x4d,
};

/*
 * Takes known paths while there are fewer than `enough` events. Then it calls `decode_packet` once,
 * or for the length of a path that it remembers.
 */
MUST_CHECK int pt_follow_paths(struct pt_decoder *decoder, size_t enough,
                               int (*decode_packet)(struct pt_decoder *));
