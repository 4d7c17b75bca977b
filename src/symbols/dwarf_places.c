/* Where the copies of a function or of a line start. */
#include "symbols/dwarf_places.h"

#include "symbols/die_types.h"
#include "symbols/function_offset.h"
#include "symbols/sources_internal.h"

#include <dwarf.h>
#include <inttypes.h>

DEFINE_AUTO(line_table)

bool dwarf_unit_is_c(struct dwarf_unit *unit)
{
    struct die root;

    dwarf_unit_root(unit, &root);
    uint64_t language = die_number(&root, AT_LANGUAGE);
    return language == DW_LANG_C89 || language == DW_LANG_C99 || language == DW_LANG_C11;
}

static uint64_t start_of(const struct die *die)
{
    struct die_ranges ranges = die_ranges_begin(die);
    uint64_t start = die_ranges_next(&ranges) ? ranges.start : die_address(die, AT_LOW_PC);

    if (!die_has(die, AT_ENTRY_PC))
        return start;
    return die_address(die, AT_ENTRY_PC) + (die_is_address(die, AT_ENTRY_PC) ? 0 : start);
}

static bool is_path_of(const char *path, const char *ending)
{
    ending += starts_with(ending, "./") ? strlen("./") : 0;
    if (!path || !ends_with(path, ending))
        return false;
    size_t rest = strlen(path) - strlen(ending);
    return !rest || path[rest - 1] == '/';
}

/* A split unit numbers its files as its skeleton does. */
static int read_files(struct sources *sources, struct dwarf_unit *unit, struct line_table **table)
{
    bool is_shared = unit->file == &sources->shared_units;
    struct die root;

    vec_each(scope, &sources->units->all) {
        if (scope->unit == unit)
            unit = &sources->own_units.all.items[scope - sources->units->all.items];
    }
    dwarf_unit_root(unit, &root);
    return line_table_read(is_shared ? &sources->shared : &sources->own, &root, table, NULL);
}

static int find_declared_file(struct executable *program, const struct die *die, const char **file)
{
    AUTO(line_table) struct line_table *table = NULL;
    struct die holder;
    const char *path;

    *file = NULL;
    TRY(die_inherit(die, AT_DECL_FILE, &holder));
    if (!die_has(&holder, AT_DECL_FILE))
        return 0;
    TRY(read_files(program->sources, holder.unit, &table));
    TRY(line_table_path(table, die_number(&holder, AT_DECL_FILE), &path));
    if (path)
        *file = TRY_MEMORY(arena_strdup(&program->strings, path));
    return 0;
}

static int find_declared_line(const struct die *die, uint32_t *line)
{
    struct die holder;

    TRY(die_inherit(die, AT_DECL_LINE, &holder));
    *line = (uint32_t)die_number(&holder, AT_DECL_LINE);
    return 0;
}

int dwarf_place_declaration(struct executable *program, const struct dwarf_place *place,
                            struct source_frame *declaration)
{
    struct die die;

    *declaration = (struct source_frame){0};
    if (!place->scope)
        return 0;
    TRY(scope_read(&(struct scope){place->unit, place->scope}, &die));
    TRY(die_function_name(&die, &declaration->function));
    TRY(find_declared_line(&die, &declaration->line));
    return find_declared_file(program, &die, &declaration->file);
}

/* Yields NULL if no function is there. */
static int enter_function(struct sources *sources, struct scope *unit, struct dwarf_place *place,
                          struct scope **function)
{
    struct die die;

    TRY(sources_find_entries(sources, unit));
    TRY(scope_find_function(&sources->own, unit, place->address, place->address, function));
    if (!*function)
        return 0;
    TRY(scope_read(*function, &die));
    place->unit = die.unit;
    place->function = place->scope = die.offset;
    place->starts_scope = start_of(&die) == place->address;
    return 0;
}

int dwarf_place_at(struct executable *program, uint64_t address, struct dwarf_place *place)
{
    struct scope *unit = scopes_find_unit(program->sources->units, address);
    struct scope *function;

    *place = (struct dwarf_place){address};
    return unit ? enter_function(program->sources, unit, place, &function) : 0;
}

struct copy_search {
    struct executable *program;
    const struct source_frame *wanted;
    struct map verdicts; /* a name in DWARF -> 1 if it is another's, 2 if it is the wanted one */
    struct map found;    /* has the address of each place */
    uint64_t end;        /* of the code that is still there */
};

static void copy_search_release(struct copy_search *search)
{
    map_release(&search->verdicts);
    map_release(&search->found);
}

