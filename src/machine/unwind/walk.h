/* Goes up a sample's stack for as long as there are rules. */
#pragma once

#include "machine/resolver.h"
#include "machine/unwind/step.h"

#define ARM64_ADDRESS_MASK ((UINT64_C(1) << 48) - 1)

struct walk {
    const struct delivery *delivery;
    struct frames *frames;
    size_t max_frames;
    bool tracks_all_registers;
    bool has_searched;     /* the stack, for a way on */
    size_t futile_frames;  /* that those searches walked in vain */
    bool returns_to_null;  /* the last frame does, by its rule */
    uint64_t address_mask; /* clears the signature of a return address */
    struct unwind_state state;
    enum cfi_result result; /* of the last step */
};

struct unwind_place {
    struct frame frame;
    uint64_t rule;
};

MUST_CHECK static ALWAYS_INLINE int find_place(const struct walk *walk, uint64_t address,
                                               struct unwind_place *place)
{
    TRY(resolve_frame(walk->delivery, PERF_RECORD_MISC_USER, address, false, &place->frame));
    return location_rule(place->frame.location, &place->rule);
}

/* The place of the last byte of the call, if there was one. */
MUST_CHECK int find_call(const struct walk *walk, uint64_t return_address,
                         struct unwind_place *place);

/* Follows a step: finds the place that it led to, or sets `result` if no frame can be there. */
MUST_CHECK int walk_arrive(struct walk *walk, struct unwind_place *place);

/*
 * Appends `here` and its callers, and leaves `here` and `state` at the last. The result is CFI_OK
 * if that is the outermost frame, or there is no room for more.
 */
MUST_CHECK int walk_by_rules(struct walk *walk, struct unwind_place *here);
