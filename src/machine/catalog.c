#include "machine/catalog.h"

#include "base/clock.h"
#include "format/extensions.h"
#include "symbols/build_id.h"
#include "symbols/container.h"
#include "symbols/held_files.h"
#include "symbols/identity.h"
#include "symbols/interpreted.h"
#include "symbols/jit_owner.h"
#include "symbols/jit_source.h"
#include "symbols/kernel_symbols.h"
#include "symbols/store.h"

#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

/* How long perf may take to start, and to read build-ids after the last sample. */
#define RECORDER_OVERHEAD (10 * NS_PER_SECOND)

enum {
    IDLE_SWEEPS_BEFORE_UNLOADING = 16
};

static const char KERNEL_NAME[] = "[kernel.kallsyms]";

struct catalog_entry {
    struct binary *binary;
    uint64_t idle_sweeps;
    uint64_t jit_version;           /* at the last sweep */
    struct container_member member; /* the last one that was looked up in it */
    char key[];
};

struct known_build_id {
    struct build_id build_id;
    struct binary *mapped_before; /* the id was known */
    struct identity latest;       /* of the files mapped under this path */
    bool was_replaced;            /* that one, before the id was read */
    uint64_t last_write;          /* to that one, if the recording has no stamp to go by */
    char path[];
};

static const char *last_component(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash && slash[1] ? slash + 1 : path;
}

static struct build_id build_id_from(const uint8_t *bytes, uint8_t size)
{
    struct build_id build_id = {.size = size};
    memcpy(build_id.bytes, bytes, size);
    return build_id;
}

/* A file with another id than the listed one got there after the list was made. */
static bool came_after_listing(const struct known_build_id *known)
{
    struct build_id present = {0};

    return known->build_id.size && build_id_of_file(known->path, &present) == 0 &&
           !build_id_equal(&present, &known->build_id);
}

/* perf reads ids when it has finished, from whatever file is at each path by then. */
static void note_identity(const struct catalog *catalog, struct known_build_id *known,
                          struct binary_spec *spec)
{
    uint64_t end = catalog->options->recorded_by;

    /* A mapping that was described from /proc lacks the generation. */
    if (identity_is_same_inode(&known->latest, &spec->identity) &&
        known->latest.device == spec->identity.device &&
        known->latest.stamp == spec->identity.stamp) {
        spec->identity = known->latest;
        return;
    }
    known->latest = spec->identity;
    known->last_write = spec->identity.stamp ? 0 : identity_last_write(spec);
    known->was_replaced =
        known->build_id.size &&
        identity_was_replaced(spec, end - MIN(end, catalog->duration + RECORDER_OVERHEAD), end) &&
        !came_after_listing(known);
}

/* Whether the file was written to during the recording, after a mapping at this time. */
static bool was_overwritten(const struct catalog *catalog, struct known_build_id *known,
                            uint64_t mapped_at)
{
    const struct symbol_options *options = catalog->options;
    const struct jit_evidence *clock = &options->jit_evidence;
    uint64_t latest = UINT64_MAX; /* that the mapping can have been, by CLOCK_REALTIME */

    if (!mapped_at || (options->recorded_by && known->last_write > options->recorded_by))
        return false;
    if (clock->is_from_this_boot)
        latest = clock->clock_start + mapped_at + clock->clock_error;
    /* The recording's mtime can lag by a tick, and so lie before its last sample. */
    if (options->recorded_by && mapped_at < catalog->last_time)
        latest =
            MIN(latest, options->recorded_by + FILE_CLOCK_TICK - (catalog->last_time - mapped_at));
    if (known->last_write > latest && came_after_listing(known))
        known->last_write = 0;
    return known->last_write > latest;
}

/* `mapped_at` is 0 if it is not known. */
static int find_entry(struct catalog *catalog, struct binary_spec spec, uint64_t mapped_at,
                      struct catalog_entry **found)
{
    struct known_build_id *known =
        TRY_MEMORY(intern(&catalog->build_ids, spec.path, strlen(spec.path)));

    if (spec.identity.inode)
        note_identity(catalog, known, &spec);
    if (spec.identity.inode && was_overwritten(catalog, known, mapped_at))
        spec.identity.stamp = STAMP_OF_NO_FILE;

    /* A binary that learned its id late stays under the key that has none. */
    bool takes_listed_id = !spec.build_id.size && !spec.member_start && !identity_is_lost(&spec);
    if (takes_listed_id && !known->mapped_before && !known->was_replaced)
        spec.build_id = known->build_id;

