#include "pages.h"

void page_overview(struct text *page)
{
    roff_start(page, "perk", 1, "profile programs and count events, as Linux perf does");
    text_add(page, ".SH SYNOPSIS\n"
                   ".B perk\nCOMMAND [FLAGS]\n"
                   ".SH DESCRIPTION\n"
                   "perk keeps perf's file format, flags and text output.\n"
                   "A flag of perf's that it lacks is refused by name.\n"
                   "The start of a long flag will do if no other starts that way,\n"
                   "and \\fB\\-\\-no\\-\\fINAME\\fR turns a switch off.\n"
                   ".SH COMMANDS\n");
    for (size_t i = 0; commands[i]; i++) {
        text_printf(page, ".TP\n.BR perk\\-%s (1)\n", commands[i]->name);
        roff_add_line(page, commands[i]->summary);
    }
    text_add(page, ".SH EXAMPLES\n.EX\n");
    roff_add(page, "perk record --call-graph dwarf -- ./server --once\n"
                   "perk report\n"
                   "perk flamegraph -o server.html\n");
    text_add(page, ".EE\n"
                   ".SH FILES\n"
                   "\\fI~/.perfconfig\\fR and \\fI/etc/perfconfig\\fR hold defaults for flags.\n"
                   ".SH ENVIRONMENT\n"
                   "On a terminal, long text goes to PERF_PAGER, PAGER or less,\n"
                   "unless \\fB\\-\\-no\\-pager\\fR comes before the command.\n"
                   ".SH EXIT STATUS\n"
                   "0 on success, 1 on failure and 129 for a wrong flag.\n"
                   "A command that runs a program passes on that program's status.\n"
                   ".SH SEE ALSO\n"
                   ".BR libperk (3),\n.BR perf_event_open (2),\n"
                   "and the longer manual in \\fIshare/doc/perk\\fR.\n");
}

static void add_flag(struct text *page, const struct flag *flag)
{
    text_add(page, ".TP\n");
    if (flag->letter)
        text_printf(page, "\\fB\\-%c\\fR%s", flag->letter, flag->name ? ", " : "");
    if (flag->name) {
        text_add(page, "\\fB\\-\\-");
        roff_add(page, flag->name);
        text_add(page, "\\fR");
    }
    if (flag->takes != VALUE_NONE) {
        text_printf(page, "%s\\fI", flag_value_brackets[flag->takes][0]);
        roff_add(page, flag->value_name);
        text_printf(page, "\\fR%s", flag_value_brackets[flag->takes][1]);
    }
    text_add_char(page, '\n');
    roff_add_line(page, flag->help);
}

/* Help is paragraphs, and indented rows of a term, a gap and its meaning. */
static void add_help_line(struct text *page, char *line)
{
    char *start = line + strspn(line, " ");
    char *gap = strstr(start, "  ");

    if (!*start) {
        text_add(page, ".PP\n");
    } else if (start == line) {
        roff_add_line(page, line);
    } else if (gap) {
        *gap++ = '\0';
        text_add(page, ".TP 20\n\\fB");
        roff_add(page, start);
        text_add(page, "\\fR\n");
        roff_add_line(page, gap + strspn(gap, " "));
    } else {
        text_add(page, ".IP\n");
        roff_add_line(page, start);
    }
}

static int add_notes(struct text *page, const struct command *command)
{
    AUTO_TEXT struct text help = {0};

    command->add_help(&help);
    text_add_char(&help, '\0');
    TRY(text_status(&help));

    text_add(page, strchr(command->name, ' ') ? ".PP\n" : ".SH NOTES\n");
    for (char *rest = help.bytes + strspn(help.bytes, "\n"); rest && *rest;)
        add_help_line(page, strsep(&rest, "\n"));
    return 0;
}

static int add_flags_and_notes(struct text *page, const struct command *command)
{
    for (struct flag_listing each = {0}; flags_list_next(&command->syntax, &each);)
        add_flag(page, &each.flag);
    add_flag(page, &flag_help);
    return command->add_help ? add_notes(page, command) : 0;
}

int page_command(struct text *page, const struct command *command)
{
    AUTO_TEXT struct text name = {0};

    text_printf(&name, "perk-%s", command->name);
    roff_start(page, text_string(&name), 1, command->summary);
    text_printf(page, ".SH SYNOPSIS\n.B perk %s\n\\&", command->name);
    roff_add_line(page, command->usage);

    text_add(page, ".SH OPTIONS\n");
    TRY(add_flags_and_notes(page, command));
    if (command->subcommands)
        text_add(page, ".PP\nEach SUBCOMMAND has a section below, which lists its flags.\n");
    subcommands_each(each, command) {
        struct command subcommand = command_resolve(*each);

        text_printf(page, ".SH perk %s\n", subcommand.name);
        roff_add_line(page, subcommand.summary);
        text_printf(page, ".PP\n.B perk %s\n\\&", subcommand.name);
        roff_add_line(page, subcommand.usage);
        TRY(add_flags_and_notes(page, &subcommand));
    }
    text_add(page, ".SH SEE ALSO\n.BR perk (1)\n");
    return text_status(&name);
}
