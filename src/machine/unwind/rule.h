/*
 * What a location remembers of how to unwind it, in 64 bits. Nearly every row says only "the CFA is
 * sp or fp plus this, and the return address and fp lie that far below it", which fits. Such
 * rules are cached, so a change to their bits needs a new version in table_cache.c.
 */
#pragma once

#include "machine/location.h"
#include "symbols/cfi.h"

/* The low bits of a rule. */
enum rule_kind {
    RULE_ROW, /* the rule is a pointer to a struct cfi_row */
    RULE_FROM_SP,
    RULE_FROM_FP,
    RULE_BARE, /* the rest have nothing but their kind, so it can take more bits */
    RULE_OUTERMOST = RULE_BARE,
    RULE_SWITCH = RULE_BARE | 1 << 3,   /* the caller may be on another stack */
    RULE_MISSING = RULE_BARE | 2 << 3,  /* nothing says where the caller is */
    RULE_NOT_CODE = RULE_BARE | 3 << 3, /* no call can return here */
};

/*
 * Set where a function may end with this byte, until a call is seen to end with it. Elsewhere an
 * address that turns up in the place of a return address is one, and no code is read to prove it.
 */
#define RULE_NO_CALL_SEEN UINT64_C(4)

/* The 16-bit fields of RULE_FROM_SP and RULE_FROM_FP, by position. A depth of 0 is "not saved". */
enum rule_field {
    RULE_CFA_OFFSET = 16,
    RULE_RETURN_DEPTH = 32,
    RULE_FP_DEPTH = 48,
};

static inline enum rule_kind rule_kind(uint64_t rule)
{
    return (rule & RULE_BARE) == RULE_BARE ? rule & ~RULE_NO_CALL_SEEN : rule & RULE_BARE;
}

static inline bool rule_is_packed(uint64_t rule)
{
    return (rule & RULE_BARE) == RULE_FROM_SP || (rule & RULE_BARE) == RULE_FROM_FP;
}

/* NULL unless it is a RULE_ROW. */
static inline const struct cfi_row *rule_row(uint64_t rule)
{
    return rule_kind(rule) == RULE_ROW ? (const void *)(uintptr_t)(rule & ~RULE_NO_CALL_SEEN)
                                       : NULL;
}

static inline uint16_t rule_field(uint64_t rule, enum rule_field field)
{
    return (uint16_t)(rule >> field);
}

/* Whether all is as a call leaves it, as at the first instruction of a function. */
bool rule_is_frameless(const struct unwind_machine *machine, uint64_t rule);

MUST_CHECK COLD int location_find_rule(struct location *location);

MUST_CHECK static inline int location_rule(struct location *location, uint64_t *rule)
{
    while (UNLIKELY(!(*rule = atomic_load_explicit(&location->unwind_rule, memory_order_acquire))))
        TRY(location_find_rule(location));
    return 0;
}
