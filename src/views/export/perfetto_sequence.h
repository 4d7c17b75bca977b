/*
 * A sequence of Perfetto's packets. It defines a name or a stack in the first packet that uses it.
 * An id is one more than the thing's intern_id() in the inventory.
 */
#pragma once

#include "views/export/inventory.h"
#include "views/export/timeline.h"

struct sequence {
    uint32_t id;
    struct inventory *inventory;
    struct map defined;         /* by id and kind */
    struct map stack_ids;       /* by a moment_stack's id, once it is defined */
    struct intern_table stacks; /* of functions, which many stacks of locations have in common */
    VEC(uint32_t) key;
    struct text definitions; /* for the next packet */
    struct map counts;       /* by CPU: one more than the sum of the periods */
};

/* Adds its first packet. `event_name` is NULL unless it will hold samples. */
MUST_CHECK int sequence_new(uint32_t id, const char *event_name, struct inventory *inventory,
                            struct text *out, struct sequence **sequence);
void sequence_free(struct sequence *sequence);

/* `name` is a string of the inventory. */
MUST_CHECK int sequence_define_name(struct sequence *sequence, const char *name, uint64_t *id);
MUST_CHECK int sequence_define_stack(struct sequence *sequence, const struct moment_stack *stack,
                                     uint64_t *id);

/* Starts a packet with what has been defined since the last. Pass the result to protobuf_end(). */
size_t sequence_begin_packet(struct sequence *sequence, uint64_t time, struct text *out);
