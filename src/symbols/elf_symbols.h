/* The symbols of an ELF file, by link address. */
#pragma once

#include "base/map.h"
#include "symbols/binary.h"
#include "symbols/symbol_table.h"

#include <libelf.h>

/* Sets the binary's symbols, and what tells of their folding. */
MUST_CHECK int elf_symbols_load(struct binary *binary);

/* `resolvers` maps the address of each indirect function to its name in the builder. */
MUST_CHECK int plt_add_symbols(Elf *elf, const struct map *resolvers,
                               struct symbol_builder *builder);