    struct text *key = &catalog->key;
    key->size = 0;
    text_add_char(key, (char)spec.kind);
    text_add_bytes(key, &spec.build_id, sizeof(spec.build_id));
    text_add_bytes(key, &spec.fingerprint, sizeof(spec.fingerprint));
    text_add_bytes(key, &spec.member_start, sizeof(spec.member_start));
    text_add_bytes(key, &spec.size, sizeof(spec.size));
    text_add_bytes(key, &spec.anchor_address, sizeof(spec.anchor_address));
    if (!spec.build_id.size)
        text_add_bytes(key, &spec.identity, sizeof(spec.identity));
    if (spec.kind == BINARY_JIT || spec.kind == BINARY_JIT_DUMP)
        text_add_bytes(key, &spec.process, sizeof(spec.process));
    text_add(key, spec.path);
    TRY(text_status(key));

    struct catalog_entry *entry = TRY_MEMORY(intern(&catalog->binaries, key->bytes, key->size));
    if (!entry->binary) {
        if (!spec.build_id.size && !spec.identity.inode)
            spec.build_id = known->build_id;
        spec.is_shown_by_name = spec.kind == BINARY_MODULE && !known->build_id.size &&
                                !catalog->options->shows_kernel_path;
        TRY(binary_new(&spec, catalog->options, &entry->binary));
        if (spec.kind == BINARY_KERNEL && catalog->options->shows_kernel_path)
            TRY(binary_take_file_path(entry->binary));
        if (takes_listed_id && !known->build_id.size)
            known->mapped_before = entry->binary;
    }
    *found = entry;
    return 0;
}

int catalog_find(struct catalog *catalog, struct binary_spec spec, struct binary **binary)
{
    struct catalog_entry *entry;

    TRY(find_entry(catalog, spec, 0, &entry));
    *binary = entry->binary;
    return 0;
}

/* `perf inject --jit` writes its files after the recording, and makes their generation up. */
static bool is_made_by_inject(const struct mmap_record *mmap)
{
    return mmap->inode_generation == 1 && starts_with(last_component(mmap->path), "jitted-");
}

/* Each ELF file in a container is a binary of its own. */
static int map_file(struct catalog *catalog, struct binary_spec spec,
                    const struct mmap_record *mmap, struct mapping *mapping)
{
    struct catalog_entry *entry;

    TRY(find_entry(catalog, spec, is_made_by_inject(mmap) ? 0 : mmap->time, &entry));
    const struct binary_spec *file = binary_spec(entry->binary);
    mapping->binary = entry->binary;
    if (file->build_id.size || !(mmap->protection & PROT_EXEC) || !mmap->offset)
        return 0;
    if (!container_member_has_code_at(&entry->member, mmap->offset))
        TRY(container_find_member(file, catalog->options, mmap->offset, &entry->member));
    if (!entry->member.start)
        return 0;

    spec.member_start = entry->member.start;
    mapping->offset -= spec.member_start;
    return catalog_find(catalog, spec, &mapping->binary);
}

static bool is_module_path(const char *path)
{
    const char *suffix = strstr(last_component(path), ".ko");
    return suffix && (suffix[3] == '\0' || suffix[3] == '.');
}

int catalog_add_build_ids(struct catalog *catalog, struct cursor entries)
{
    for (struct build_id_record entry; build_id_record_take(&entries, &entry);) {
        if (entry.cpumode == PERF_RECORD_MISC_GUEST_KERNEL ||
            entry.cpumode == PERF_RECORD_MISC_GUEST_USER)
            continue;

        struct known_build_id *known =
            TRY_MEMORY(intern(&catalog->build_ids, entry.path, strlen(entry.path)));
        if (!known->build_id.size)
            known->build_id = build_id_from(entry.build_id, entry.build_id_size);
        if (known->mapped_before)
            binary_set_build_id(known->mapped_before, &known->build_id);

        /* A recorder that found the kernel's image lists the kernel under that file's path. */
        if (entry.cpumode == PERF_RECORD_MISC_KERNEL && !catalog->kernel_path &&
            (entry.path[0] == '[' ? starts_with(entry.path, KERNEL_NAME)
                                  : !is_module_path(entry.path) && strchr(entry.path, '/')))
            catalog->kernel_path = known->path;
    }
    return 0;
}

bool catalog_lists_build_id(struct catalog *catalog, const char *path)
{
    const struct known_build_id *known = intern_find(&catalog->build_ids, path, strlen(path));
    return known && known->build_id.size;
}

