#include "kernel/probes.h"

#include "base/parse.h"
#include "kernel/event_terms.h"
#include "kernel/pmu.h"
#include "symbols/function_offset.h"

#include <ctype.h>
#include <linux/hw_breakpoint.h>

static int take_number(const char **rest, uint64_t *number)
{
    size_t length = strcspn(*rest, "/:");
    AUTO_FREE char *digits = mem_strndup(*rest, length);
    *rest += length;
    return digits ? parse_unsigned(digits, number) : -ENOMEM;
}

static unsigned access_named(char letter)
{
    return letter == 'r'   ? HW_BREAKPOINT_R
           : letter == 'w' ? HW_BREAKPOINT_W
           : letter == 'x' ? HW_BREAKPOINT_X
                           : 0;
}

int breakpoint_parse(struct event_spec *spec, const char *text, const char **rest)
{
    uint64_t address, length = 0;
    unsigned access = 0;

    TRY(take_number(&text, &address));
    if (*text == '/') {
        text++;
        TRY(take_number(&text, &length));
        if (!length)
            return failure(EINVAL, "a length of 0 watches nothing; use 1, 2, 4 or 8");
    }
    for (text += *text == ':'; access_named(*text); text++)
        access |= access_named(*text);
    if (access & HW_BREAKPOINT_X && access != HW_BREAKPOINT_X)
        return failure(EINVAL, "x cannot go with r or w; use two breakpoints");

    spec->attr.type = PERF_TYPE_BREAKPOINT;
    spec->attr.bp_addr = address;
    spec->attr.bp_type = access ? access : HW_BREAKPOINT_RW;
    spec->attr.bp_len = length ? length : HW_BREAKPOINT_LEN_4;
#ifdef __x86_64__
    if (!length && access == HW_BREAKPOINT_X)
        spec->attr.bp_len = sizeof(long); /* whatever the length of the instruction */
#endif
    *rest = text;
    return 0;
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
        else if (!depth && strchr(":/,}", *end))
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

static int find_offset(const char *path, char *place, bool on_return, uint64_t *offset)
{
    if (isdigit((unsigned char)*place))
        return parse_unsigned(place, offset);

    uint64_t distance = 0;
    char *plus = strrchr(place, '+');
    if (plus && isdigit((unsigned char)plus[1])) {
        *plus = '\0';
        TRY(parse_unsigned(plus + 1, &distance));
    }
    /* The kernel would take whatever tops the stack for the return address, and overwrite it. */
    if (distance && on_return)
        return failure(EINVAL,
                       "a uretprobe must be at the start of a function; leave out the offset");
    return function_offset(path, place, distance, offset);
}

int uprobe_parse(struct event_spec *spec, const char *text, bool on_return, const char **rest)
{
    *rest = text + uprobe_place_length(text);
    AUTO_FREE char *file = mem_strndup(text, (size_t)(*rest - text));
    if (!file)
        return -ENOMEM;

    char *place = strchr(file, ':');
    if (!place || place == file || !place[1])
        return failure(EINVAL, "name a file and a function, as in uprobe:/bin/bash:readline");
    *place++ = '\0';

    uint64_t offset;
    TRY(find_file(file, &spec->probe_path));
    TRY(find_offset(spec->probe_path, place, on_return, &offset));
    TRY(pmu_claim("uprobe", spec));
    spec->attr.uprobe_path = (uintptr_t)spec->probe_path;
    spec->attr.probe_offset = offset;
    return on_return ? terms_apply(spec, "retprobe") : 0;
}