static int has_wanted_name(struct copy_search *search, const struct die *die)
{
    const char *name;

    TRY(die_function_name(die, &name));
    if (!name || search->wanted->line)
        return name && !strcmp(name, search->wanted->function);
    if (!map_get(&search->verdicts, (uintptr_t)name)) {
        int is_called = symbol_is_called(name, search->wanted->function);
        TRY(is_called < 0 ? is_called : map_put(&search->verdicts, (uintptr_t)name, 1 + is_called));
    }
    return (int)map_get(&search->verdicts, (uintptr_t)name) - 1;
}

static int is_wanted(struct copy_search *search, const struct die *die)
{
    const struct source_frame *wanted = search->wanted;
    const char *file;
    uint32_t line;

    int has_name = has_wanted_name(search, die);
    if (has_name <= 0)
        return has_name;
    TRY(find_declared_line(die, &line));
    if (wanted->line && wanted->line != line)
        return 0;
    if (wanted->file && !wanted->line) {
        TRY(find_declared_file(search->program, die, &file));
        if (!is_path_of(file, wanted->file))
            return 0;
    }

    /* gcc splits a function in two, and may inline the second half at the declaration. */
    struct die holder;
    TRY(die_inherit(die, AT_DECL_COLUMN, &holder));
    return !die_has(die, AT_CALL_LINE) || die_number(die, AT_CALL_LINE) != line ||
           die_number(die, AT_CALL_COLUMN) != die_number(&holder, AT_DECL_COLUMN);
}

static int search_unit(struct copy_search *search, struct scope *unit, dwarf_places *places)
{
    struct sources *sources = search->program->sources;
    struct die_walk walk;
    struct die die;

    TRY(sources_find_entries(sources, unit));
    TRY(die_walk_begin(unit->unit, unit->offset, &walk));
    bool is_c = dwarf_unit_is_c(unit->unit);
    while (die_walk_next(&walk, &die)) {
        /* Most entries are in types, which in C hold no code. */
        if (is_c && die.depth == 1 && die.tag != DW_TAG_subprogram)
            die_walk_skip_children(&walk, &die);
        if (die.tag != DW_TAG_subprogram && die.tag != DW_TAG_inlined_subroutine)
            continue;
        uint64_t start = start_of(&die);
        bool is_new = dwarf_range_is_live(&sources->own, start, start + 1) && start < search->end &&
                      !map_get(&search->found, start);
        int is_match = is_new ? is_wanted(search, &die) : 0;
        TRY(is_match);
        if (!is_match)
            continue;

        struct dwarf_place place = {start, unit->unit};
        struct scope *function;
        TRY(enter_function(sources, unit, &place, &function));
        place.scope = die.offset;
        place.starts_scope = true;
        /* Every unit that had a copy of a template may claim it. */
        TRY(map_put(&search->found, start, true));
        if (function)
            TRY(vec_push(places, place));
    }
    return 0;
}

int dwarf_find_function(struct executable *program, const struct source_frame *wanted,
                        dwarf_places *places)
{
    CLEANUP(copy_search_release) struct copy_search search = {program, wanted, .end = UINT64_MAX};

    if (program->is_kernel) /* what only ran at boot comes after that */
        executable_find_symbol(program, "_etext", &search.end);
    vec_each(unit, &program->sources->units->all)
        TRY(search_unit(&search, unit, places));
    return 0;
}

/* A statement may be at the very end of its call's code, or at an entry that has none yet. */
static bool touches(const struct die *die, uint64_t address)
{
    for (struct die_ranges ranges = die_ranges_begin(die); die_ranges_next(&ranges);) {
        if (ranges.start <= address && address <= ranges.end)
            return true;
    }
    return start_of(die) == address;
}

/* A line belongs to the function that is declared last before it, of those that are running. */
static int choose_scope(struct executable *program, const struct scope *function,
                        struct dwarf_place *place)
{
    uint32_t best = 0, line;
    struct die die;

    place->scope = 0;
    for (size_t i = 0; i <= function->inner->all.count; i++) {
        const char *file;

        TRY(scope_read(i ? &function->inner->all.items[i - 1] : function, &die));
        if (!touches(&die, place->address))
            continue;
        TRY(find_declared_line(&die, &line));
        if (line < best || line > place->line)
            continue;
        TRY(find_declared_file(program, &die, &file));
        if (file && !strcmp(basename(file), basename(place->file))) {
            best = line;
            place->scope = die.offset;
            place->starts_scope = start_of(&die) == place->address;
        }
    }
    return 0;
}

