#include "base/parse.h"

#include "base/memory.h"

#include <ctype.h>
#include <locale.h>

static int parse_leading_unsigned(const char *string, uint64_t *value, char **rest)
{
    if (!isdigit((unsigned char)string[0]))
        return failure(EINVAL, "'%s' is not a whole number of 0 or more", string);

    errno = 0;
    *value = strtoull(string, rest, strncasecmp(string, "0x", 2) == 0 ? 16 : 10);
    return errno ? failure(ERANGE, "'%s' is too large", string) : 0;
}

int parse_unsigned(const char *string, uint64_t *value)
{
    char *rest;
    TRY(parse_leading_unsigned(string, value, &rest));
    return *rest ? failure(EINVAL, "'%s' is not a whole number", string) : 0;
}

int parse_size(const char *string, uint64_t *bytes)
{
    static const char units[] = "BKMG";
    char *rest;

    TRY(parse_leading_unsigned(string, bytes, &rest));
    if (!*rest)
        return 0;

    const char *unit = strchr(units, toupper((unsigned char)*rest));
    if (!unit || rest[1])
        return failure(EINVAL, "'%s' is not a size; write it as in 4096, 64K, 8M or 1G", string);
    if (__builtin_mul_overflow(*bytes, UINT64_C(1) << 10 * (unit - units), bytes))
        return failure(ERANGE, "'%s' is too large", string);
    return 0;
}

int parse_decimal(const char *string, double *value)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    if (!plain)
        return out_of_memory();

    char *rest;
    *value = strtod_l(string, &rest, plain);
    freelocale(plain);
    if (rest == string || *rest || !__builtin_isfinite(*value))
        return failure(EINVAL, "'%s' is not a number; write it as in 0.5", string);
    return 0;
}
