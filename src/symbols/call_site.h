/* Tells from a binary's code whether a call can have made a return address. */
#pragma once

#include "symbols/binary.h"

enum call_kind {
    CALL_UNKNOWN, /* the code cannot be read, or is of another architecture than x86 and arm64 */
    CALL_NONE,
    CALL_DIRECT,
    CALL_INDIRECT,
};

struct call_site {
    enum call_kind kind;
    uint64_t target; /* the offset that a direct call goes to */
};

static inline bool is_call(struct call_site site)
{
    return site.kind == CALL_DIRECT || site.kind == CALL_INDIRECT;
}

/*
 * x86 cannot be decoded backwards, so the end of some other instruction may pass for a call. The
 * contract is that of binary.h.
 */
MUST_CHECK int binary_find_call_before(struct binary *binary, uint64_t offset,
                                       struct call_site *call);

/*
 * Returns 1 if a function starts at the return address `offset`, and the call that ends the one
 * before cannot have led to `callee`. `may_skip` says that a frame may be missing between the two.
 */
MUST_CHECK int binary_return_is_planted(struct binary *binary, uint64_t offset, uint64_t callee,
                                        bool may_skip);