/* Only gcc's optimizer marks just the starts of statements. Others also mark where one goes on. */
static bool marks_only_starts(const struct scope *unit)
{
    struct die root;

    dwarf_unit_root(unit->unit, &root);
    const char *producer = die_string(&root, AT_PRODUCER) ?: "";
    return starts_with(producer, "GNU") && strstr(producer, " -O") && !strstr(producer, " -O0");
}

/* `columns` has that of each line's first statement in each scope, which only its copies share. */
static int add_statement(struct executable *program, struct scope *unit,
                         const struct dwarf_statement *statement, const char *file,
                         struct map *columns, dwarf_places *places)
{
    struct sources *sources = program->sources;
    struct dwarf_place place = {statement->address, .line = statement->line.number};
    struct scope *function, *call;

    if (scopes_find_unit(sources->units, place.address) != unit)
        return 0;
    TRY(enter_function(sources, unit, &place, &function));
    if (!function)
        return 0;
    place.file = TRY_MEMORY(arena_strdup(&program->strings, file));
    TRY(scope_find_innermost_call(&sources->own, function, place.address,
                                  &call)); /* to list them */
    TRY(choose_scope(program, function, &place));

    uint64_t key = (place.scope ?: place.function) << 32 | place.line;
    uint64_t column = map_get(columns, key);
    if (column && (column != statement->column + 1 || !marks_only_starts(unit)))
        return 0;
    TRY(map_put(columns, key, statement->column + 1));
    return vec_push(places, place);
}

int dwarf_find_lines(struct executable *program, const char *file, uint64_t first, uint64_t last,
                     dwarf_places *places)
{
    struct sources *sources = program->sources;

    for (size_t i = 0; i < sources->units->all.count; i++) {
        AUTO(line_table) struct line_table *table = NULL;
        AUTO_VEC dwarf_statements statements = {0};
        CLEANUP(map_release) struct map columns = {0};
        struct die root;

        dwarf_unit_root(&sources->own_units.all.items[i], &root);
        TRY(line_table_read(&sources->own, &root, &table, &statements));
        vec_each(statement, &statements) {
            const char *path;

            if (statement->line.number < first || statement->line.number > last)
                continue;
            TRY(line_table_path(table, statement->line.file, &path));
            if (is_path_of(path, file))
                TRY(add_statement(program, &sources->units->all.items[i], statement, path, &columns,
                                  places));
        }
    }
    return 0;
}

/* The innermost block or call in which a variable is declared, or else the place's scope. */
static int find_block(const struct dwarf_place *place, const struct dwarf_variable *variable,
                      struct die *block)
{
    struct die_walk walk;
    struct die child;

    TRY(scope_read(&(struct scope){place->unit, place->scope}, block));
    if (variable->unit != place->unit)
        return 0;
    for (;;) {
        struct die holder = {0};

        TRY(die_walk_begin(block->unit, block->offset, &walk));
        while (die_walk_next_child(&walk, &child) && child.offset <= variable->offset)
            holder = child;
        if (holder.tag != DW_TAG_lexical_block)
            return 0;
        *block = holder;
    }
}

/* What lies before the function's start, as its cold part may, has no offset in it. */
static void add_ranges(struct die_ranges ranges, uint64_t start, struct text *text)
{
    for (const char *separator = ""; die_ranges_next(&ranges);) {
        if (ranges.start < start)
            continue;
        text_printf(text, "%s%" PRIu64 "-%" PRIu64, separator, ranges.start - start,
                    ranges.end - start);
        separator = ",";
    }
}

int dwarf_describe_ranges(struct executable *program, const struct dwarf_place *place,
                          dwarf_variables *variables)
{
    vec_each(variable, variables) {
        AUTO_TEXT struct text text = {0};
        struct die function, named, die;

        TRY(scope_read(&(struct scope){place->unit, place->function}, &function));
        TRY(die_inherit(&function, AT_NAME, &named));
        TRY(variable->has_location_list
                ? scope_read(&(struct scope){variable->unit, variable->offset}, &die)
                : find_block(place, variable, &die));
        text_printf(&text, "@<%s+[", die_string(&named, AT_NAME) ?: "");
        add_ranges(variable->has_location_list ? die_locations_begin(&die, AT_LOCATION)
                                               : die_ranges_begin(&die),
                   start_of(&function), &text);
        text_add(&text, "]>");
        variable->ranges = TRY_MEMORY(arena_strdup(&program->strings, text_string(&text)));
        TRY(text_status(&text));
    }
    return 0;
}
