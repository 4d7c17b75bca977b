/* Flags are tables. Parsing, help, man pages and completion come from them, in perf's syntax. */
#pragma once

#include "base/text.h"

enum flag_value {
    VALUE_NONE,       /* a switch; --no-NAME turns it off, as NAME does for one called no-NAME */
    VALUE_REQUIRED,   /* -xV, -x V, --name=V, --name V */
    VALUE_ATTACHED,   /* optional, and only as -xV or --name=V */
    VALUE_IF_PRESENT, /* optional; also takes the next word unless that starts with a dash */
};

/* What is shown before and after the name of each kind of value. */
extern const char *const flag_value_brackets[][2];

/* What the command line said about one flag. */
struct flag_use {
    const char *value; /* NULL if none was given */
    bool negated;
    const struct flag *flag;
    bool is_default; /* from a file of settings, so it need not fit every recording */
};

struct flag {
    char letter;      /* or 0 */
    const char *name; /* or NULL */
    enum flag_value takes;
    const char *value_name; /* also picks what the shell offers: see complete.c */
    int (*store)(void *field, struct flag_use use);
    size_t offset; /* of the field in the group's options */
    const char *help;
    uint64_t on, off;     /* for store_enum(); store_bits() sets or clears `on` */
    const char *words[2]; /* for store_either(): true, then false */
};

/* Every command has it, though no table does. */
extern const struct flag flag_help;

/* A table that ends with an empty row, and where its options are within the command's. */
struct flag_group {
    const struct flag *flags;
    size_t offset;
};

int store_bool(void *field, struct flag_use use);
int store_inverted_bool(void *field, struct flag_use use);
int store_string(void *field, struct flag_use use);
int store_unsigned(void *field, struct flag_use use); /* into a uint64_t */
int store_bits(void *field, struct flag_use use);     /* likewise */
int store_enum(void *field, struct flag_use use);
int store_either(void *field, struct flag_use use); /* into a bool */

struct flag_syntax {
    const struct flag_group *groups; /* ends with an empty row */
    /*
     * Flags that perf has and perk lacks, as in "-a --all-cpus --foo", to refuse them by name. A
     * letter is short for a long name that follows it.
     */
    const char *unsupported;
    bool stop_at_first_word; /* the rest is a command to run */
};

enum {
    FLAGS_HELP_WANTED = 1
};

/*
 * Parses `words`, which ends with NULL, into `options`, and leaves in it only the words that are
 * not flags. Returns 0, FLAGS_HELP_WANTED or a failure.
 */
MUST_CHECK int flags_parse(const struct flag_syntax *syntax, char **words, void *options);

/* Stores one long flag, before flags_parse(). `value` may be NULL, and outlives the options. */
MUST_CHECK int flags_set_default(const struct flag_syntax *syntax, const char *spelling,
                                 const char *value, void *options);

/* Fails for a flag that only perf has, and says what to use instead. */
MUST_CHECK int flags_refuse(const char *spelling);

/*
 * The flag in `word` that takes a value, as -o does in "-go" and "--out=x", or NULL. `attached` is
 * set to the value if the word holds that too, and else to NULL.
 */
const struct flag *flags_find_with_value(const struct flag_syntax *syntax, const char *word,
                                         const char **attached);

/* The flag in `*word` whose value is the word after it, or NULL. */
const struct flag *flags_find_with_next_word(const struct flag_syntax *syntax, char **word);

/* The first word that is "--", or neither a flag nor its value; or else the final NULL. */
char **flags_first_word(const struct flag_syntax *syntax, char **words);

/* A zeroed one is before the first flag. */
struct flag_listing {
    size_t passed;
    struct flag flag; /* without a letter or a name that an earlier one has taken */
};

/* Steps through the flags that can be given. */
bool flags_list_next(const struct flag_syntax *syntax, struct flag_listing *listing);

void flags_describe(const struct flag_syntax *syntax, struct text *help);

struct given_flag {
    bool is_given;
    const char *name;
};

/* For messages about flags that conflict. An empty row ends the list. NULL if none is given. */
static inline const char *flags_first_given(const struct given_flag *flags)
{
    while (flags->name && !flags->is_given)
        flags++;
    return flags->name;
}
