#include "session/filter/lists.h"

#include "base/file.h"
#include "base/parse.h"
#include "base/sorted.h"

#define FILE_PREFIX "file://"

enum {
    LIST_FILE_LIMIT = 64 << 20
};

/* The name of a C++ template has commas of its own. */
static size_t length_of_item(const char *item)
{
    int depth = 0;

    for (const char *next = item; *next; next++) {
        depth += (*next == '<' || *next == '(') - (*next == '>' || *next == ')');
        if (*next == ',' && depth <= 0)
            return (size_t)(next - item);
    }
    return depth > 0 ? strcspn(item, ",") : strlen(item);
}

static int add_lines(struct text *lines, const char *item, size_t length)
{
    AUTO_FREE char *copy = TRY_MEMORY(mem_strndup(item, length));

    if (starts_with(copy, FILE_PREFIX))
        TRY(file_read(copy + strlen(FILE_PREFIX), LIST_FILE_LIMIT, lines));
    else
        text_add(lines, copy);
    text_add_char(lines, '\n');
    return text_status(lines);
}

int name_list_parse(struct name_list *list, const char *typed)
{
    if (!typed)
        return 0;
    if (!typed[strspn(typed, ",")])
        return failure(EINVAL, "the list is empty");

    list->is_given = true;
    for (const char *rest = typed; *rest; rest += *rest == ',') {
        size_t length = length_of_item(rest);
        TRY(add_lines(&list->bytes, rest, length));
        rest += length;
    }
    text_add_char(&list->bytes, '\0');
    TRY(text_status(&list->bytes));
    for (char *rest = list->bytes.bytes, *line; (line = strtok_r(rest, "\r\n", &rest));)
        TRY(vec_push(&list->names, line));
    vec_sort(&list->names, compare_strings);
    return 0;
}

void name_list_release(struct name_list *list)
{
    text_release(&list->bytes);
    vec_release(&list->names);
}

bool name_list_has(const struct name_list *list, const char *name)
{
    return list->names.count &&
           bsearch(&name, list->names.items, list->names.count, sizeof(name), compare_strings);
}

static int parse_range(const char *word, struct range *range)
{
    AUTO_FREE char *first = TRY_MEMORY(mem_strdup(word + strspn(word, " ")));

    /* The id of a thread that the recording does not know. */
    if (strcmp(first, "-1") == 0) {
        *range = (struct range){UINT32_MAX, UINT32_MAX};
        return 0;
    }
    char *dash = strchr(first, '-');
    if (dash)
        *dash = '\0';
    if (parse_unsigned(first, &range->first) < 0 ||
        parse_unsigned(dash ? dash + 1 : first, &range->last) < 0 || range->last < range->first)
        return failure(EINVAL, "'%.100s' is neither a number nor a range such as 0-3", word);
    return 0;
}

int range_list_parse(struct range_list *list, const char *typed)
{
    CLEANUP(name_list_release) struct name_list words = {0};

    TRY(name_list_parse(&words, typed));
    list->is_given = words.is_given;
    vec_each(word, &words.names) {
        struct range range;
        TRY(parse_range(*word, &range));
        TRY(vec_push(&list->ranges, range));
    }
    range_list_finish(list);
    return 0;
}

static int compare_ranges(const void *a, const void *b)
{
    return COMPARE(((const struct range *)a)->first, ((const struct range *)b)->first);
}

void range_list_finish(struct range_list *list)
{
    struct range *ranges = list->ranges.items;
    size_t count = 0;

    vec_sort(&list->ranges, compare_ranges);
    vec_each(range, &list->ranges) {
        if (count && range->first <= ranges[count - 1].last)
            ranges[count - 1].last = MAX(ranges[count - 1].last, range->last);
        else
            ranges[count++] = *range;
    }
    list->ranges.count = count;
}
