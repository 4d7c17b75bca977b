#include "base/error.h"
#include "build_options.h"

#include <perk/base.h>

const char *perk_last_error(void)
{
    return failure_message();
}

const char *perk_version(void)
{
    return PERK_VERSION_STRING;
}
