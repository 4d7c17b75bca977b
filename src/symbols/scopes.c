/*
 * libdw's own searches do not serve: dwarf_addrdie() needs .debug_aranges, which clang omits, and
 * dwarf_getscopes() walks a whole unit at each call.
 */
#include "symbols/scopes.h"

#include "symbols/dwarf_file.h"
#include "symbols/libdw_guard.h"

#include <dwarf.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

enum {
    MAX_DEPTH = 1000 /* bounds the stack that a damaged file can take */
};

struct indexer {
    void *root; /* the Dwarf or the entry to index */
    struct scopes *scopes;
    struct symbol_builder ranges;
};

void scopes_free(struct scopes *scopes)
{
    if (!scopes)
        return;
    vec_each(scope, &scopes->all)
        scopes_free(scope->inner);
    vec_release(&scopes->all);
    symbol_table_release(&scopes->ranges);
    free(scopes);
}

static void indexer_release(struct indexer *indexer)
{
    scopes_free(indexer->scopes);
    symbol_builder_release(&indexer->ranges);
}

/* Replaces `scopes` with those that `add_all` adds to the indexer that it is given. */
static int index_scopes(int (*add_all)(void *indexer), void *root, bool is_thorough,
                        struct scopes **scopes)
{
    CLEANUP(indexer_release) struct indexer indexer = {root, mem_new(struct scopes)};
    if (!indexer.scopes)
        return -ENOMEM;

    indexer.scopes->is_thorough = is_thorough;
    TRY(libdw_guard(add_all, &indexer));
    TRY(symbol_builder_sort(&indexer.ranges));
    TRY(symbol_builder_finish(&indexer.ranges, &indexer.scopes->ranges));
    scopes_free(*scopes);
    *scopes = TAKE(indexer.scopes);
    return 0;
}

/* Returns 1 if the entry has code, and so was added. */
static int indexer_add(struct indexer *indexer, Dwarf_Die *die, uint32_t caller)
{
    size_t count_before = indexer->ranges.entries.count;
    Dwarf_Addr base;
    Dwarf_Addr start;
    Dwarf_Addr end;

    for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;) {
        struct symbol_entry range = {
            .start = start,
            .size = symbol_entry_size(end - start),
            .name = (uint32_t)indexer->scopes->all.count,
        };
        /* Linkers leave the code that they discard at address 0 or 1. */
        if (start > 1 && end > start)
            TRY(vec_push(&indexer->ranges.entries, range));
    }
    if (indexer->ranges.entries.count == count_before)
        return 0;
    TRY(vec_push(&indexer->scopes->all, (struct scope){.die = *die, .caller = caller}));
    return 1;
}

static int add_units(void *context)
{
    struct indexer *indexer = context;
    Dwarf_CU *unit = NULL;
    Dwarf_Die die;
    uint8_t type;

    for (int status;;) {
        TRY_ALLOCATING(
            (status = dwarf_get_units(indexer->root, unit, &unit, NULL, &type, &die, NULL)) < 0);
        if (status != 0)
            return 0;
        TRY(dwarf_check_headroom());
        if (type == DW_UT_compile || type == DW_UT_skeleton)
            TRY(indexer_add(indexer, &die, 0));
    }
}

int scopes_of_units(Dwarf *dwarf, struct scopes **units)
{
    return index_scopes(add_units, dwarf, false, units);
}

struct scope *scopes_find_unit(const struct scopes *units, uint64_t address)
{
    const struct symbol_entry *first = symbol_table_find(&units->ranges, address);

    /* Every unit that had a copy of a template may claim it. The linker kept the first. */
    for (const struct symbol_entry *range = first; range;
         range = symbol_table_find_next(&units->ranges, range, address)) {
        if (range->name < first->name)
            first = range;
    }
    return first ? &units->all.items[first->name] : NULL;
}

