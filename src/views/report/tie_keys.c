#include "views/report/tie_keys.h"

enum {
    DETAILS_OF_TASKS = DETAIL_COMM | DETAIL_THREAD | DETAIL_PROCESS | DETAIL_CPU
};

/* Each is a label or a site, as the column has them. */
static int compare_values(const void *left, const void *right, void *context)
{
    const struct column *column = context;
    const void *a = *(const void *const *)left;
    const void *b = *(const void *const *)right;

    if (column->describe)
        return label_compare(a, b);
    return column->compare(&(struct entry_key){.site = a}, &(struct entry_key){.site = b});
}

static int number_places(const struct labeler *labeler, const struct column *column,
                         struct tie_column *tie)
{
    const struct intern_table *table =
        column->describe ? &labeler->labels[tie->label] : &labeler->frames.sites;
    uint32_t count = intern_count(table);
    AUTO_FREE const void **values = TRY_MEMORY(mem_zeroed(count, sizeof(*values)));
    uint32_t place = 0;

    tie->places = TRY_MEMORY(mem_zeroed(count, sizeof(*tie->places)));
    for (uint32_t id = 0; id < count; id++)
        values[id] = intern_at(table, id);
    qsort_r(values, count, sizeof(*values), compare_values, (void *)column);
    for (uint32_t i = 1; i < count; i++) {
        place += compare_values(&values[i - 1], &values[i], (void *)column) != 0;
        tie->places[intern_id(values[i])] = place;
    }
    tie->bits = place ? 32 - (unsigned)__builtin_clz(place) : 0;
    return 0;
}

int tie_keys_make(struct tie_keys *keys, const struct labeler *labeler)
{
    const struct layout *layout = labeler->layout;
    unsigned bits = 0;

    for (size_t i = 1; i < layout->order.count; i++) {
        const struct column *column = layout->order.items[i];

        if (!column->describe && (!column->compare || column->details & DETAILS_OF_TASKS))
            break;
        TRY(vec_push(&keys->columns, (struct tie_column){layout_label_index(layout, column)}));
        TRY(number_places(labeler, column, vec_last(&keys->columns)));
        bits += vec_last(&keys->columns)->bits;
        if (bits > 64) {
            free(keys->columns.items[--keys->columns.count].places);
            break;
        }
    }
    return 0;
}

void tie_keys_release(struct tie_keys *keys)
{
    vec_each(tie, &keys->columns)
        free(tie->places);
    vec_release(&keys->columns);
}

uint64_t tie_key_of(const struct tie_keys *keys, const struct entry *entry)
{
    uint64_t key = 0;

    vec_each(tie, &keys->columns) {
        uint32_t id = tie->label == NO_LABEL ? entry->site_id
                                             : intern_id(entry->key.task->labels[tie->label]);
        key = key << tie->bits | tie->places[id];
    }
    return key;
}
