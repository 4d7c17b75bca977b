#include "stat/totals.h"

#include "base/file.h"
#include "base/path.h"
#include "format/feature_text.h"

#include <math.h>
#include <stdio.h>

static void series_add(struct series *series, double value)
{
    double deviation = value - series->mean;
    series->mean += deviation / (double)++series->count;
    series->squared_deviations += deviation * (value - series->mean);
}

double series_error(const struct series *series)
{
    double count = (double)series->count;
    return series->count > 1 ? sqrt(series->squared_deviations / (count - 1) / count) : 0;
}

double series_spread(const struct series *series)
{
    return series->mean > 0 ? 100 * series_error(series) / series->mean : 0;
}

const char *count_cell_absence(const struct count_cell *cell, const struct stat_event *event)
{
    if (!cell->values.count)
        return event->readings.count ? "<not counted>" : "<not supported>";
    return cell->values.mean == 0 && stat_event_is_blind(event) ? "<not counted>" : NULL;
}

bool counts_need_topology(const struct counts *counts, enum split split)
{
    vec_each(event, &counts->events) {
        if (split == SPLIT_CPU && stat_event_is_per_core(event))
            return true;
    }
    return split_needs_topology(split);
}

static int read_nodes(struct totals *totals, struct cursor cursor)
{
    for (uint32_t left = cursor_u32(&cursor); left && !cursor.overrun; left--) {
        struct numa_node node = feature_numa_node(&cursor);
        AUTO_CPU_LIST struct cpu_list cpus = {0};

        TRY(cpu_list_parse(&cpus, node.cpus));
        vec_each(cpu, &cpus.numbers)
            if ((size_t)*cpu < totals->positions.count)
                totals->positions.items[*cpu].node = (int)node.number;
    }
    return 0;
}

int totals_read_topology(struct totals *totals, const struct header *header)
{
    struct cpu_topology topology = header_cpu_topology(header);

    if (!cursor_left(&topology.ids))
        return failure(ENODATA, "the layout of the CPUs is not known; use -A to tell them apart");
    while (cursor_left(&topology.ids)) {
        int core = (int)cursor_u32(&topology.ids);
        int socket = (int)cursor_u32(&topology.ids);
        int die = (int)cursor_u32(&topology.die_ids);
        TRY(vec_push(&totals->positions, (struct cpu_position){socket, MAX(die, 0), core}));
    }
    return read_nodes(totals, header_feature(header, FEATURE_NUMA_TOPOLOGY));
}

/* The number that a file of the CPU starts with, or -1. */
static int read_cpu_number(int cpu, const char *folder, const char *file)
{
    char line[32];
    struct formatted_path path =
        format_path("%s/devices/system/cpu/cpu%d/%s/%s", sysfs_root(), cpu, folder, file);

    return file_read_line(path.text, line, sizeof(line)) < 0 ? -1 : (int)strtol(line, NULL, 10);
}

static void find_cache(struct cpu_position *at, int cpu, unsigned wanted_level)
{
    for (int index = 0;; index++) {
        struct formatted_path folder = format_path("cache/index%d", index);
        int level = read_cpu_number(cpu, folder.text, "level");

        if (level < 0)
            return;
        if (level > at->cache_level && (!wanted_level || level == (int)wanted_level)) {
            at->cache_level = level;
            at->cache = read_cpu_number(cpu, folder.text, "shared_cpu_list");
        }
    }
}

int totals_read_sharing(struct totals *totals, enum split split, unsigned level)
{
    bool has_cache = false;

    vec_each(at, &totals->positions) {
        int cpu = (int)(at - totals->positions.items);

        at->cluster = read_cpu_number(cpu, "topology", "cluster_id");
        at->cache = -1;
        find_cache(at, cpu, level);
        has_cache |= at->cache >= 0;
    }
    if (split == SPLIT_CACHE && !has_cache)
        return failure(ENODATA, "sysfs lists no such cache; try another level, or --per-core");
    return 0;
}

