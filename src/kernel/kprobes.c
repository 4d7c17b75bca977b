/* What is special to probes of the kernel: its list of symbols, and where its code is. */
#include "kernel/probe.h"

#include "base/suggest.h"
#include "symbols/function_offset.h"
#include "symbols/symbol_text.h"

#include <fnmatch.h>
#include <inttypes.h>

/* What one pass over /proc/kallsyms has found. Addresses are 0 if they are hidden. */
struct survey {
    const char *module; /* or NULL */
    const char *function;
    struct suggestion suggestion; /* made only if it has `typed` */
    struct names *matches;        /* of the function as a glob; may be NULL */
    bool has_module;
    unsigned count;
    uint64_t start;
    uint64_t end; /* right only if `start` was known before the pass */
};

static int survey_symbols(struct survey *survey)
{
    AUTO_STREAM FILE *symbols = symbol_text_open("/proc/kallsyms");
    AUTO_FREE struct kallsyms_line line = {0};
    AUTO_FREE char *module = TRY_MEMORY(mem_printf("[%s]", survey->module ?: ""));

    if (!symbols)
        return failure_errno("cannot read /proc/kallsyms");
    survey->count = 0;
    survey->end = UINT64_MAX;
    while (kallsyms_next(symbols, &line)) {
        const char *name = line.name;

        if (line.address > survey->start)
            survey->end = MIN(survey->end, line.address);
        if (!strchr("tTwW", line.type) ||
            (survey->module && strcmp(line.module ?: "", module) != 0))
            continue;
        survey->has_module = true;
        if (survey->matches && fnmatch(survey->function, name, 0) == 0 && !symbol_is_piece(name) &&
            !starts_with(name, "__pfx_"))
            TRY(names_add(survey->matches, mem_strdup(name)));

        if (!strcmp(name, survey->function) && !survey->count++)
            survey->start = line.address;
        if (survey->suggestion.typed)
            suggestion_offer(&survey->suggestion, name);
    }
    return feof(symbols) ? 0 : failure_errno("cannot read /proc/kallsyms");
}

int kprobe_check_place(const char *module, const char *function, uint64_t offset)
{
    struct survey survey = {module, function};

    TRY(survey_symbols(&survey));
    if (module && !survey.has_module)
        return failure(ENOENT, "no module '%.100s' is loaded; lsmod lists them", module);
    if (survey.count > 1)
        return failure(EINVAL, "%u functions have that name; add @SOURCE, or write MODULE:FUNCTION",
                       survey.count);
    if (survey.count && !offset)
        return 0;

    survey.suggestion.typed = survey.count ? NULL : function;
    TRY(survey_symbols(&survey));
    if (!survey.count) {
        const char *hint = suggestion_hint(&survey.suggestion, "");
        return failure(ENOENT, "the kernel has no such function%s",
                       *hint ? hint : "; it may be inlined, or in a module that is not loaded");
    }
    if (offset >= survey.end - survey.start)
        return failure(ERANGE, "the function is only %" PRIu64 " bytes long",
                       survey.end - survey.start);
    return 0;
}

int kprobe_list_functions(const char *module, const char *glob, struct names *functions)
{
    return survey_symbols(&(struct survey){module, glob, .matches = functions});
}

/* The kernel is moved as a whole, but each section of a module goes its own way. */
int kprobe_add_address(struct executable *kernel, uint64_t address, struct text *text)
{
    AUTO_FUNCTION_CODE struct function_code function = {0};
    uint64_t start;

    if (kernel->module) {
        TRY(executable_offset(kernel, address, &start));
        TRY(function_code_at(kernel, start, &function));
        text_printf(text, "%s:", kernel->module);
    }

    const char *anchor = function.symbol ?: "_stext";
    if (!executable_find_symbol(kernel, anchor, &start))
        return failure(ENOTSUP, "%s lacks a symbol %s, or has several", kernel->path, anchor);
    text_printf(text, "%s%+" PRId64, anchor, (int64_t)(address - start));
    return 0;
}
