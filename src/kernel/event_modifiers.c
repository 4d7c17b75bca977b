#include "kernel/event_modifiers.h"

#define MODIFIERS "ukhpPGHIDeSW"
#define UNSUPPORTED_MODIFIERS "bRX"

bool looks_like_modifiers(const char *letters)
{
    return !letters[strspn(letters, MODIFIERS UNSUPPORTED_MODIFIERS)];
}

char *name_with_modifier(const char *name, char letter)
{
    size_t length = strlen(name);

    while (length && strchr(MODIFIERS, name[length - 1]))
        length--;
    bool has_separator = length && strchr(":/", name[length - 1]);
    return mem_printf(has_separator ? "%s%c" : "%s:%c", name, letter);
}

static void choose_levels(struct event_spec *spec, const char *letters)
{
    struct perf_event_attr *attr = &spec->attr;

    if (!spec->has_chosen_levels)
        attr->exclude_user = attr->exclude_kernel = attr->exclude_hv = 1;
    spec->has_chosen_levels = true;
    attr->exclude_user &= !strchr(letters, 'u');
    attr->exclude_kernel &= !strchr(letters, 'k');
    attr->exclude_hv &= !strchr(letters, 'h');
}

int modifiers_apply(struct event_spec *spec, const char *letters, bool is_leader)
{
    struct perf_event_attr *attr = &spec->attr;
    unsigned precision = attr->precise_ip;

    for (const char *letter = letters; *letter; letter++) {
        if (strchr(UNSUPPORTED_MODIFIERS, *letter))
            return failure(ENOTSUP, "perf's modifier '%c' is not supported; leave it out", *letter);
        if (!strchr(MODIFIERS, *letter))
            return failure(EINVAL, "unknown modifier '%c'; the modifiers are " MODIFIERS, *letter);
        precision += *letter == 'p';
    }
    if (precision > MAX_PRECISION)
        return failure(EINVAL, "that is too precise; the most is ppp");
    attr->precise_ip = precision;

    if (strpbrk(letters, "ukh"))
        choose_levels(spec, letters);
    if (strchr(letters, 'G')) {
        attr->exclude_guest = 0;
        attr->exclude_host = 1;
    }
    attr->exclude_host &= !strchr(letters, 'H');
    attr->exclude_idle |= strchr(letters, 'I') != NULL;
    attr->pinned |= is_leader && strchr(letters, 'D');
    attr->exclusive |= is_leader && strchr(letters, 'e');
    spec->wants_most_precise |= strchr(letters, 'P') != NULL;
    spec->samples_group |= strchr(letters, 'S') != NULL;
    spec->is_weak_group |= strchr(letters, 'W') != NULL;
    return 0;
}