/* A number of -1, for a socket that is not known, sorts first. */
static uint64_t position_key(int socket, int die, int core)
{
    return (uint64_t)(uint16_t)(socket + 1U) << 48 | (uint64_t)(uint16_t)die << 32 | (uint32_t)core;
}

static struct bucket describe_bucket(const struct totals *totals, enum split split,
                                     const struct target *target, const struct reading *reading)
{
    struct cpu_position at = (size_t)reading->cpu < totals->positions.count
                                 ? totals->positions.items[reading->cpu]
                                 : (struct cpu_position){0};
    struct bucket bucket = {.cpu = reading->cpu};
    char *label = bucket.label;
    size_t size = sizeof(bucket.label);

    switch (split) {
    case SPLIT_NONE:
        break;
    case SPLIT_CPU:
        bucket.key = (uint32_t)reading->cpu;
        snprintf(label, size, "CPU%d", reading->cpu);
        break;
    case SPLIT_CORE:
        bucket.key = position_key(at.socket, at.die, at.core);
        snprintf(label, size, "S%d-D%d-C%d", at.socket, at.die, at.core);
        break;
    case SPLIT_CLUSTER:
        bucket.key = position_key(at.socket, at.die, at.cluster);
        snprintf(label, size, "S%d-D%d-CLS%d", at.socket, at.die, at.cluster);
        break;
    case SPLIT_CACHE:
        bucket.key = position_key(at.socket, at.die, at.cache);
        snprintf(label, size, "S%d-D%d-L%d-ID%d", at.socket, at.die, at.cache_level, at.cache);
        break;
    case SPLIT_DIE:
        bucket.key = position_key(at.socket, at.die, 0);
        snprintf(label, size, "S%d-D%d", at.socket, at.die);
        break;
    case SPLIT_SOCKET:
        bucket.key = position_key(at.socket, 0, 0);
        snprintf(label, size, "S%d", at.socket);
        break;
    case SPLIT_NODE:
        bucket.key = (uint32_t)at.node;
        snprintf(label, size, "N%d", at.node);
        break;
    case SPLIT_THREAD:
        if (reading->thread >= 0) {
            const struct target_thread *thread = &target->threads.items[reading->thread];
            bucket.key = (uint32_t)thread->tid;
            snprintf(label, size, "%s-%d", thread->name, thread->tid);
        } else {
            snprintf(label, size, "all");
        }
        break;
    }
    return bucket;
}

static struct bucket *find_bucket(struct totals *totals, const struct counts *counts,
                                  const struct reading *reading)
{
    struct bucket wanted = describe_bucket(totals, totals->split, &counts->target, reading);
    struct bucket *bucket = map_get_pointer(&totals->buckets_by_key, wanted.key);
    if (bucket)
        return bucket;

    if (vec_reserve(&totals->buckets, 1) < 0)
        return NULL;
    bucket = mem_zeroed(1, sizeof(*bucket) + counts->events.count * sizeof(struct count_cell));
    if (!bucket)
        return NULL;
    *bucket = wanted;
    totals->buckets.items[totals->buckets.count++] = bucket;
    return map_put_pointer(&totals->buckets_by_key, wanted.key, bucket) < 0 ? NULL : bucket;
}

/* Some counters can be seen to step back. */
static uint64_t growth(uint64_t now, uint64_t before)
{
    return now > before ? now - before : 0;
}

static void take_count(struct reading *reading, bool is_interval)
{
    struct count now = reading->total, before = is_interval ? reading->reported : (struct count){0};

    reading->latest =
        (struct count){growth(now.value, before.value), growth(now.enabled, before.enabled),
                       growth(now.running, before.running)};
    if (is_interval)
        reading->reported = now;
}

/* Each counter is scaled by its own share of the time, which differs from CPU to CPU. */
static void add_count(struct count_cell *cell, const struct reading *reading, bool scales)
{
    struct count count = reading->latest;
    double value = (double)count.value;

    cell->places++;
    cell->enabled += count.enabled;
    cell->running += count.running;
    cell->possible += reading->possible;
    if (!count.running && !count.value) /* some kernels keep no times for the root cgroup */
        return;
    if (scales && count.running && count.running < reading->possible)
        value = round(value * (double)reading->possible / (double)count.running);
    cell->sum += value;
    cell->has_counted = true;
}

