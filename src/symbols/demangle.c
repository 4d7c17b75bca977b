#include "symbols/demangle.h"

#include "base/lack_of_memory.h"
#include "build_options.h"

#if HAVE_LIBIBERTY
/* Or libiberty declares a basename() that conflicts with the C library's. */
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

static char *demangle(const char *name, bool show_parameters)
{
    int flags = show_parameters ? DMGL_PARAMS | DMGL_ANSI : DMGL_NO_OPTS;

    if (starts_with(name, "_D"))
        return dlang_demangle(name, flags);

    /* Rust first, because its older scheme is also valid C++. That ends in a hash. */
    char *rust = starts_with(name, "_R") || strstr(name, "17h") ? rust_demangle(name, flags) : NULL;
    return rust || errno == ENOMEM ? rust : cplus_demangle_v3(name, flags);
}
#else
static char *demangle(const char *name, bool show_parameters)
{
    (void)name;
    (void)show_parameters;
    return NULL;
}
#endif

void text_add_demangled(struct text *text, const char *name, const struct symbol_options *options)
{
    if (options->keep_mangled || name[0] != '_') {
        text_add(text, name);
        return;
    }
    AUTO_FREE char *unversioned = mem_strndup(name, strcspn(name, "@"));
    if (!unversioned) {
        text->failed = true;
        return;
    }
    AUTO_FREE char *demangled = NULL;
    if (LACKED_MEMORY(!(demangled = demangle(unversioned, options->show_parameters))))
        text->failed = true;
    text_add(text, demangled ? demangled : name);
}
