/*
 * Tells identical functions that a linker or a compiler folded into one, any of which may be the
 * one that ran, from the aliases of a single function. The first rule that fits a name decides:
 *
 * - Alias: a symbol version, a variant of a constructor or destructor, or a name that differs by a
 *   compiler's suffix or Rust's hash.
 * - Alias: one that C reserves, such as __libc_malloc, unless the code has DWARF; in glibc, unless
 *   that is in the mapped file itself.
 * - Function: any other C++ or Rust name.
 * - Alias: in a file that lld, mold, gold and rustc had no part in, where no name is local.
 * - In code with DWARF, a function only if DWARF defines one of that name, and never in assembly.
 * - Alias: a weak name and all others, if just one is global; a weak name beside local ones only.
 * - Function: any other, since it may be the one that ran.
 *
 * If gold linked a file, its DWARF is read even for names alone: gold drops folded local symbols.
 */
#include "symbols/binary_internal.h"

#include "base/sorted.h"
#include "symbols/demangle.h"
#include "symbols/go_table.h"

#include <stdio.h>

enum {
    SHOWN_LENGTH = 200, /* past which further names are only counted */
};

bool elf_was_made_by(Elf *elf, const char *tool)
{
    struct cursor comments = section_bytes_named(elf, ".comment");
    return memmem(comments.next, cursor_left(&comments), tool, strlen(tool));
}

enum folder folder_of(Elf *elf)
{
    struct elf_section section;

    if (elf_is_go(elf))
        return FOLDER_NONE;
    if (section_named(elf, ".note.gnu.gold-version", &section))
        return FOLDER_GOLD;
    if (elf_was_made_by(elf, "LLD ") || elf_was_made_by(elf, "mold ") ||
        elf_was_made_by(elf, "rustc "))
        return FOLDER_ANY;
    return FOLDER_COMPILER;
}

/* Such a name spells out a declaration, so no programmer chose it. Allocators do alias `new`. */
static bool is_mangled(const char *name)
{
    return (starts_with(name, "_Z") && name[2] != 'n' && name[2] != 'd') ||
           (starts_with(name, "_R") && name[2] && strchr("CIMNXY", name[2]) &&
            strpbrk(name, "0123456789"));
}

/* A version, or gcc's way past the PLT. */
static bool is_always_alias(const char *name)
{
    return strchr(name, '@') || strstr(name, ".localalias");
}

/* C libraries give most functions several such names. */
static bool is_reserved(const char *name)
{
    bool is_cython_or_fortran = starts_with(name, "__pyx") || strstr(name, "_MOD_");

    return name[0] == '_' && (name[1] == '_' || (name[1] >= 'A' && name[1] <= 'Z')) &&
           !is_cython_or_fortran && !is_mangled(name);
}

/* Less a compiler's suffix, such as .part.0 or .cold. */
static size_t stem_length(const char *name)
{
    return strcspn(name, ".");
}

/* The functions at one address. */
struct group {
    function_names *names;
    struct map *keys; /* a hash that all names of one function share -> the first of them */
    bool has_local;
    bool has_weak_plain;
    bool has_plain;
    size_t global_count;
};

/*
 * Returns 1 unless the name is of a function that has been added. Demangling makes one name of the
 * variants of a constructor, and of the instances of a generic in Rust's older scheme.
 */
static int group_add(struct group *group, const char *name, bool is_local_symbol)
{
    AUTO_TEXT struct text text = {0};

    text_add_demangled(&text, name, &(struct symbol_options){.show_parameters = true});
    const char *key = text_string(&text);
    TRY(text_status(&text));
    key += key[0] == '_';

    const char *clone = strstr(key, " [clone ");
    size_t length = clone              ? (size_t)(clone - key)
                    : is_mangled(name) ? strlen(key)
                                       : stem_length(key);
    uint64_t hash = hash_bytes(key, length);
    const char *known = map_get_pointer(group->keys, hash);
    /* Local symbols of just one name are from different source files. */
    if (known && !(is_local_symbol && strcmp(known, name) == 0))
        return 0;
    TRY(map_put_pointer(group->keys, hash, name));
    TRY(vec_push(group->names, name));
    return 1;
}

/* The first of the entries that start where `entry` does. */
static const struct symbol_entry *first_beside(const struct symbol_table *table,
                                               const struct symbol_entry *entry)
{
    while (entry > table->entries && entry[-1].start == entry->start)
        entry--;
    return entry;
}

static bool is_beside(const struct symbol_table *table, const struct symbol_entry *entry,
                      const struct symbol_entry *later)
{
    return later < table->entries + table->count && later->start == entry->start;
}