static bool are_siblings(const struct totals *totals, int a, int b)
{
    const struct cpu_position *at = totals->positions.items;

    if ((size_t)a >= totals->positions.count || (size_t)b >= totals->positions.count)
        return a == b;
    return at[a].core == at[b].core && at[a].die == at[b].die && at[a].socket == at[b].socket;
}

static void add_to_siblings(const struct totals *totals, size_t event,
                            const struct reading *reading)
{
    vec_each(bucket, &totals->buckets) {
        if (are_siblings(totals, (*bucket)->cpu, reading->cpu))
            add_count(&(*bucket)->cells[event], reading, !totals->no_scale);
    }
}

bool totals_describe_core(const struct totals *totals, const struct bucket *bucket,
                          char label[BUCKET_LABEL_SIZE])
{
    struct bucket core = describe_bucket(totals, SPLIT_CORE, NULL, &(struct reading){bucket->cpu});

    memcpy(label, core.label, sizeof(core.label));
    vec_each(other, &totals->buckets) {
        if ((*other)->cpu < bucket->cpu && are_siblings(totals, (*other)->cpu, bucket->cpu))
            return false;
    }
    return true;
}

/* So that events which are not supported have somewhere to be shown. */
static int add_target_buckets(struct totals *totals, const struct counts *counts)
{
    vec_each(cpu, &counts->target.cpus.numbers)
        TRY_MEMORY(find_bucket(totals, counts, &(struct reading){.cpu = *cpu, .thread = -1}));
    for (size_t thread = 0; thread < counts->target.threads.count; thread++)
        TRY_MEMORY(
            find_bucket(totals, counts, &(struct reading){.cpu = -1, .thread = (int)thread}));
    if (!totals->buckets.count)
        TRY_MEMORY(find_bucket(totals, counts, &(struct reading){-1, -1}));
    return 0;
}

static int compare_buckets(const void *a, const void *b)
{
    return COMPARE((*(struct bucket *const *)a)->key, (*(struct bucket *const *)b)->key);
}

int totals_add(struct totals *totals, struct counts *counts, bool is_interval, uint64_t elapsed)
{
    vec_each(bucket, &totals->buckets) {
        struct count_cell *cell = (*bucket)->cells;
        for (size_t i = 0; i < counts->events.count; i++, cell++)
            *cell = (struct count_cell){cell->values, cell->enabled, cell->running, cell->possible};
    }
    vec_each(event, &counts->events) {
        vec_each(reading, &event->readings) {
            take_count(reading, is_interval);
            if (event->spec->is_snapshot)
                reading->latest.value = reading->total.value;
        }
    }
    TRY(core_kinds_share_time(counts));
    TRY(add_target_buckets(totals, counts));
    vec_each(event, &counts->events) {
        vec_each(reading, &event->readings) {
            struct bucket *bucket = TRY_MEMORY(find_bucket(totals, counts, reading));

            if (event->spec->tool)
                totals->tool_bucket = bucket;
            if (totals->split == SPLIT_CPU && stat_event_is_per_core(event))
                add_to_siblings(totals, event->owner, reading);
            else
                add_count(&bucket->cells[event->owner], reading, !totals->no_scale);
        }
    }
    vec_each(bucket, &totals->buckets) {
        struct count_cell *cell = (*bucket)->cells;
        for (size_t i = 0; i < counts->events.count; i++, cell++)
            if (cell->has_counted)
                series_add(&cell->values, cell->sum);
    }
    series_add(&totals->elapsed, (double)elapsed);
    vec_sort(&totals->buckets, compare_buckets);
    return 0;
}

void totals_clear(struct totals *totals)
{
    vec_each(bucket, &totals->buckets)
        free(*bucket);
    vec_release(&totals->buckets);
    map_release(&totals->buckets_by_key);
    totals->tool_bucket = NULL;
    totals->elapsed = (struct series){0};
}
