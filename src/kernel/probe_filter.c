/* Globs joined with !, &, | and parentheses, as perf probe takes them. */
#include "kernel/named_probes.h"

#include <fnmatch.h>

enum {
    DEEPEST_FILTER = 64
};

struct filter_run {
    const char *rest;
    const char *name;
    const char *full_name;
    bool is_malformed;
};

static bool take(struct filter_run *run, char mark)
{
    run->rest += strspn(run->rest, BLANKS);
    if (*run->rest != mark)
        return false;
    run->rest++;
    return true;
}

static bool matches_glob(const struct filter_run *run, const char *glob)
{
    return fnmatch(glob, strchr(glob, ':') ? run->full_name : run->name, 0) == 0;
}

/* It may have blanks and pairs of parentheses, as "operator new" and "http.(*conn).*" do. */
static bool take_glob(struct filter_run *run)
{
    const char *start = run->rest, *end = start;

    for (int open = 0; *run->rest && !strchr(open ? "&|" : "&|)", *run->rest); run->rest++) {
        open += (*run->rest == '(') - (*run->rest == ')');
        run->rest += *run->rest == '\\' && run->rest[1];
        if (!strchr(BLANKS, *run->rest))
            end = run->rest + 1;
    }
    run->is_malformed |= end == start;
    return matches_glob(run, format_path("%.*s", (int)(end - start), start).text);
}

static bool take_alternatives(struct filter_run *run, int depth);

static bool take_operand(struct filter_run *run, int depth)
{
    bool is_negated = false;

    while (take(run, '!'))
        is_negated = !is_negated;
    if (!take(run, '('))
        return take_glob(run) != is_negated;

    bool matches = depth < DEEPEST_FILTER && take_alternatives(run, depth + 1);
    run->is_malformed |= !take(run, ')');
    return matches != is_negated;
}

static bool take_alternatives(struct filter_run *run, int depth)
{
    bool any = false;

    do {
        bool all = take_operand(run, depth);
        while (take(run, '&'))
            all &= take_operand(run, depth);
        any |= all;
    } while (take(run, '|'));
    return any;
}

int probe_filter_check(const char *filter)
{
    struct filter_run run = {filter, "", ""};

    take_alternatives(&run, 0);
    return run.is_malformed || *run.rest
               ? failure(EINVAL, "'%.200s' is no filter; write one as in '(a* | b*) & !*_old'",
                         filter)
               : 0;
}

bool probe_filter_matches(const char *filter, const char *name, const char *full_name)
{
    struct filter_run run = {filter, name, full_name};
    bool matches = take_alternatives(&run, 0);

    return run.is_malformed || *run.rest ? matches_glob(&run, filter) : matches;
}