/* Which plain names may be those of functions. Each choice includes the one before it. */
enum candidates {
    STRONG_NAMES,
    WEAK_NAMES_TOO,
    RESERVED_NAMES_TOO,
};

/* Starts the group afresh. */
static int gather_symbols(struct group *group, const struct symbol_table *table,
                          const struct symbol_entry *entry, enum candidates candidates)
{
    map_clear(group->keys);
    group->names->count = 0;
    *group = (struct group){group->names, group->keys};

    for (const struct symbol_entry *other = first_beside(table, entry);
         is_beside(table, entry, other); other++) {
        const char *name = symbol_table_name(table, other);
        bool is_weak_plain = other->binding == BINDING_WEAK && !is_mangled(name);

        if (!other->is_function || other->size != entry->size || is_always_alias(name) ||
            (is_weak_plain && candidates < WEAK_NAMES_TOO) ||
            (is_reserved(name) && candidates < RESERVED_NAMES_TOO))
            continue;

        int added = group_add(group, name, other->binding == BINDING_LOCAL);
        TRY(added);
        group->has_weak_plain |= is_weak_plain;
        group->has_local |= added && other->binding == BINDING_LOCAL;
        group->global_count += added && other->binding == BINDING_GLOBAL;
        group->has_plain |= added && !is_mangled(name);
    }
    return 0;
}

/* Keeps the mangled names, and the plain ones that `sources`, which may be NULL, defines. */
static int drop_aliases(function_names *names, struct sources *sources)
{
    size_t kept = 0;

    vec_each(name, names) {
        int is_function = is_mangled(*name);

        if (!is_function && sources)
            is_function = sources_define_function(sources, *name, stem_length(*name));
        TRY(is_function);
        if (is_function)
            names->items[kept++] = *name;
    }
    names->count = kept;
    return 0;
}

/* gcc gives a local C++ function only its plain name in DWARF. */
static bool is_inside_mangled(const function_names *names, const char *plain)
{
    char part[256];
    int length = (int)strcspn(plain, "<");

    snprintf(part, sizeof(part), "%d%.*s", length, length, plain);
    vec_each(name, names) {
        if (is_mangled(*name) && strstr(*name, part))
            return true;
    }
    return false;
}

static int add_functions_without_symbols(struct group *group, const function_names *described)
{
    bool has_several = false; /* and not just a copy of a template from each unit */

    vec_each(name, described)
        has_several |= strcmp(*name, described->items[0]) != 0;
    vec_each(name, described) {
        if (has_several && !is_inside_mangled(group->names, *name))
            TRY(group_add(group, *name, false));
    }
    return 0;
}

static bool may_fold_plain_names(const struct binary *binary, const struct group *group)
{
    return binary->folder != FOLDER_COMPILER || group->has_local;
}

static bool has_strong_name(const struct symbol_table *table, const struct symbol_entry *entry)
{
    for (const struct symbol_entry *other = first_beside(table, entry);
         is_beside(table, entry, other); other++) {
        if (other->binding != BINDING_WEAK)
            return true;
    }
    return false;
}

/* Without proof, a name that does not look like an alias may be that of what ran. */
static int weigh_by_looks(const struct binary *binary, const struct symbol_entry *entry,
                          struct group *group)
{
    TRY(gather_symbols(group, &binary->symbols, entry, WEAK_NAMES_TOO));

    /* A weak name beside one export is how libraries write aliases. */
    if (!may_fold_plain_names(binary, group) || (group->has_weak_plain && group->global_count == 1))
        return drop_aliases(group->names, NULL);
    /* An alias has a target, and beside names that were folded any other may have been too. */
    if (group->global_count > 1 || !has_strong_name(&binary->symbols, entry))
        return 0;
    return gather_symbols(group, &binary->symbols, entry, STRONG_NAMES);
}

/* Only DWARF can prove that a plain name is that of a function. */
static int weigh_plain_names(struct binary *binary, const struct symbol_entry *entry,
                             struct group *group)
{
    AUTO_VEC function_names described = {0};
    struct sources *sources;

    TRY(binary_sources(binary, &sources));
    int is_assembly =
        sources ? sources_list_functions(sources, entry->start, entry->size, &described) : 0;
    TRY(is_assembly);
    if (!described.count)
        return is_assembly ? drop_aliases(group->names, NULL)
                           : weigh_by_looks(binary, entry, group);

    if (group->names->count > 1)
        TRY(drop_aliases(group->names, sources));
    return binary->folder == FOLDER_GOLD ? add_functions_without_symbols(group, &described) : 0;
}

