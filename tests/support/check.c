#include "support/check.h"

#include <stdlib.h>

void check_abort(const char *what, const char *file, int line)
{
    print_error("failed: %s\n", what);
    _fail(file, line);
    abort();
}

void check_fails(int result, int code, const char *fragment, const char *call, const char *file,
                 int line)
{
    if (result == -code && strstr(failure_message(), fragment))
        return;
    print_error("wanted %d with '%s', got %d with '%s'\n", -code, fragment, result,
                result < 0 ? failure_message() : "");
    check_abort(call, file, line);
}
