/* What a binary holds, for the loaders of its tables. */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "base/scope_lock.h"
#include "symbols/kernel_code.h"
#include "symbols/sources.h"
#include "symbols/symbol_table.h"

#include <stdatomic.h>

/* Guards one table, so that different tables load in parallel. */
struct once {
    atomic_bool done;
    pthread_mutex_t lock;
};

#define ONCE_INIT ((struct once){.lock = PTHREAD_MUTEX_INITIALIZER})

/* What may have folded a file's functions. */
enum folder {
    FOLDER_NONE,     /* they are taken as they are: the kernel's, a JIT's, Go's */
    FOLDER_COMPILER, /* gcc, which leaves C functions alone unless they are local */
    FOLDER_ANY,      /* lld, mold or rustc */
    FOLDER_GOLD,     /* which also drops the symbols of local functions that it folds */
};

struct kept_rule {
    uint64_t offset;
    uint64_t rule;
};

struct binary {
    struct binary_spec spec;
    const struct symbol_options *options;
    atomic_bool mismatch_noted;
    _Atomic uint64_t
        proven_file; /* a hash of the version that was last found to be the right one */
    atomic_bool is_preloading;

    struct once segments_once;
    segment_list segments;
    bool is_32_bit; /* set with the segments */

    struct once symbols_once;
    struct symbol_table symbols;
    uint64_t symbols_bias; /* added to a link address, gives the address in `symbols` */
    enum folder folder;    /* this and the next two are set with the symbols */
    bool weighs_reserved_names;
    struct symbol_table jumps; /* see find_forwarders(); empty without DWARF */

    struct once sources_once;
    struct sources *sources; /* NULL without lines */

    struct once data_once;
    struct data_index *data_index; /* NULL without DWARF */

    struct once cfi_once;
    struct cfi_table *cfi; /* NULL if there is no file to read */

    struct once code_once;
    struct image code;
    struct kernel_code kernel_code;

    struct once rules_once;         /* its lock also guards `new_rules` */
    struct symbol_table kept_rules; /* has them for its names, sorted */
    VEC(struct kept_rule) new_rules;

    struct once dump_once;
    struct jit_dump *dump; /* NULL if it cannot be read */

    pthread_mutex_t results_lock; /* guards the next three */
    struct arena results;
    struct map named_symbols; /* struct symbol_entry * -> struct symbol * */
    struct map shown_symbols; /* one of those -> itself, or the symbol for all folded with it */
};

/* Calls `load` unless a call has succeeded. One that fails leaves nothing behind. */
MUST_CHECK static inline int binary_load_once(struct binary *binary, struct once *once,
                                              int (*load)(struct binary *binary))
{
    if (LIKELY(atomic_load_explicit(&once->done, memory_order_acquire)))
        return 0;

    LOCK_SCOPE(&once->lock);
    int result = atomic_load_explicit(&once->done, memory_order_relaxed) ? 0 : load(binary);
    atomic_store_explicit(&once->done, result == 0, memory_order_release);
    return result;
}

void data_index_free(struct data_index *index);

/* Of a program, a library or a vdso. */
MUST_CHECK int binary_open_code(struct binary *binary);

/* Opens the code too. Afterwards only the loaders of `cfi` may ask libelf about that. */
MUST_CHECK int rule_cache_open(struct binary *binary);

/* Stores what was added, if that is worth it. */
void rule_cache_close(struct binary *binary);

/* Tells the user of the first trouble with its file, after the path. */
PRINTF_LIKE(2) void binary_note_once(struct binary *binary, const char *format, ...);

/* Trouble with a file costs only its names: the one failure to pass up is want of memory. */
static inline int only_memory_failure(int result)
{
    return result == -ENOMEM ? result : 0;
}

/* Sets the binary's symbols, and what tells of their folding. */
MUST_CHECK int elf_symbols_load(struct binary *binary);

/* `resolvers` maps the address of each indirect function to its entry's index plus 1. */
MUST_CHECK int plt_add_symbols(Elf *elf, const struct map *resolvers,
                               struct symbol_builder *builder);

enum folder folder_of(Elf *elf);

/* Whether .comment mentions the tool. */
bool elf_was_made_by(Elf *elf, const char *tool);

/* A quick test, of whether folding_find() has anything to look into. */
bool folding_is_possible(const struct binary *binary, const struct symbol_entry *entry);

/*
 * Adds the name of each function that has the code of `entry`, or none if it is only one. The names
 * live as long as the binary's tables.
 */
MUST_CHECK int folding_find(struct binary *binary, const struct symbol_entry *entry,
                            function_names *names);

/* Names `symbol` for all of those, which it uses up. The caller holds the binary's results_lock. */
MUST_CHECK int folding_name(struct binary *binary, function_names *names, struct symbol *symbol);