/* Scopes are numbered from the outside in, so the latest is the innermost. */
static struct scope *find_innermost(const struct scopes *scopes, uint64_t address)
{
    const struct symbol_entry *range = symbol_table_find_latest(&scopes->ranges, address);
    return range ? &scopes->all.items[range->name] : NULL;
}

static int add_functions(struct indexer *indexer, Dwarf_Die *parent, unsigned depth)
{
    Dwarf_Die die;

    if (depth > MAX_DEPTH || dwarf_child(parent, &die) != 0)
        return 0;
    do {
        int tag = dwarf_tag(&die);

        if (tag == DW_TAG_subprogram)
            TRY(indexer_add(indexer, &die, 0));
        if (tag == DW_TAG_namespace || tag == DW_TAG_module || indexer->scopes->is_thorough)
            TRY(add_functions(indexer, &die, depth + 1));
    } while (dwarf_siblingof(&die, &die) == 0);
    return 0;
}

/* With split DWARF the entries are in a .dwo file, which libdw opens and checks. */
static Dwarf_Die entries_of(Dwarf_Die *unit)
{
    Dwarf_Attribute attribute;
    const char *name = dwarf_formstring(dwarf_attr(unit, DW_AT_dwo_name, &attribute)
                                            ?: dwarf_attr(unit, DW_AT_GNU_dwo_name, &attribute));
    if (!name)
        return *unit;

    const char *folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
    char path[PATH_MAX];
    struct stat status;
    Dwarf_Die split;

    /* libdw would wait for ever on a FIFO. */
    snprintf(path, sizeof(path), "%s/%s", name[0] != '/' && folder ? folder : "", name);
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode) ||
        dwarf_cu_info(unit->cu, NULL, NULL, NULL, &split, NULL, NULL, NULL) != 0 || !split.addr)
        return *unit;
    libdw_adopt(dwarf_cu_getdwarf(split.cu));
    return split;
}

static int add_functions_of_unit(void *context)
{
    struct indexer *indexer = context;
    Dwarf_Die *unit = indexer->root;
    Dwarf_Die entries;

    TRY_ALLOCATING((entries = entries_of(unit)).addr == unit->addr);
    return add_functions(indexer, &entries, 0);
}

/* Most of a unit is types and bodies, which few functions are inside, so they are searched last. */
int scope_find_function(struct scope *unit, uint64_t address, struct scope **function)
{
    if (!unit->inner)
        TRY(index_scopes(add_functions_of_unit, &unit->die, false, &unit->inner));
    *function = find_innermost(unit->inner, address);
    if (*function || unit->inner->is_thorough)
        return 0;

    TRY(index_scopes(add_functions_of_unit, &unit->die, true, &unit->inner));
    *function = find_innermost(unit->inner, address);
    return 0;
}

static int add_calls(struct indexer *indexer, Dwarf_Die *parent, uint32_t caller, unsigned depth)
{
    Dwarf_Die die;

    if (depth > MAX_DEPTH || dwarf_child(parent, &die) != 0)
        return 0;
    do {
        int tag = dwarf_tag(&die);

        if (tag == DW_TAG_inlined_subroutine) {
            int added = indexer_add(indexer, &die, caller);
            TRY(added);
            if (added)
                TRY(add_calls(indexer, &die, (uint32_t)indexer->scopes->all.count, depth + 1));
        } else if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block ||
                   tag == DW_TAG_catch_block) {
            TRY(add_calls(indexer, &die, caller, depth + 1));
        }
    } while (dwarf_siblingof(&die, &die) == 0);
    return 0;
}

static int add_calls_of_function(void *context)
{
    struct indexer *indexer = context;
    return add_calls(indexer, indexer->root, 0, 0);
}

int scope_find_innermost_call(struct scope *function, uint64_t address, struct scope **call)
{
    if (!function->inner)
        TRY(index_scopes(add_calls_of_function, &function->die, false, &function->inner));
    *call = find_innermost(function->inner, address);
    return 0;
}