int catalog_init(struct catalog *catalog, const struct header *header,
                 const struct symbol_options *options)
{
    const struct binary_spec unknown = {BINARY_UNMAPPED, "[unknown]", "[unknown]"};
    struct cursor times = header_feature(header, FEATURE_SAMPLE_TIME);
    uint64_t first_time = cursor_u64(&times);
    uint64_t last_time = cursor_u64(&times);

    *catalog = (struct catalog){.options = options,
                                .duration = last_time - first_time,
                                .last_time = MAX(last_time, options->exited_at)};
    intern_init(&catalog->binaries, offsetof(struct catalog_entry, key));
    intern_init(&catalog->build_ids, offsetof(struct known_build_id, path));
    TRY(catalog_add_build_ids(catalog, header_feature(header, FEATURE_BUILD_ID)));
    return catalog_find(catalog, unknown, &catalog->unknown);
}

void catalog_release(struct catalog *catalog)
{
    for (uint32_t id = 0; id < intern_count(&catalog->binaries); id++) {
        struct catalog_entry *entry = intern_at(&catalog->binaries, id);
        if (entry->binary)
            binary_free(entry->binary);
    }
    intern_release(&catalog->binaries);
    intern_release(&catalog->build_ids);
    text_release(&catalog->key);
}

static bool jit_has_written(struct catalog_entry *entry)
{
    uint64_t earlier = entry->jit_version;

    if (binary_is_jit(entry->binary))
        entry->jit_version = jit_source_version(entry->binary);
    return entry->jit_version != earlier;
}

static int refresh_entry(const struct catalog *catalog, struct catalog_entry *entry, uint64_t use,
                         bool keeps_names)
{
    const struct binary_spec *spec = binary_spec(entry->binary);

    entry->idle_sweeps = use == BINARY_IS_SAMPLED ? 0 : entry->idle_sweeps + 1;
    if (use && spec->kind == BINARY_FILE && catalog->options->held)
        held_files_touch(catalog->options->held, store_name_of(spec).text);

    bool is_idle =
        entry->idle_sweeps == IDLE_SWEEPS_BEFORE_UNLOADING && spec->kind != BINARY_KERNEL;
    return is_idle || (use && jit_has_written(entry)) ? binary_unload(entry->binary, keeps_names)
                                                      : 0;
}

int catalog_sweep(struct catalog *catalog, const struct map *uses, bool keeps_names)
{
    CLEANUP(catalog_release)
    struct catalog old = {.binaries = catalog->binaries, .build_ids = catalog->build_ids};

    catalog->unproved_kernel = NULL;
    intern_init(&catalog->binaries, old.binaries.key_offset);
    intern_init(&catalog->build_ids, old.build_ids.key_offset); /* mappings bring their own */
    for (uint32_t id = 0; id < intern_count(&old.binaries); id++) {
        struct catalog_entry *entry = intern_at(&old.binaries, id);
        uint64_t use = map_get(uses, (uintptr_t)entry->binary);
        if (!use && !keeps_names && entry->binary != catalog->unknown)
            continue;

        struct catalog_entry *kept =
            TRY_MEMORY(intern(&catalog->binaries, entry->key, intern_key_size(entry)));
        *kept = *entry;
        entry->binary = NULL;
        TRY(refresh_entry(catalog, kept, use, keeps_names));
    }
    return 0;
}

struct binary_spec spec_of_mapping(enum binary_kind kind, const struct mmap_record *mmap)
{
    struct binary_spec spec = {kind, mmap->path, last_component(mmap->path)};
    spec.fingerprint = kind == BINARY_FILE ? mmap->fingerprint : 0;
    if (mmap->build_id)
        spec.build_id = build_id_from(mmap->build_id, mmap->build_id_size);
    else if (kind == BINARY_FILE) /* perk puts a stamp beside the kernel's 32 bits of generation */
        spec.identity = (struct identity){makedev(mmap->major, mmap->minor), mmap->inode,
                                          mmap->inode_generation, mmap->inode_generation >> 32};
    if (is_made_by_inject(mmap))
        spec.identity.generation = 0;
    return spec;
}

bool path_is_anonymous(const char *path)
{
    return strcmp(path, "//anon") == 0 || strcmp(path, "[heap]") == 0 ||
           starts_with(path, "/dev/zero") || starts_with(path, "/anon_hugepage") ||
           starts_with(path, "[stack") || starts_with(path, "/SYSV");
}

/* A file without a header names no release, but its kernel may lie where the running one does. */
static int prove_vdso(struct catalog *catalog, struct binary_spec *spec)
{
    const char *release = catalog->options->recorded_kernel_release;

    if ((release && release[0]) || spec->build_id.size)
        return 0;
    if (catalog->unproved_kernel &&
        is_running_at_recorded_address(binary_spec(catalog->unproved_kernel), catalog->options))
        TRY(build_id_of_running_vdso(&catalog->proved_vdso));
    catalog->unproved_kernel = NULL;
    spec->build_id = catalog->proved_vdso;
    return 0;
}

