/*
 * Tells apart programs that carry one build-id, as when a build sets it or patches a file later.
 * A fingerprint has 24 bits, which is the room in a mapping's record, and is 0 if unknown. It
 * covers the code and the functions' names separately, so a stripped copy still agrees with it.
 * Recordings hold fingerprints, so the way to work them out must not change.
 */
#pragma once

#include "base/compiler.h"

#include <libelf.h>

/* One that agrees with none: it could not be told which file was mapped. */
#define FINGERPRINT_OF_NO_FILE UINT32_C(0xffffff)

/*
 * Reads at most 32 KiB of code, and the symbols only of a file with little code. Leaves out names
 * that differ from those of `recorded`, which may be 0, as they would after `strip -x`.
 */
uint32_t fingerprint_of_copy(Elf *elf, uint32_t recorded);

/* Whether they can be of one program. Yields true if either is unknown. */
bool fingerprints_agree(uint32_t a, uint32_t b);

/* Whether `a` is of a copy that has lost symbols or DWARF which that of `b` has. */
bool fingerprint_is_poorer(uint32_t a, uint32_t b);

bool fingerprint_has_symbols(uint32_t fingerprint);

/* Whether a debug file can be that of `code`, which is a copy of the file with this fingerprint. */
bool fingerprint_fits_debug_file(uint32_t fingerprint, Elf *code, Elf *debug);
