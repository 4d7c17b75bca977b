/* Probes, functions, variables and lines, as perf probe lists them. */
#include "kernel/named_probes.h"

#include "base/map.h"
#include "symbols/demangle.h"
#include "symbols/function_offset.h"

#include <inttypes.h>

enum {
    LARGEST_SOURCE = 64 << 20
};

static void add_name(struct text *out, const char *before, const char *name)
{
    text_add(out, before);
    text_add_name(out, name);
}

/* As FUNCTION+DISTANCE, if the file has one there. */
static int add_offset(struct executable *program, uint64_t offset, bool shows_zero,
                      struct text *out)
{
    AUTO_FUNCTION_CODE struct function_code function = {0};

    if (program->binary && function_code_at(program, offset, &function) == -ENOMEM)
        return -ENOMEM;
    text_add_name(out, function.name ?: "");
    if (!function.name)
        text_printf(out, "0x%" PRIx64, offset);
    else if (shows_zero || offset != function.extent.start)
        text_printf(out, "+%" PRIu64, offset - function.extent.start);
    return 0;
}

/* "  GROUP:EVENT (on PLACE in FILE with FIELDS)" */
int probe_print_definitions(const struct names *definitions, struct text *out)
{
    vec_each(definition, &definitions->list) {
        AUTO_FREE char *words = TRY_MEMORY(mem_strdup(strchr(*definition, ' ') + 1));
        AUTO_EXECUTABLE struct executable program = {0};
        char *rest = words, *place = strsep(&rest, " ");
        char *offset = *place == '/' ? strrchr(place, ':') : NULL;

        text_printf(out, "  %-20s (on ", named_probe_name(*definition).text);
        if (offset) {
            *offset++ = '\0';
            TRY(executable_open(place, &program) == -ENOMEM ? -ENOMEM : 0);
            TRY(add_offset(&program, strtoull(offset, NULL, 16), false, out));
        }
        add_name(out, "", offset ? "" : place);
        text_add(out, **definition == 'r' ? "%return" : "");
        if (offset)
            add_name(out, " in ", place);
        text_add(out, rest ? " with" : "");
        for (char *field; (field = strsep(&rest, " "));)
            add_name(out, " ", strsep(&field, "="));
        text_add(out, ")\n");
    }
    return 0;
}

/* The kernel reads the key "probes". perf prints "probe", which it ignores. */
void probe_print_bootconfig(const struct names *definitions, struct text *out)
{
    vec_each(definition, &definitions->list) {
        const char *place = strchr(*definition, ' ') + 1, *fields = strchrnul(place, ' ');
        struct formatted_path name = named_probe_name(*definition);

        text_printf(out, "ftrace.event.kprobes.%s.probes = '%.*s%s%s'\n",
                    strchr(name.text, ':') + 1, (int)(fields - place), place,
                    **definition == 'r' ? "%return" : "", fields);
    }
}

static void add_sorted(struct names *lines, const char *indent, struct text *out)
{
    names_sort(lines);
    vec_each(line, &lines->list)
        text_printf(out, "%s%s\n", indent, *line);
}

static int add_function(const struct probe_listing *listing, const char *name, struct names *lines)
{
    AUTO_TEXT struct text line = {0};

    if (!probe_filter_matches(listing->filter, name, name))
        return 0;
    text_add_name(&line, name);
    return names_add(lines, mem_strdup(text_string(&line))) ?: text_status(&line);
}

int probe_print_functions(struct executable *program, const struct probe_listing *listing,
                          struct text *out)
{
    const struct symbol_options options = {.keep_mangled = !listing->demangles};
    AUTO_VEC executable_functions functions = {0};
    AUTO_NAMES struct names symbols = {0};
    AUTO_NAMES struct names lines = {0};
    AUTO_TEXT struct text name = {0};

    TRY(program->is_kernel && program->is_running
            ? kprobe_list_functions(program->module, "*", &symbols)
            : executable_list_functions(program, "*", &functions));
    vec_each(function, &functions)
        TRY(add_function(listing, listing->demangles ? function->name : function->stem, &lines));
    vec_each(symbol, &symbols.list) {
        name.size = 0;
        text_add_demangled(&name, *symbol, &options);
        TRY(add_function(listing, text_string(&name), &lines));
    }
    add_sorted(&lines, "", out);
    return text_status(&name);
}

/* "TYPE NAME", or with ranges "[VAL] TYPE NAME @<FUNCTION+[START-END,...]>". */
static int add_variable(const struct probe_listing *listing, const struct dwarf_variable *variable,
                        struct names *lines)
{
    bool is_elsewhere =
        listing->with_ranges && variable->has_location_list && !variable->is_parameter;
    AUTO_TEXT struct text line = {0};

    if ((!variable->is_readable && !is_elsewhere) ||
        !probe_filter_matches(listing->filter, variable->name, variable->name))
        return 0;
    if (listing->with_ranges)
        text_add(&line, !variable->ranges       ? "[EXT]\t"
                        : variable->is_readable ? "[VAL]\t"
                                                : "[INV]\t");
    text_add_name(&line, variable->type);
    add_name(&line, "\t", variable->name);
    if (listing->with_ranges && variable->ranges)
        add_name(&line, "\t", variable->ranges);
    return names_add(lines, mem_strdup(text_string(&line))) ?: text_status(&line);
}