int catalog_map_user(struct catalog *catalog, const struct mmap_record *mmap,
                     struct mapping *mapping)
{
    struct binary_spec spec =
        spec_of_mapping(mmap->path[0] == '[' ? BINARY_NONE : BINARY_FILE, mmap);
    size_t label_size = interpreted_label_size(mmap->path);
    char label[32];

    *mapping = mapping_with_size(mmap->start, mmap->size, mmap->offset);
    if (strcmp(mmap->path, "[vdso]") == 0) {
        spec.kind = BINARY_VDSO;
        mapping->offset = 0;
        TRY(prove_vdso(catalog, &spec));
    } else if (starts_with(mmap->path, IMPORTED_PATH_PREFIX)) {
        spec.kind = BINARY_JIT;
    } else if (label_size) {
        snprintf(label, sizeof(label), "%.*s", (int)label_size, mmap->path);
        spec.kind = BINARY_INTERPRETED;
        spec.short_name = label;
    } else if (path_is_anonymous(mmap->path)) {
        spec.kind = BINARY_NONE;
        spec.identity = mmap->flags & MAP_SHARED
                            ? (struct identity){spec.identity.device, spec.identity.inode}
                            : (struct identity){0};
        mapping->offset = mmap->start;
    }
    /* A private mapping of a file gets pages of its own by writing. PERF_RECORD_MMAP says neither.
     */
    mapping->is_shared = mmap->flags & MAP_SHARED || (spec.kind == BINARY_FILE && mmap->flags &&
                                                      !(mmap->protection & PROT_WRITE));
    mapping->origin = mmap->start - mmap->offset;
    return spec.kind == BINARY_FILE ? map_file(catalog, spec, mmap, mapping)
                                    : catalog_find(catalog, spec, &mapping->binary);
}

static int map_kernel_image(struct catalog *catalog, const struct mmap_record *mmap,
                            struct mapping *mapping)
{
    struct binary_spec spec = spec_of_mapping(BINARY_KERNEL, mmap);
    const char *bracket = strchr(mmap->path, ']');

    spec.path = catalog->kernel_path ?: KERNEL_NAME;
    spec.short_name = strstr(spec.path, "vmlinux") ? "[kernel.vmlinux]" : last_component(spec.path);
    spec.anchor_symbol = bracket ? bracket + 1 : "";
    spec.anchor_address = mmap->offset;
    spec.size = mmap->size;

    /* A recorder that could not read kernel addresses leaves the range empty. */
    *mapping = mapping_with_size(mmap->start, mmap->start || mmap->size ? mmap->size : UINT64_MAX,
                                 mmap->start);
    TRY(catalog_find(catalog, spec, &mapping->binary));
    catalog->kernel = catalog->unproved_kernel = mapping->binary;
    return 0;
}

/* /lib/modules/6.1/snd-hda.ko.xz is called [snd_hda]. */
static int map_module(struct catalog *catalog, const struct mmap_record *mmap,
                      struct mapping *mapping)
{
    struct binary_spec spec = spec_of_mapping(BINARY_MODULE, mmap);
    char name[NAME_MAX + 3];

    if (is_module_path(mmap->path)) {
        int length = (int)(strstr(spec.short_name, ".ko") - spec.short_name);
        snprintf(name, sizeof(name), "[%.*s]", length, spec.short_name);
        for (char *dash = name; (dash = strchr(dash, '-'));)
            *dash = '_';
        spec.short_name = name;
    }
    spec.size = mmap->size;
    spec.anchor_address = mmap->start;
    *mapping = mapping_with_size(mmap->start, mmap->size, 0);
    return catalog_find(catalog, spec, &mapping->binary);
}

int catalog_map_kernel(struct catalog *catalog, const struct mmap_record *mmap,
                       struct mapping *mapping)
{
    *mapping = (struct mapping){0};
    if (starts_with(mmap->path, "[kernel.kallsyms"))
        return map_kernel_image(catalog, mmap, mapping);
    return mmap->path[0] == '/' || mmap->path[0] == '[' ? map_module(catalog, mmap, mapping) : 0;
}

int catalog_map_ksymbol(struct catalog *catalog, const struct ksymbol_record *ksymbol,
                        struct mapping *mapping)
{
    const struct binary_spec spec = {BINARY_KSYMBOL, ksymbol->name, ksymbol->name,
                                     .size = ksymbol->size};

    *mapping = mapping_with_size(ksymbol->start, ksymbol->size, 0);
    return catalog_find(catalog, spec, &mapping->binary);
}
