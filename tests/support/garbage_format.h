/* Compiles arbitrary text as a tracepoint's format, and prints a sample by it. */
#pragma once

#include "format/tracepoint/program.h"

#define GARBAGE_FIELDS                                                \
    "name: a\nID: 1\nformat:\n"                                       \
    "\tfield:int common_pid;\toffset:0;\tsize:4;\tsigned:1;\n\n"      \
    "\tfield:s8 a;\toffset:4;\tsize:1;\tsigned:1;\n"                  \
    "\tfield:const char * b;\toffset:8;\tsize:8;\tsigned:0;\n"        \
    "\tfield:__data_loc char[] c;\toffset:16;\tsize:4;\tsigned:0;\n"  \
    "\tfield:__rel_loc flag_t[] d;\toffset:20;\tsize:4;\tsigned:0;\n" \
    "\tfield:u16 e[14];\toffset:24;\tsize:28;\tsigned:0;\n\nprint fmt: "

static inline int garbage_function(const void *context, uint64_t address, const char **name,
                                   uint64_t *offset)
{
    *name = address % 2 ? context : NULL;
    *offset = address % 256;
    return 0;
}

/* The bits of `variant` choose the byte order and the size of a long. */
static inline int garbage_print(const struct text *format, struct cursor raw, unsigned variant,
                                struct text *output)
{
    CLEANUP(arena_release) struct arena arena = {0};
    struct tracing_data data = {.swapped = variant & 1, .long_size = variant & 2 ? 4 : 8};
    struct trace_kernel kernel = {&(struct map){0}, garbage_function, "function"};
    const struct trace_program *program;

    /* Copies of the exact size let a sanitizer see a read past either end. */
    AUTO_FREE char *text = mem_copy(format->bytes ?: "", format->size);
    AUTO_FREE uint8_t *bytes = mem_copy(raw.next, cursor_left(&raw));
    if (!text || !bytes)
        return -ENOMEM;
    TRY(trace_program_compile(
        &data, &(struct tracepoint_format){.text = text, .size = format->size}, &arena, &program));
    free(TAKE(text));
    return program ? trace_program_run(program, bytes, cursor_left(&raw), &kernel, output) : 0;
}

static inline void garbage_pick(struct cursor *choices, const char *list, struct text *output)
{
    size_t count = 0;

    for (const char *next = list; (next = strchr(next, '`')); next++)
        count++;
    for (size_t skipped = cursor_u8(choices) % (count + 1); skipped; skipped--)
        list = strchr(list, '`') + 1;
    text_add_bytes(output, list, strcspn(list, "`"));
}

/* Adds an expression that is well formed, whatever its types. Each $ of a shape is another. */
static inline void garbage_expression(struct cursor *choices, unsigned depth, struct text *output)
{
    static const char leaves[] =
        "REC->a`REC->b`REC->e`REC`__get_str(c)`__get_rel_dynamic_array(d)`__get_sockaddr(c)`0`1`-1`"
        "4`63`0x8000000000000000`\"\\033x\"`'\\n'`x`SOME`__get_cpumask(c)`__get_bitmask(d)`"
        "__get_dynamic_array_len(c)`__print_dynamic_array(c, 2)`NULL`__get_str(c[0])";
    static const char shapes[] =
        "($ + $)`($ - $)`($ * $)`($ / $)`($ % $)`($ << $)`($ >> $)`($ < $)`($ && $)`($ ? $ : $)`"
        "($ ?: $)`(*$)`(&$)`(!$)`(- $)`$[$]`(u8)$`(long)$`(bool)$`(u64 *)$`(char **)$`(other_t)$`"
        "(struct s *)$`sizeof($)`(typeof($))$`strlen($)`__fswab32($)`other($)`$.m`$->a`"
        "({ __auto_type x = $; if ($) x += $; else x = $; x; })`__builtin_choose_expr($, $, $)`"
        "__print_flags($, \"|\", {$, \"A\"}, {3, $})`__print_symbolic($, {$, \"A\"})`"
        "__print_hex($, $)`__print_array($, $, 4)`__print_ns_to_secs($)`"
        "__print_hex_dump(\"\", 2, 32, 8, $, $, 1)";
    AUTO_TEXT struct text shape = {0};

    garbage_pick(choices, depth && cursor_u8(choices) % 4 ? shapes : leaves, &shape);
    for (size_t i = 0; i < shape.size; i++) {
        if (shape.bytes[i] == '$')
            garbage_expression(choices, depth - 1, output);
        else
            text_add_char(output, shape.bytes[i]);
    }
}

/* Adds a whole format, with one conversion between brackets. */
static inline void garbage_format(struct cursor *choices, struct text *output)
{
    text_add(output, GARBAGE_FIELDS "\"[%");
    garbage_pick(choices, "```-`0`#`+9`*`.*`*.*`#40.30", output);
    garbage_pick(choices, "s`s`s`d`llx`hho`c`p`pS`pe`pISpfsc`pI6c`pi4h`pUL`pMR`ph`pb`pbl`pa",
                 output);
    text_add(output, "]\"");
    for (int i = 0; i < 3; i++) {
        text_add(output, ", ");
        garbage_expression(choices, 3, output);
    }
}
