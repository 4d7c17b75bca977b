#include "cli/browser/short_name.h"

#include "cli/browser/pen.h"

enum {
    DEEPEST_KEPT = 4
};

/* The brackets in `operator<<` and `->` open and close nothing. Returns the bytes to pass over. */
static size_t token_size(const char *at)
{
    static const char *const signs[] = {"()", "<=>", "<<=", ">>=", "->", "<<",
                                        ">>", "<=",  ">=",  "<",   ">"};

    for (size_t i = 0; starts_with(at, "operator") && i < COUNT_OF(signs); i++)
        if (starts_with(at + strlen("operator"), signs[i]))
            return strlen("operator") + strlen(signs[i]);
    return starts_with(at, "->") ? 2 : 1;
}

/* Replaces what lies within more than `kept` pairs of `brackets`, and drops ABI tags. */
static const char *fold(const char *name, const char *brackets, unsigned kept, const char *mark,
                        struct text *folded)
{
    unsigned depth = 0;

    folded->size = 0;
    for (size_t size; *name; name += size) {
        size = token_size(name);
        if (starts_with(name, "[abi:") && strchr(name, ']')) {
            size = (size_t)(strchr(name, ']') + 1 - name);
            continue;
        }
        depth -= *name == brackets[1] && depth;
        if (depth <= kept)
            text_add_bytes(folded, name, size);
        if (*name == brackets[0] && depth++ == kept && name[1] != brackets[1])
            text_add(folded, mark);
    }
    return text_string(folded);
}

static bool fits(const char *name, int width)
{
    return !name[string_fitting(name, width)];
}

/* A dot before a small word such as "cold" or "isra.0" starts a compiler's suffix, not a name. */
static bool starts_part(const char *name, const char *at)
{
    static const char *const suffixes[] = {"cold", "isra", "part", "constprop", "llvm", "lto_priv"};

    if (at - name >= 2 && at[-1] == ':' && at[-2] == ':')
        return true;
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        if (starts_with(at, suffixes[i]))
            return false;
    return (at[-1] == '.' || at[-1] == '/') && !strchr("0123456789.", *at);
}

static const char *drop_scopes(const char *name, int width)
{
    const char *tail = name;

    for (const char *at = name + 1; *name && *at && !fits(tail, width); at++)
        if (starts_part(name, at))
            tail = at;
    return tail;
}

const char *name_shorten(const char *name, int width, const char *mark, struct text *buffer)
{
    AUTO_TEXT struct text bare = {0};

    if (fits(name, width))
        return name;
    for (unsigned kept = DEEPEST_KEPT + 1; kept--;)
        if (fits(fold(name, "<>", kept, mark, buffer), width))
            return text_string(buffer);

    const char *whole = fold(text_string(buffer), "()", 0, mark, &bare);
    const char *tail = fits(whole, width) ? whole : drop_scopes(whole, width - 1);
    buffer->size = 0;
    text_add(buffer, tail != whole && fits(tail, width - 1) ? mark : "");
    text_add(buffer, tail);
    return text_string(buffer);
}
