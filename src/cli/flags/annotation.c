/* The flags that say how to annotate, for `annotate` and for the browser of `report` and `top`. */
#include "cli/flags/entry.h"
#include "cli/flags/inert.h"

static int store_percent_type(void *field, struct flag_use use)
{
    static const char *const names[] = {"local-period", "global-period", "local-hits",
                                        "global-hits"};

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcmp(use.value, names[i]) == 0) {
            *(struct percent_type *)field =
                (struct percent_type){.is_global = i % 2, .by_samples = i / 2};
            return 0;
        }
    }
    return failure(EINVAL, "'%s' is not local-period, global-period, local-hits or global-hits",
                   use.value);
}

#define AT(member) offsetof(struct annotate_text_options, member)

const struct flag annotation_flags[] = {
    {0, "percent-type", VALUE_REQUIRED, "TYPE", store_percent_type, AT(percent_type),
     "shares in an annotation:\nlocal-period (the default), global-period, local-hits or "
     "global-hits"},
    {0, "source", VALUE_NONE, NULL, store_inverted_bool, AT(model.hides_source),
     "annotate with source lines (the default); --no-source does not"},
    {0, "trust-source", VALUE_NONE, NULL, store_bool, AT(model.trusts_source),
     "show a source file even if it is newer than the binary"},
    {0, "prefix", VALUE_REQUIRED, "DIR", store_string, AT(model.prefix),
     "look for source files under this folder"},
    {0, "prefix-strip", VALUE_REQUIRED, "N", store_unsigned, AT(model.prefix_strip),
     "with --prefix, drop the first N folders of their paths"},
    {0, "asm-raw", VALUE_NONE, NULL, store_bool, AT(shows_bytes),
     "show the bytes of each instruction"},
    {'M', "disassembler-style", VALUE_REQUIRED, "STYLE", store_either, AT(model.is_intel),
     "the syntax of x86 instructions: att (the default) or intel", .words = {"intel", "att"}},
    INERT_FLAG(0, "objdump", VALUE_REQUIRED, "FILE", "perk disassembles by itself"),
    {0},
};

const char *annotation_flag_given(const struct annotate_text_options *options)
{
    const struct annotate_options *model = &options->model;

    return flags_first_given((const struct given_flag[]){
        {model->is_intel, "--disassembler-style"},
        {model->hides_source, "--no-source"},
        {model->trusts_source, "--trust-source"},
        {model->prefix != NULL, "--prefix"},
        {options->shows_bytes, "--asm-raw"},
        {options->percent_type.is_global || options->percent_type.by_samples, "--percent-type"},
        {0},
    });
}

int annotation_flags_check(const struct annotate_text_options *options, bool can_annotate)
{
    const char *given = annotation_flag_given(options);

    if (options->model.prefix_strip && !options->model.prefix)
        return failure(EINVAL, "--prefix-strip needs --prefix");
    if (given && !can_annotate)
        return failure(EINVAL, "%s is for annotation, which needs the browser or 'perk annotate'",
                       given);
    return 0;
}
