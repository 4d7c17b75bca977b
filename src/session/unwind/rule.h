/*
 * What a location remembers of how to unwind it, in 64 bits. Nearly every row says only "the CFA is
 * sp or fp plus this, and the return address and fp lie that far below it", which fits.
 */
#pragma once

#include "session/location.h"
#include "symbols/cfi.h"

/* The low bits of a rule. */
enum rule_kind {
    RULE_ROW, /* the rule is a pointer to a struct cfi_row */
    RULE_FROM_SP,
    RULE_FROM_FP,
    RULE_OUTERMOST,
    RULE_MISSING,  /* code without call frame information */
    RULE_NOT_CODE, /* no call can return here */
    RULE_KIND_MASK = 7,
};

/* The 16-bit fields of RULE_FROM_SP and RULE_FROM_FP, by position. A depth of 0 is "not saved". */
enum rule_field {
    RULE_CFA_OFFSET = 16,
    RULE_RETURN_DEPTH = 32,
    RULE_FP_DEPTH = 48,
};

static inline enum rule_kind rule_kind(uint64_t rule)
{
    return rule & RULE_KIND_MASK;
}

static inline bool rule_is_packed(uint64_t rule)
{
    return rule_kind(rule) == RULE_FROM_SP || rule_kind(rule) == RULE_FROM_FP;
}

static inline uint16_t rule_field(uint64_t rule, enum rule_field field)
{
    return (uint16_t)(rule >> field);
}

MUST_CHECK COLD int location_find_rule(struct location *location);

MUST_CHECK static inline int location_rule(struct location *location, uint64_t *rule)
{
    while (UNLIKELY(!(*rule = atomic_load_explicit(&location->unwind_rule, memory_order_acquire))))
        TRY(location_find_rule(location));
    return 0;
}
