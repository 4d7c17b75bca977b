/* `list metric` and `list metricgroup`, in perf's layout. */
#include "cli/commands/list.h"

#include "base/map.h"
#include "stat/metric_catalog.h"

enum {
    BRACKET_INDENT = 8,
    LINE_WIDTH = 78,
};

#define WORD_ENDS " ,\t\r\n"

/* A metric has a row in each of its groups. One that has none is a group by itself. */
struct metric_row {
    const char *group;
    const struct vendor_metric *metric;
};

typedef VEC(struct metric_row) metric_rows;

static int compare_rows(const void *a, const void *b)
{
    const struct metric_row *x = a, *y = b;
    return strcmp(x->group, y->group) ?: COMPARE(x->metric, y->metric);
}

static int add_rows(const struct event_listing *listing, const struct vendor_metric *metric,
                    struct arena *strings, metric_rows *rows)
{
    const char *unit = listing->options->unit;
    char *groups = TRY_MEMORY(arena_strdup(strings, metric->groups));

    if (unit && strcmp(unit, *metric->pmu ? metric->pmu : "cpu") != 0)
        return 0;
    for (const char *group; (group = strsep(&groups, ";"));) {
        group += strspn(group, " ");
        group = *group ? group : metric->name;
        if (list_matches(listing, metric->name) || list_matches(listing, group))
            TRY(vec_push(rows, (struct metric_row){group, metric}));
    }
    return 0;
}

/* Breaks lines where perf does, and like it drops the blanks after a comma. */
static int add_bracketed(struct text *text, const char *words)
{
    AUTO_FREE char *copy = TRY_MEMORY(mem_strdup(words));
    size_t column = BRACKET_INDENT;
    char end = '\0';

    if (!*words)
        return 0;
    text_printf(text, "%*s", BRACKET_INDENT, "[");
    for (char *word = copy; *word; word += strspn(word, WORD_ENDS)) {
        size_t length = strcspn(word, WORD_ENDS);
        bool is_first = column == BRACKET_INDENT;

        if (end == '\n' || (!is_first && column + length >= LINE_WIDTH)) {
            text_printf(text, "%s\n%*s", end == ',' ? "," : "", BRACKET_INDENT, "");
            column = BRACKET_INDENT;
        } else if (!is_first) {
            text_add_char(text, end == ',' ? ',' : ' ');
            column++;
        }
        end = word[length];
        word[length] = '\0';
        text_add_name(text, word);
        column += length;
        word += length + !!end;
    }
    text_add(text, "]\n");
    return 0;
}

static void add_object(struct text *text, const struct metric_row *row)
{
    const struct vendor_metric *metric = row->metric;
    const char *const members[][2] = {
        {"MetricGroup", row->group},
        {"MetricName", metric->name},
        {"MetricExpr", metric->expression},
        {"MetricThreshold", metric->threshold},
        {"ScaleUnit", metric->scale_unit},
        {"BriefDescription", metric->description},
        {"PublicDescription", metric->long_description},
        {"Unit", *metric->pmu ? metric->pmu : "default_core"},
    };

    list_add_object(text, members, COUNT_OF(members));
}

static void add_group(const struct event_listing *listing, const char *group, bool has_metrics)
{
    const char *about = metric_catalog_describe_group(listing->tables, group);
    struct text *text = listing->output;

    text_add(text, has_metrics ? "\n" : "");
    text_add_name(text, group);
    text_add(text, has_metrics ? ":" : "");
    if (*about && !listing->options->no_descriptions) {
        text_add(text, " [");
        text_add_name(text, about);
        text_add_char(text, ']');
    }
    text_add_char(text, '\n');
}

static int add_metric(const struct event_listing *listing, const struct vendor_metric *metric)
{
    const struct list_options *options = listing->options;
    struct text *text = listing->output;

    text_add(text, "  ");
    text_add_name(text, metric->name);
    text_add_char(text, '\n');
    if (options->long_descriptions && *metric->long_description)
        TRY(add_bracketed(text, metric->long_description));
    else if (!options->no_descriptions)
        TRY(add_bracketed(text, metric->description));
    if (!options->with_encodings)
        return 0;
    TRY(add_bracketed(text, metric->expression));
    return add_bracketed(text, metric->threshold);
}

static bool starts_group(const metric_rows *rows, const struct metric_row *row)
{
    return row == rows->items || strcmp(row[-1].group, row->group) != 0;
}

/* A metric is described once under each heading, though several groups or kinds of core have it. */
static int add_text(const struct event_listing *listing, enum metric_listing parts,
                    const metric_rows *rows)
{
    CLEANUP(map_release) struct map seen = {0};

    if (rows->count)
        text_printf(listing->output, "\n%s:\n%s",
                    parts & LIST_METRIC_GROUPS ? "Metric Groups" : "Metrics",
                    parts == (LIST_METRICS | LIST_METRIC_GROUPS) ? "" : "\n");
    vec_each(row, rows) {
        uint64_t key = hash_bytes(row->metric->name, strlen(row->metric->name));

        if (parts & LIST_METRIC_GROUPS && starts_group(rows, row)) {
            add_group(listing, row->group, parts & LIST_METRICS);
            map_release(&seen);
        }
        if (parts & LIST_METRICS && !map_get(&seen, key)) {
            TRY(add_metric(listing, row->metric));
            TRY(map_put(&seen, key, true));
        }
    }
    return 0;
}

static int add_names(struct text *text, enum metric_listing parts, const metric_rows *rows)
{
    CLEANUP(map_release) struct map seen = {0};

    vec_each(row, rows) {
        uint64_t key = hash_bytes(row->metric->name, strlen(row->metric->name));

        if (parts & LIST_METRIC_GROUPS && starts_group(rows, row)) {
            text_add_name(text, row->group);
            text_add_char(text, ' ');
        }
        if (parts & LIST_METRICS && !map_get(&seen, key)) {
            text_add_name(text, row->metric->name);
            text_add_char(text, ' ');
            TRY(map_put(&seen, key, true));
        }
    }
    return 0;
}

int list_metrics(const struct event_listing *listing, enum metric_listing parts)
{
    AUTO_METRIC_CATALOG struct metric_catalog catalog = {0};
    CLEANUP(arena_release) struct arena strings = {0};
    AUTO_VEC metric_rows rows = {0};

    TRY(metric_catalog_load(&catalog, listing->tables));
    vec_each(metric, &catalog.metrics)
        TRY(add_rows(listing, metric, &strings, &rows));
    vec_sort(&rows, compare_rows);

    if (!listing->options->is_json)
        return listing->options->only_names ? add_names(listing->output, parts, &rows)
                                            : add_text(listing, parts, &rows);
    vec_each(row, &rows)
        add_object(listing->output, row);
    return 0;
}
