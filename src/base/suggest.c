#include "base/suggest.h"

#include <ctype.h>
#include <stdio.h>

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Insertions, deletions, substitutions and swaps of neighbours count 1 each. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    size_t rows[3][SUGGESTION_MAX_LENGTH + 1] = {0};

    for (size_t j = 0; j <= b_length; j++)
        rows[0][j] = j;
    for (size_t i = 1; i <= a_length; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i + 2) % 3];
        const size_t *two_above = rows[(i + 1) % 3];

        row[0] = i;
        for (size_t j = 1; j <= b_length; j++) {
            size_t substitution = above[j - 1] + !same_letter(a[i - 1], b[j - 1]);
            row[j] = MIN(substitution, MIN(above[j], row[j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                row[j] = MIN(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

void suggestion_offer(struct suggestion *suggestion, const char *candidate)
{
    size_t typed_length = strlen(suggestion->typed);
    size_t length = strlen(candidate);
    if (typed_length > SUGGESTION_MAX_LENGTH || length > SUGGESTION_MAX_LENGTH)
        return;

    size_t tolerance = typed_length / 3 + 1;
    size_t distance = edit_distance(suggestion->typed, typed_length, candidate, length);
    bool is_part = typed_length >= 3 && strstr(candidate, suggestion->typed);
    if (distance > tolerance && !is_part)
        return;
    if (suggestion->nearest[0] && distance >= suggestion->distance)
        return;
    suggestion->distance = distance;
    memcpy(suggestion->nearest, candidate, length + 1);
}

const char *suggestion_hint(struct suggestion *suggestion, const char *prefix)
{
    if (!suggestion->nearest[0])
        return "";
    snprintf(suggestion->hint, sizeof(suggestion->hint), "; did you mean '%s%s'?", prefix,
             suggestion->nearest);
    return suggestion->hint;
}
