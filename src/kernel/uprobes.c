#include "kernel/uprobes.h"

#include "base/parse.h"
#include "kernel/event_terms.h"
#include "kernel/pmu.h"
#include "kernel/probe_group.h"
#include "kernel/probe_sites.h"
#include "symbols/elf_file.h"

#include <ctype.h>
#include <inttypes.h>
#include <sys/mman.h>

#ifdef __aarch64__
#define OWN_MACHINE EM_AARCH64
#else
#define OWN_MACHINE EM_X86_64
#endif

enum {
    KERNEL_ENOTSUPP = 524
};

/* Go's "net/http.Get" has a full stop before anything that terms or modifiers could hold. */
static bool continues_package(const char *slash)
{
    return slash[strcspn(slash, ".=,:'} ")] == '.';
}

size_t uprobe_place_length(const char *text)
{
    const char *end = strchr(text, ':');
    if (!end)
        return strlen(text);

    unsigned depth = 0;
    for (end++; *end; end++) {
        if (starts_with(end, "::"))
            end++;
        else if (starts_with(end, "operator"))
            end += strlen("operator") + strspn(end + strlen("operator"), "<>-=") - 1;
        else if (strchr("(<[{", *end))
            depth++;
        else if (depth && strchr(")>]}", *end))
            depth--;
        else if (!depth && (*end == '/' ? !continues_package(end) : !!strchr(":,}", *end)))
            break;
    }
    return (size_t)(end - text);
}

/* A bare name is looked for as a shell would, and then in the working directory. */
static int find_file(const char *name, char **path)
{
    const char *folders = strchr(name, '/') ? NULL : secure_getenv("PATH");

    while (folders && *folders) {
        int length = (int)strcspn(folders, ":");
        AUTO_FREE char *candidate = mem_printf("%.*s/%s", length, folders, name);
        if (!candidate)
            return -ENOMEM;
        if (length && access(candidate, X_OK) == 0 && (*path = realpath(candidate, NULL)))
            return 0;
        folders += length + (folders[length] == ':');
    }
    *path = realpath(name, NULL);
    return *path ? 0 : failure_errno("cannot find '%.200s'", name);
}

static int find_sites(const char *path, char *place, bool on_return, struct function_code *function,
                      struct probe_sites *sites)
{
    char *plus = strrchr(place, '+');
    bool is_offset = isdigit((unsigned char)*place);
    bool has_distance = !is_offset && plus && isdigit((unsigned char)plus[1]);
    uint64_t distance = 0;

    if (is_offset) {
        TRY(parse_unsigned(place, &distance));
        TRY(function_code_at(path, distance, function));
        distance -= function->extent.start;
    } else if (has_distance) {
        *plus = '\0';
        TRY(parse_unsigned(plus + 1, &distance));
    }
    /* The kernel would take whatever tops the stack for the return address, and overwrite it. */
    if (distance && on_return)
        return failure(EINVAL, "a uretprobe must be at the start of a function, not at an offset");
    if (!is_offset)
        TRY(function_code_named(path, place, function));
    if (distance && distance >= function->extent.size)
        return failure(ERANGE, "the function is only %" PRIu64 " bytes long",
                       function->extent.size);

    if (on_return)
        return probe_sites_of_return(function, sites);
    return is_offset || has_distance ? probe_sites_at(function, distance, sites)
                                     : probe_sites_of_entry(function, sites);
}

/* The kernel says that it cannot probe an instruction only if that is mapped when an event opens.
 */
static int check_instruction(int fd, uint64_t offset, uint64_t id)
{
    size_t page_size = (size_t)getpagesize();
    void *page = mmap(NULL, page_size, PROT_READ, MAP_PRIVATE, fd, (off_t)(offset & -page_size));
    if (page == MAP_FAILED)
        return failure_errno("cannot map the function");

    int event = probe_open_idle(id, 0);
    if (event >= 0)
        close(event);
    munmap(page, page_size);
    if (event == -KERNEL_ENOTSUPP || event == -ENOEXEC || event == -EINVAL)
        return failure(ENOTSUP,
                       "the kernel cannot probe the instruction at offset %#" PRIx64
                       ", such as one with a lock prefix; name a later one, as in FUNCTION+4",
                       offset);
    return 0;
}

/* tracefs splits its lines at blanks and ends them at '#', and has no quotes. */
static bool is_one_word(const char *path)
{
    for (; *path; path++) {
        if (*path <= ' ' || *path > '~' || *path == '#')
            return false;
    }
    return true;
}

static int add_probes(struct event_specs *specs, const struct probe_sites *sites, bool is_native)
{
    struct event_spec *spec = vec_last(&specs->list);
    AUTO_CLOSE int fd = open_regular_file(spec->probe_path);

    TRY(fd);
    if (!specs->probes)
        TRY(probe_group_new(&specs->probes));
    vec_each(offset, &sites->offsets) {
        AUTO_FREE char *definition = is_one_word(spec->probe_path)
                                         ? mem_printf("%s:0x%" PRIx64, spec->probe_path, *offset)
                                         : mem_printf("/proc/self/fd/%d:0x%" PRIx64, fd, *offset);
        uint64_t id;

        TRY(definition ? probe_group_add(specs->probes, sites->hooks_return, definition, &id)
                       : -ENOMEM);
        TRY(vec_push(&spec->probe_ids, id));
        /* The kernel reads an instruction once, in the mode of the first process that has it. */
        if (is_native)
            TRY(check_instruction(fd, *offset, id));
    }
    return 0;
}

int uprobe_parse(struct event_specs *specs, const char *text, bool on_return, const char **rest)
{
    CLEANUP(function_code_release) struct function_code function = {0};
    CLEANUP(probe_sites_release) struct probe_sites sites = {0};
    struct event_spec *spec = vec_last(&specs->list);

    *rest = text + uprobe_place_length(text);
    AUTO_FREE char *file = mem_strndup(text, (size_t)(*rest - text));
    if (!file)
        return -ENOMEM;

    char *place = strchr(file, ':');
    if (!place || place == file || !place[1])
        return failure(EINVAL, "name a file and a function, as in uprobe:/bin/bash:readline");
    *place++ = '\0';

    TRY(find_file(file, &spec->probe_path));
    TRY(find_sites(spec->probe_path, place, on_return, &function, &sites));
    TRY(pmu_claim("uprobe", spec));
    spec->attr.uprobe_path = (uintptr_t)spec->probe_path;
    spec->attr.probe_offset = sites.offsets.items[0];
    if (sites.hooks_return)
        TRY(terms_apply(spec, "retprobe"));
    return add_probes(specs, &sites, function.machine == OWN_MACHINE);
}

int uprobe_check_unmoved(const struct perf_event_attr *placed, const struct perf_event_attr *attr)
{
    if (attr->type != placed->type || attr->config != placed->config ||
        attr->uprobe_path != placed->uprobe_path || attr->probe_offset != placed->probe_offset)
        return failure(EINVAL, "the name of a uprobe says where it is; leave its config alone");
    return 0;
}
