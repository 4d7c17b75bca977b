/* Public structs start with their size, which in the caller's build may differ from ours. */
#pragma once

#include "base/error.h"

/* Copies the caller's struct, zero-extended. Fails if it sets a member that this build lacks. */
#define sized_import(ours, theirs) sized_import_bytes((ours), sizeof(*(ours)), (theirs))

/* Fills the caller's struct up to its size, which stays. */
#define sized_export(theirs, ours) sized_export_bytes((theirs), (ours), sizeof(*(ours)))

/* The size of a struct as it was when `member` was its last. */
#define sized_through(type, member) (offsetof(type, member) + sizeof(((type *)0)->member))

#define sized_has(theirs, member) ((theirs)->size >= sized_through(typeof(*(theirs)), member))

MUST_CHECK int sized_import_bytes(void *ours, size_t our_size, const void *theirs);
MUST_CHECK int sized_export_bytes(void *theirs, const void *ours, size_t our_size);
