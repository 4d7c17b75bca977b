#include "symbols/sources.h"

#include "symbols/binary_internal.h"
#include "symbols/demangle.h"
#include "symbols/dwarf_file.h"
#include "symbols/kernel_code.h"
#include "symbols/libdw_guard.h"
#include "symbols/scopes.h"
#include "symbols/search.h"

#include <dwarf.h>

struct sources {
    const struct symbol_options *options;
    uint64_t bias;        /* for a kernel that was not where it is linked */
    pthread_mutex_t lock; /* libdw's handles change even in lookups */
    bool lacked_memory;   /* libdw would take what it failed to read then for missing */
    struct dwarf_file own;
    struct dwarf_file shared; /* what dwz has moved out */
    struct scopes *units;
    struct arena strings;
    struct map shown; /* one of libdw's names or paths -> how it is shown */
};

void sources_free(struct sources *sources)
{
    if (!sources)
        return;
    scopes_free(sources->units);
    dwarf_file_release(&sources->own);
    dwarf_file_release(&sources->shared);
    arena_release(&sources->strings);
    map_release(&sources->shown);
    free(sources);
}
DEFINE_AUTO(sources)

int sources_open(struct binary *binary, struct sources **result)
{
    AUTO(sources) struct sources *sources = mem_new(struct sources);
    if (!sources)
        return -ENOMEM;

    *result = NULL;
    if (binary->spec.kind == BINARY_MODULE)
        return 0; /* its DWARF is not relocated */
    *sources = (struct sources){.options = binary->options, .lock = PTHREAD_MUTEX_INITIALIZER};
    TRY(image_open(binary, IMAGE_DEBUG, &sources->own.image));
    if (binary->spec.kind == BINARY_KERNEL &&
        !vmlinux_find_bias(sources->own.image.elf, &binary->spec, &sources->bias))
        return 0;
    TRY(image_open_shared_debug(binary->options, &sources->own.image, &sources->shared.image));
    TRY(dwarf_file_begin(&sources->own));
    if (!sources->own.dwarf)
        return 0;
    TRY(dwarf_file_begin(&sources->shared));
    if (sources->shared.dwarf)
        dwarf_setalt(sources->own.dwarf, sources->shared.dwarf);

    TRY(scopes_of_units(sources->own.dwarf, &sources->units));
    *result = TAKE(sources);
    return 0;
}

static int remember(struct sources *sources, const char *original, struct text *text,
                    const char **shown)
{
    *shown = arena_strdup(&sources->strings, text_string(text));
    TRY(text_status(text));
    return *shown ? map_put_pointer(&sources->shown, (uintptr_t)original, *shown) : -ENOMEM;
}

/* Follows origins and declarations, into other units and dwz's shared file too. */
static const char *string_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static int name_function(struct sources *sources, Dwarf_Die *die, const char **shown)
{
    const char *name = string_attribute(die, DW_AT_linkage_name);
    if (!name)
        name = string_attribute(die, DW_AT_MIPS_linkage_name);
    if (!name)
        name = string_attribute(die, DW_AT_name);

    *shown = name ? map_get_pointer(&sources->shown, (uintptr_t)name) : NULL;
    if (*shown || !name)
        return 0;

    AUTO_TEXT struct text text = {0};
    text_add_demangled(&text, name, sources->options);
    return remember(sources, name, &text, shown);
}

static int name_file(struct sources *sources, Dwarf_Die *unit, const char *path, const char **shown)
{
    *shown = path && path[0] != '/' ? map_get_pointer(&sources->shown, (uintptr_t)path) : path;
    if (*shown || !path)
        return 0;

    /* libdw has already put the unit's folder before the files that are directly in it. */
    AUTO_TEXT struct text text = {0};
    const char *folder = string_attribute(unit, DW_AT_comp_dir);
    if (folder && folder[0] && !(starts_with(path, folder) && path[strlen(folder)] == '/'))
        text_printf(&text, "%s/", folder);
    text_add(&text, path);
    return remember(sources, path, &text, shown);
}

static int locate_address(struct sources *sources, Dwarf_Die *unit, uint64_t address,
                          struct source_frame *frame)
{
    Dwarf_Line *line;
    int number = 0;

    TRY_ALLOCATING(!(line = dwarf_getsrc_die(unit, address)));
    dwarf_lineno(line, &number);
    *frame = (struct source_frame){.line = (uint32_t)number};
    return name_file(sources, unit, dwarf_linesrc(line, NULL, NULL), &frame->file);
}

static int locate_call(struct sources *sources, Dwarf_Die *unit, Dwarf_Die *call,
                       struct source_frame *frame)
{
    Dwarf_Attribute attribute;
    Dwarf_Files *files = NULL;
    Dwarf_Word number;

    *frame = (struct source_frame){0};
    if (dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &number) == 0)
        frame->line = (uint32_t)number;
    if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &number) != 0)
        return 0;
    TRY_ALLOCATING(dwarf_getsrcfiles(unit, &files, NULL) != 0);
    return name_file(sources, unit, dwarf_filesrc(files, number, NULL, NULL), &frame->file);
}

struct query {
    struct sources *sources;
    uint64_t address;
    struct source_frames *frames;
};

static int find_frames(void *context)
{
    const struct query *query = context;
    struct sources *sources = query->sources;
    uint64_t address = query->address;
    struct scope *unit = scopes_find_unit(sources->units, address);
    struct scope *function;
    struct scope *call = NULL;
    struct source_frame frame;

    if (!unit)
        return 0;
    TRY(dwarf_check_headroom());
    TRY(scope_find_function(unit, address, &function));
    if (function)
        TRY(scope_find_innermost_call(function, address, &call));

    TRY(locate_address(sources, &unit->die, address, &frame));
    for (; call; call = scope_caller(function, call)) {
        TRY(name_function(sources, &call->die, &frame.function));
        TRY(vec_push(&query->frames->inner_first, frame));
        TRY(locate_call(sources, &unit->die, &call->die, &frame));
    }
    return vec_push(&query->frames->inner_first, frame);
}

int sources_find(struct sources *sources, uint64_t address, struct source_frames *frames)
{
    struct query query = {sources, address + sources->bias, frames};

    pthread_mutex_lock(&sources->lock);
    int result = sources->lacked_memory ? out_of_memory() : libdw_guard(find_frames, &query);
    sources->lacked_memory = result < 0;
    pthread_mutex_unlock(&sources->lock);
    return result;
}
