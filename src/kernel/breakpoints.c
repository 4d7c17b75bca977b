/* Events that fire when an address is read, written or executed. */
#include "kernel/event_internal.h"

#include "base/parse.h"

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

/* `text` is ADDRESS[/LENGTH][:ACCESS], and then modifiers. */
int breakpoint_add(struct event_specs *specs, const struct written_event *written, const char *text)
{
    struct event_spec *spec;
    uint64_t address, length = 0;
    unsigned access = 0;

    TRY(event_specs_add(specs, written->whole, &spec));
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
    return event_finish(spec, written, text);
}
