/* Names as people write them, from names as linkers see them. */
#pragma once

#include "base/text.h"
#include "symbols/binary.h"

/* Adds `name` as perf prints it: demangled if it is C++, Rust or D, and the options say so. */
void text_add_demangled(struct text *text, const char *name, const struct symbol_options *options);
