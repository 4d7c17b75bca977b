/* Indexes of DWARF entries by address: units, a unit's functions, a function's inlined calls. */
#include "symbols/sources_internal.h"

#include <dwarf.h>

struct indexer {
    const struct dwarf_file *file;
    struct scopes scopes;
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
    vec_release(&indexer->scopes.all);
    symbol_table_release(&indexer->scopes.ranges);
    symbol_builder_release(&indexer->ranges);
}

static int indexer_add(struct indexer *indexer, const struct die *die, uint32_t caller)
{
    for (struct die_ranges ranges = die_ranges_begin(die); die_ranges_next(&ranges);) {
        if (dwarf_range_is_live(indexer->file, ranges.start, ranges.end))
            TRY(symbol_builder_add_range(&indexer->ranges, ranges.start, ranges.end - ranges.start,
                                         indexer->scopes.all.count));
    }
    return vec_push(&indexer->scopes.all, (struct scope){die->unit, die->offset, caller});
}

/* Replaces `scopes` with those that were added. */
static int indexer_finish(struct indexer *indexer, struct scopes **scopes)
{
    TRY(symbol_builder_finish(&indexer->ranges, &indexer->scopes.ranges));

    struct scopes *finished = TRY_MEMORY(mem_copy(&indexer->scopes, sizeof(indexer->scopes)));
    indexer->scopes = (struct scopes){0};
    scopes_free(*scopes);
    *scopes = finished;
    return 0;
}

/* .debug_aranges would be quicker, but clang omits it. */
int scopes_of_units(const struct dwarf_file *file, const struct dwarf_units *units,
                    struct scopes **scopes)
{
    CLEANUP(indexer_release) struct indexer indexer = {file};
    struct die root;

    vec_each(unit, &units->all) {
        dwarf_unit_root(unit, &root);
        TRY(indexer_add(&indexer, &root, 0));
    }
    return indexer_finish(&indexer, scopes);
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

int scope_read(const struct scope *scope, struct die *die)
{
    struct die_walk walk;

    *die = (struct die){scope->unit};
    TRY(die_walk_begin(scope->unit, scope->offset, &walk));
    die_walk_next(&walk, die);
    return 0;
}

/* Scopes are numbered from the outside in, so the latest is the innermost. */
static struct scope *find_innermost(const struct scopes *scopes, uint64_t address)
{
    const struct symbol_entry *range = symbol_table_find_latest(&scopes->ranges, address);
    return range ? &scopes->all.items[range->name] : NULL;
}

static struct scope *find_starting_at(const struct scopes *scopes, uint64_t address, uint64_t start)
{
    for (const struct symbol_entry *range = symbol_table_find(&scopes->ranges, address); range;
         range = symbol_table_find_next(&scopes->ranges, range, address)) {
        if (range->start == start)
            return &scopes->all.items[range->name];
    }
    return NULL;
}

bool die_walk_next_function(struct die_walk *walk, bool is_thorough, struct die *die)
{
    while (die_walk_next(walk, die)) {
        if (!is_thorough && die->depth && die->tag != DW_TAG_namespace && die->tag != DW_TAG_module)
            die_walk_skip_children(walk, die);
        if (die->tag == DW_TAG_subprogram && !die_has(die, AT_DECLARATION))
            return true;
    }
    return false;
}

static bool has_code(const struct die *die)
{
    return die_has(die, AT_LOW_PC) || die_has(die, AT_RANGES);
}

static int index_functions(const struct dwarf_file *file, struct scope *unit, bool is_thorough)
{
    CLEANUP(indexer_release) struct indexer indexer = {file, {.is_thorough = is_thorough}};
    struct die_walk walk;
    struct die die;

    TRY(die_walk_begin(unit->unit, unit->offset, &walk));
    while (die_walk_next_function(&walk, is_thorough, &die)) {
        if (has_code(&die))
            TRY(indexer_add(&indexer, &die, 0));
    }
    return indexer_finish(&indexer, &unit->inner);
}

/*
 * gold gives a discarded function its offset in its section for an address, which may be that of
 * other code. The one that is there starts where its symbol does.
 */
int scope_find_function(const struct dwarf_file *file, struct scope *unit, uint64_t address,
                        uint64_t start, struct scope **function)
{
    if (!unit->inner)
        TRY(index_functions(file, unit, false));
    *function = find_starting_at(unit->inner, address, start);

    /* Most of a unit is types and bodies, which few functions are inside. */
    if (!*function && !unit->inner->is_thorough) {
        TRY(index_functions(file, unit, true));
        *function = find_starting_at(unit->inner, address, start);
    }
    if (!*function)
        *function = find_innermost(unit->inner, address);
    return 0;
}

static int index_calls(const struct dwarf_file *file, struct scope *function)
{
    CLEANUP(indexer_release) struct indexer indexer = {file};
    AUTO_VEC VEC(uint32_t) callers = {0}; /* for the children of the last entry at each depth */
    struct die_walk walk;
    struct die die;

    TRY(die_walk_begin(function->unit, function->offset, &walk));
    while (die_walk_next(&walk, &die)) {
        callers.count = MIN(callers.count, die.depth);
        uint32_t caller = callers.count ? *vec_last(&callers) : 0;

        if (die.tag == DW_TAG_inlined_subroutine && has_code(&die)) {
            TRY(indexer_add(&indexer, &die, caller));
            caller = (uint32_t)indexer.scopes.all.count;
        } else if (die.depth && die.tag != DW_TAG_lexical_block && die.tag != DW_TAG_try_block &&
                   die.tag != DW_TAG_catch_block) {
            die_walk_skip_children(&walk, &die);
        }
        TRY(vec_push(&callers, caller));
    }
    return indexer_finish(&indexer, &function->inner);
}

int scope_find_innermost_call(const struct dwarf_file *file, struct scope *function,
                              uint64_t address, struct scope **call)
{
    if (!function->inner)
        TRY(index_calls(file, function));
    *call = find_innermost(function->inner, address);
    return 0;
}