int probe_print_variables(struct probe *probe, const struct probe_listing *listing,
                          struct text *out)
{
    struct executable *program = probe->program;

    if (probe->request.arguments || probe->request.on_return)
        return failure(EINVAL, "-V takes a place without arguments, and no return");
    TRY(executable_need_dwarf(program));
    TRY(probe_resolve(probe));
    vec_each(site, &probe->sites) {
        AUTO_VEC dwarf_variables variables = {0};
        AUTO_NAMES struct names lines = {0};

        TRY(probe_site_describe(program, site));
        TRY(dwarf_list_variables(program, &site->place, site->kind == SITE_CALL, &variables));
        if (listing->with_ranges)
            TRY(dwarf_describe_ranges(program, &site->place, &variables));
        if (listing->with_externs)
            TRY(dwarf_list_externs(program, &site->place, &variables));
        vec_each(variable, &variables)
            TRY(add_variable(listing, variable, &lines));

        TRY(executable_offset(program, site->address, &site->offset));
        text_add(out, "\t@<");
        TRY(add_offset(program, site->offset, true, out));
        text_add(out, lines.list.count ? ">\n" : ">\n\t\t(No matched variables)\n");
        add_sorted(&lines, "\t\t", out);
    }
    return 0;
}

/* In the folder of `sources`, the path may lack any of its first parts. */
static int read_source(const char *path, const char *sources, struct text *source)
{
    struct formatted_path found = format_path("%s", path);

    for (const char *end = path; sources && end; end = strchr(end + 1, '/')) {
        found = format_path("%s/%s", sources, end);
        if (access(found.text, F_OK) == 0)
            break;
    }
    AUTO_CLOSE int fd = open_regular_file(found.text); /* a FIFO would block */
    if (fd == -ENOENT)
        return failure(ENOENT, "cannot find %s; name the folder of the sources with -s", path);
    TRY(fd < 0 ? fd : file_read(found.text, LARGEST_SOURCE, source));
    text_add_char(source, '\0');
    return text_status(source);
}

/* `numbered` gets the lines that have code. Of several files that match, takes the first. */
static int find_numbered(const struct probe *probe, struct source_frame *function,
                         struct map *numbered, uint64_t *last)
{
    AUTO_VEC dwarf_places places = {0};
    struct source_frame owner = {0};
    uint64_t end = 0;

    TRY(probe_find_declaration(probe, function));
    TRY(dwarf_find_lines(probe->program, function->file, function->line, UINT32_MAX, &places));
    vec_each(place, &places) {
        if (function->line)
            TRY(dwarf_place_declaration(probe->program, place, &owner));
        else
            function->file = places.items[0].file;
        if (function->line ? owner.line != function->line
                           : strcmp(place->file, function->file) != 0)
            continue;
        end = MAX(end, function->line ? place->line : UINT32_MAX);
        TRY(map_put(numbered, place->line, true));
    }
    *last = MIN(function->line + *last, end);
    return end ? map_put(numbered, function->line, true)
               : failure(ENOENT, "the debug information has no lines of that");
}

int probe_print_lines(struct executable *program, const char *lines, const char *sources,
                      struct text *out)
{
    CLEANUP(named_probe_release) struct named_probe named = {{program}};
    const struct probe_request *request = &named.probe.request;
    AUTO_FREE char *start = TRY_MEMORY(mem_strdup(lines));
    CLEANUP(map_release) struct map numbered = {0};
    AUTO_TEXT struct text source = {0};
    struct source_frame function;
    uint64_t last = UINT32_MAX, count = 0;

    TRY(probe_cut_number(strchrnul(start, ':'), '-', &last));
    TRY(probe_cut_number(start, '+', &count));
    TRY(named_probe_parse(start, &named));
    last = count ? request->line + count - 1 : last;
    if (last < request->line || last > UINT32_MAX || request->is_marker || request->has_offset)
        return failure(EINVAL, "write FUNCTION or SOURCE, and then :FIRST-LAST or :FIRST+COUNT");
    TRY(find_numbered(&named.probe, &function, &numbered, &last));
    TRY(read_source(function.file, sources, &source));

    text_printf(out, "<%s", request->function ?: "");
    add_name(out, request->function ? "@" : "", function.file);
    text_printf(out, ":%" PRIu64 ">\n", request->line);
    char *rest = source.bytes;
    for (uint64_t number = 1; number <= last && rest && *rest; number++) {
        char *line = strsep(&rest, "\n");

        if (number < function.line + request->line)
            continue;
        if (map_get(&numbered, number))
            text_printf(out, "%7" PRIu64 "  ", number - function.line);
        else
            text_printf(out, "%7s  ", "");
        line[strcspn(line, "\r")] = '\0';
        while (line) {
            text_add_name(out, strsep(&line, "\t"));
            text_add_char(out, line ? '\t' : '\n');
        }
    }
    return 0;
}
