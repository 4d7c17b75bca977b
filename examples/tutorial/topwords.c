/* Prints the ten most common words of its input. docs/tutorial.md finds out why it is slow. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_WORDS = 1 << 20,
    LONGEST_WORD = 31,
    SHOWN = 10,
};

struct word {
    char text[LONGEST_WORD + 1];
    long count;
};

static struct word words[MOST_WORDS];
static size_t word_count;

static struct word *add_word(const char *text)
{
    if (word_count == MOST_WORDS) {
        fputs("topwords: too many different words\n", stderr);
        exit(1);
    }
    snprintf(words[word_count].text, sizeof(words->text), "%s", text);
    return &words[word_count++];
}

static struct word *find_word(const char *text)
{
    for (size_t i = 0; i < word_count; i++) {
        if (strcmp(words[i].text, text) == 0)
            return &words[i];
    }
    return add_word(text);
}

/* Returns 0 at the end of the input. */
static size_t read_word(char *text)
{
    size_t length = 0;

    for (int next; (next = getchar()) != EOF && (isalpha(next) || !length);) {
        if (isalpha(next) && length < LONGEST_WORD)
            text[length++] = (char)tolower(next);
    }
    text[length] = '\0';
    return length;
}

static int compare_by_count(const void *first, const void *second)
{
    const struct word *a = first;
    const struct word *b = second;

    return a->count != b->count ? (a->count < b->count ? 1 : -1) : strcmp(a->text, b->text);
}

int main(void)
{
    char text[LONGEST_WORD + 1];

    while (read_word(text))
        find_word(text)->count++;
    qsort(words, word_count, sizeof(*words), compare_by_count);
    for (size_t i = 0; i < word_count && i < SHOWN; i++)
        printf("%7ld %s\n", words[i].count, words[i].text);
    return 0;
}
