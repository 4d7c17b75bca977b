#include "kernel/named_probes.h"

#include "kernel/tracepoints.h"

#include <ctype.h>
#include <inttypes.h>

enum {
    LONGEST_NAME = 48, /* leaves room for a suffix within the kernel's 63 */
    LARGEST_DEFINITIONS = 64 << 20,
};

static bool is_name(const char *name)
{
    return *name && !isdigit((unsigned char)*name) && !name[strspn(name, NAME_LETTERS)];
}

/* FUNCTION[@SOURCE][+OFFSET|%return|:LINE], SOURCE:LINE, 0xOFFSET or %[PROVIDER:]MARKER. */
static int parse_place(char *place, struct probe_request *request)
{
    request->is_marker = *place == '%' || (starts_with(place, "sdt_") && strchr(place, ':'));
    if (request->is_marker) {
        place += *place == '%';
        request->function = place + (starts_with(place, "sdt_") ? strlen("sdt_") : 0);
        return 0;
    }
    if (strchr(place, ';'))
        return failure(ENOTSUP, "perf's ;PATTERN is not supported; give a line");
    if ((request->on_return = ends_with(place, "%return")))
        *strrchr(place, '%') = '\0';
    TRY(probe_cut_number(place, ':', &request->line));
    if (!probe_is_source_file(place) || strchr(place, '@'))
        return probe_parse_place(place, request);
    request->source = place;
    return 0;
}

void named_probe_release(struct named_probe *named)
{
    probe_release(&named->probe);
    free(named->parts);
}

int named_probe_parse(const char *text, struct named_probe *named)
{
    char *place = named->parts = TRY_MEMORY(mem_strdup(text + strspn(text, BLANKS)));
    size_t name_length = strspn(place, NAME_LETTERS ":");

    if (place[name_length] == '=' &&
        !ends_with(format_path("%.*s", (int)name_length, place).text, "operator")) {
        char *name = strsep(&place, "=");
        named->group = strchr(name, ':') ? strsep(&name, ":") : NULL;
        named->event = name;
        if (!is_name(name) || !is_name(named->group ?: name))
            return failure(EINVAL, "a group and an event are named like variables of C");
        if (named->group && starts_with(named->group, PROBE_GROUP_PREFIX))
            return failure(EINVAL, "groups that start with " PROBE_GROUP_PREFIX " are those of -e");
    }

    char *rest = place + probe_name_length(place, "");
    if (*rest)
        *rest++ = '\0';
    named->probe.request.arguments = rest[strspn(rest, BLANKS)] ? rest : NULL;
    named->probe.request.names_as_perf = true;
    TRY(parse_place(place, &named->probe.request));
    return named->probe.request.is_marker && named->probe.program && named->probe.program->is_kernel
               ? failure(EINVAL, "name the program that has the USDT probe, with -x")
               : 0;
}

static void add_as_name(struct text *name, const char *text, size_t length)
{
    for (size_t i = 0; i < MIN(length, LONGEST_NAME); i++)
        text_add_char(name, isalnum((unsigned char)text[i]) ? text[i] : '_');
}

/* As in perf: probe:vfs_read, probe_libc:malloc__return, probe_a:main_L3, sdt_libc:setjmp. */
static void add_default_name(const struct named_probe *named, const struct probe *probe,
                             struct text *name)
{
    const struct executable *program = probe->program;
    const struct probe_request *request = &probe->request;
    const char *file = basename(program->path);
    const char *function = request->function ?: request->source ? basename(request->source) : "";
    const char *marker = request->is_marker ? strchr(function, ':') + 1 : NULL;

    text_add(name, named->group ?: marker ? "sdt_" : program->is_kernel ? "probe" : "probe_");
    if (!named->group && marker)
        add_as_name(name, function, (size_t)(marker - function) - 1);
    else if (!named->group && !program->is_kernel)
        add_as_name(name, file, strspn(file, NAME_LETTERS));
    text_add_char(name, ':');

    function = named->event ?: marker ?: function;
    text_add(name, isdigit((unsigned char)*function) ? "_" : "");
    add_as_name(name, function, strlen(function));
    if (!*function)
        text_printf(name, "abs_%" PRIx64, request->offset);
    if (request->line && !named->event)
        text_printf(name, "_L%" PRIu64, request->line);
    if (request->on_return)
        text_add(name, "__return");
}

