/* Paths made for one call, as in open(format_path("/proc/%d/maps", pid).text, O_RDONLY). */
#pragma once

#include "base/compiler.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>

/* One that is cut short is still too long for the kernel, so it cannot name another file. */
struct formatted_path {
    char text[PATH_MAX + 1];
};

PRINTF_LIKE(1) static inline struct formatted_path format_path(const char *format, ...)
{
    struct formatted_path path;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(path.text, sizeof(path.text), format, arguments);
    va_end(arguments);
    return path;
}