static bool has_reserved_name(const struct symbol_table *table, const struct symbol_entry *entry)
{
    for (const struct symbol_entry *other = first_beside(table, entry);
         is_beside(table, entry, other); other++) {
        if (is_reserved(symbol_table_name(table, other)))
            return true;
    }
    return false;
}

/* Returns 1 unless the jump is its function's own code, a call: DWARF has that at its address. */
static int is_left_by_folding(struct binary *binary, const struct symbol_entry *forwarder)
{
    AUTO_VEC function_names described = {0};
    const char *name = symbol_table_name(&binary->symbols, forwarder);
    struct sources *sources = NULL;

    if (binary->weighs_reserved_names || !has_reserved_name(&binary->symbols, forwarder))
        TRY(binary_sources(binary, &sources));
    if (!sources)
        return 0;

    int is_assembly =
        sources_list_functions(sources, forwarder->start, forwarder->size, &described);
    TRY(is_assembly);
    if (is_assembly || described.count)
        return 0;
    return sources_define_function(sources, name, stem_length(name));
}

static int add_forwarders(struct binary *binary, const struct symbol_entry *entry,
                          struct group *group)
{
    for (const struct symbol_entry *jump = symbol_table_find(&binary->jumps, entry->start); jump;
         jump = symbol_table_find_next(&binary->jumps, jump, entry->start)) {
        const struct symbol_entry *forwarder = &binary->symbols.entries[jump->name];
        int is_folded = is_left_by_folding(binary, forwarder);

        TRY(is_folded);
        if (is_folded && !group->names->count) {
            map_clear(group->keys);
            TRY(group_add(group, symbol_table_name(&binary->symbols, entry), false));
        }
        if (is_folded)
            TRY(group_add(group, symbol_table_name(&binary->symbols, forwarder), false));
    }
    return 0;
}

bool folding_is_possible(const struct binary *binary, const struct symbol_entry *entry)
{
    const struct symbol_table *table = &binary->symbols;

    return binary->folder != FOLDER_NONE && entry->is_function &&
           (binary->folder == FOLDER_GOLD || first_beside(table, entry) != entry ||
            is_beside(table, entry, entry + 1) || symbol_table_find(&binary->jumps, entry->start));
}

int folding_find(struct binary *binary, const struct symbol_entry *entry, function_names *names)
{
    CLEANUP(map_release) struct map keys = {0};
    struct group group = {names, &keys};

    TRY(gather_symbols(&group, &binary->symbols, entry,
                       binary->weighs_reserved_names ? RESERVED_NAMES_TOO : WEAK_NAMES_TOO));
    if (!may_fold_plain_names(binary, &group))
        TRY(drop_aliases(names, NULL));
    else if (binary->folder == FOLDER_GOLD || (names->count > 1 && group.has_plain))
        TRY(weigh_plain_names(binary, entry, &group));
    TRY(add_forwarders(binary, entry, &group));
    if (names->count < 2)
        names->count = 0;
    return 0;
}

/* Demangles and sorts the names, and ends them with NULL. Overloads may come to look alike. */
static int list_shown(struct binary *binary, function_names *names)
{
    vec_each(name, names) {
        AUTO_TEXT struct text text = {0};

        text_add_demangled(&text, *name, binary->options);
        *name = arena_strdup(&binary->results, text_string(&text));
        TRY(*name ? text_status(&text) : -ENOMEM);
    }
    vec_sort(names, compare_strings);
    return vec_push(names, NULL);
}

static void text_add_folded(struct text *text, const char *const *names)
{
    size_t shown = 0;
    size_t more = 0;

    for (size_t i = 0; names[i]; i++) {
        if (i && strcmp(names[i], names[i - 1]) == 0)
            continue;
        if (shown >= 2 && text->size >= SHOWN_LENGTH) {
            more++;
            continue;
        }
        text_add(text, shown++ ? " | " : "");
        text_add(text, names[i]);
    }
    if (more)
        text_printf(text, " [folded with %zu more]", more);
    else
        text_add(text, " [folded]");
}

int folding_name(struct binary *binary, function_names *names, struct symbol *symbol)
{
    AUTO_TEXT struct text text = {0};

    TRY(list_shown(binary, names));
    text_add_folded(&text, names->items);
    symbol->name = arena_strdup(&binary->results, text_string(&text));
    TRY(symbol->name ? text_status(&text) : -ENOMEM);
    symbol->folded_names =
        arena_copy(&binary->results, names->items, names->count * sizeof(const char *));
    return symbol->folded_names ? 0 : -ENOMEM;
}