struct formatted_path named_probe_name(const char *definition)
{
    const char *start = strchr(definition, ':') + 1;
    struct formatted_path name = format_path("%.*s", (int)strcspn(start, " "), start);

    if (strchr(name.text, '/'))
        *strchr(name.text, '/') = ':';
    return name;
}

struct probe_naming {
    const struct named_probe *named;
    struct probe_adding *adding;
    const char *root; /* of tracefs, or NULL if it is dry */
};

static bool is_in_tracefs(const char *root, const char *name)
{
    return root &&
           access(format_path("%s/events/%s", root, tracepoint_folder(name).text).text, F_OK) == 0;
}

static bool is_ours(const struct probe_adding *adding, const char *name)
{
    vec_each(definition, &adding->definitions.list) {
        if (!strcmp(named_probe_name(*definition).text, name))
            return true;
    }
    return false;
}

static int add_function(struct probe *probe, void *context)
{
    const struct probe_naming *naming = context;
    struct probe_adding *adding = naming->adding;
    AUTO_TEXT struct text stem = {0};

    TRY(probe_resolve(probe));
    add_default_name(naming->named, probe, &stem);
    struct formatted_path name = format_path("%s", text_string(&stem));
    TRY(text_status(&stem));
    if (!adding->renames && is_in_tracefs(naming->root, name.text) && !is_ours(adding, name.text))
        return failure(EEXIST, "%s is there already; remove it with -d, or add another with -f",
                       name.text);

    if (adding->most_sites &&
        adding->definitions.list.count + probe->sites.count > adding->most_sites)
        return failure(E2BIG, "there are more sites than --max-probes allows");

    /* Each site gets its own name: the kernel frees removed sites that share one, even in use. */
    size_t number = 0;
    vec_each(site, &probe->sites) {
        while (is_in_tracefs(naming->root, name.text) || is_ours(adding, name.text))
            name = format_path("%s_%zu", text_string(&stem), ++number);

        AUTO_FREE char *line = TRY_MEMORY(definitions_format(name.text, probe, site));
        TRY(vec_reserve(&adding->definitions.list, 1));
        if (!adding->is_dry)
            TRY(definitions_add(name.text, probe, site, &(struct probe_anchor){0}));
        TRY(names_add(&adding->definitions, TAKE(line)));
    }
    return 0;
}

int named_probe_add(struct named_probe *named, struct probe_adding *adding)
{
    const struct probe_request *request = &named->probe.request;
    struct probe_naming naming = {named, adding};

    if (!adding->is_dry) {
        AUTO_CLOSE int fd = definitions_open(&naming.root);
        TRY(fd);
    }
    if (request->is_marker || probe_is_glob(request->function))
        return probe_for_each_match(&named->probe, SIZE_MAX, add_function, &naming);
    return add_function(&named->probe, &naming);
}

int named_probes_list(const char *filter, struct names *definitions)
{
    AUTO_TEXT struct text all = {0};
    const char *root;
    AUTO_CLOSE int fd = definitions_open(&root);

    TRY(fd);
    TRY(file_read(format_path("%s/dynamic_events", root).text, LARGEST_DEFINITIONS, &all));
    text_add_char(&all, '\0');
    TRY(text_status(&all));
    for (char *rest = all.bytes, *line; (line = strtok_r(rest, "\n", &rest));) {
        if (!strchr("pr", *line) || !strchr(line, ':') || !strchr(line, ' '))
            continue;

        struct formatted_path name = named_probe_name(line);
        const char *event = strchr(name.text, ':');
        if (event && !starts_with(name.text, PROBE_GROUP_PREFIX) &&
            probe_filter_matches(filter, event + 1, name.text))
            TRY(names_add(definitions, mem_strdup(line)));
    }
    return 0;
}

int named_probes_remove(const struct names *definitions, struct text *said)
{
    const char *root;
    AUTO_CLOSE int fd = definitions_open(&root);

    TRY(fd);
    vec_each(definition, &definitions->list) {
        struct formatted_path name = named_probe_name(*definition);
        int result = definitions_remove(fd, name.text);

        if (result == -EBUSY)
            return failure(EBUSY, "%s is in use; stop what records it first", name.text);
        if (result < 0 && result != -ENOENT) /* perf gives several sites one name */
            return failure_errno("cannot remove %s", name.text);
        if (result == 0)
            text_printf(said, "Removed event: %s\n", name.text);
    }
    return 0;
}
