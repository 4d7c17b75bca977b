/* Finds the files behind a binary, and checks that they are the ones that ran. */
#include "symbols/image.h"

#include "base/hash.h"
#include "base/lack_of_memory.h"
#include "base/path.h"
#include "symbols/binary_internal.h"
#include "symbols/build_id.h"
#include "symbols/fingerprint.h"
#include "symbols/identity.h"
#include "symbols/search.h"
#include "symbols/store.h"
#include "symbols/symbol_text.h"

#include <fts.h>
#include <zlib.h>

#define DEBUG_ROOT "/usr/lib/debug"

/* A search tries one place after another, and keeps the first file that is the wanted one. */
struct search {
    const struct symbol_options *options;
    struct image *found;
    struct build_id build_id;
    uint32_t checksum;              /* of the whole file; decides when there is no build-id */
    const struct binary_spec *spec; /* of a program or library, or NULL */
    Elf *code;                      /* the file whose debug file is wanted, or NULL */
    bool wants_debug;
    bool takes_any; /* there is nothing to tell the wanted file by */
    int result;
};

static int add_to_checksum(void *checksum, const void *bytes, size_t size)
{
    *(uLong *)checksum = crc32_z(*(uLong *)checksum, bytes, size);
    return 0;
}

static bool is_of_the_program(const struct search *search, const struct image *image)
{
    if (search->code)
        return fingerprint_fits_debug_file(search->spec->fingerprint, search->code, image->elf);
    return !search->spec || !search->spec->fingerprint ||
           fingerprints_agree(search->spec->fingerprint,
                              fingerprint_of_copy(image->elf, search->spec->fingerprint));
}

/* Returns 1 or 0. */
static int is_wanted(const struct search *search, const struct image *image)
{
    Elf *elf = image->elf;
    struct elf_section section;

    if (search->wants_debug && !elf_has_dwarf(elf) && !elf_has_symtab(elf) &&
        !section_named(elf, ".debug_str", &section))
        return false;
    if (elf_has_symtab(search->code) && !elf_has_dwarf(elf) && elf_lacks_locals(elf))
        return false;
    /* A debug file has the build-id of its program, but neither its code nor its offsets. */
    if (!search->wants_debug && section_of_text(elf, &section) &&
        section.header.sh_type == SHT_NOBITS)
        return false;
    if (search->build_id.size) {
        struct build_id build_id = build_id_of_elf(elf);
        return build_id_equal(&build_id, &search->build_id) && is_of_the_program(search, image);
    }
    if (search->takes_any)
        return true;

    uLong checksum = 0;
    int result = image_send(image, &(struct sink){add_to_checksum, &checksum});
    return result < 0 ? only_memory_failure(result) : checksum == search->checksum;
}

/* `result` is that of opening the file. */
static void search_judge(struct search *search, int result)
{
    int verdict =
        search->found->elf ? is_wanted(search, search->found) : only_memory_failure(result);

    search->result = MIN(verdict, 0);
    if (verdict <= 0)
        image_close(search->found);
}

/* After a failure, a further attempt would replace its message. */
static bool is_over(const struct search *search)
{
    return search->found->elf || search->result < 0;
}

PRINTF_LIKE(2) static void search_try(struct search *search, const char *format, ...)
{
    char path[PATH_MAX];
    va_list arguments;

    if (is_over(search))
        return;

    va_start(arguments, format);
    int length = vsnprintf(path, sizeof(path), format, arguments);
    va_end(arguments);
    if (length < 0 || length >= PATH_MAX)
        return;

    bool is_packed = ends_with(path, ".ko.xz") || ends_with(path, ".ko.zst");
    uint64_t start = search->spec && !search->code ? search->spec->member_start : 0;
    search_judge(search, is_packed ? image_open_packed_path(path, search->found)
                                   : image_open_part(path, FILE_OF_ANYONE, start, search->found));
}

bool perf_cache_folder(char path[PATH_MAX])
{
    const char *chosen = secure_getenv("PERF_BUILDID_DIR");
    const char *home = secure_getenv("HOME");

    return (chosen || home) &&
           snprintf(path, PATH_MAX, "%s%s", chosen ?: home, chosen ? "" : "/.debug") < PATH_MAX;
}

bool perf_cache_path(const struct build_id *build_id, const char *file, char path[PATH_MAX])
{
    struct build_id_text id = build_id_text(build_id);
    char folder[PATH_MAX];

    return build_id->size && perf_cache_folder(folder) &&
           snprintf(path, PATH_MAX, "%s/.build-id/%.2s/%s/%s", folder, id.digits, id.digits + 2,
                    file) < PATH_MAX;
}

bool kcore_folder_path(const struct symbol_options *options, const char *file, char path[PATH_MAX])
{
    return options->recording_path &&
           snprintf(path, PATH_MAX, "%s/kcore_dir/%s", options->recording_path, file) < PATH_MAX &&
           access(path, R_OK) == 0;
}

/* What goes before a path of the recorded machine. */
static const char *root_of(const struct search *search)
{
    return search->options->symfs ?: "";
}

/* Every file below a folder, or only those of a module. */
static void search_tree(struct search *search, const char *folder, const char *module)
{
    if (is_over(search))
        return;

    char *roots[] = {(char *)folder, NULL};
    FTS *tree = fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT, NULL);
    if (!tree) {
        search->result = errno == ENOMEM ? out_of_memory() : search->result;
        return;
    }
    for (FTSENT *entry; !search->found->elf && (entry = fts_read(tree));) {
        const char *name = entry->fts_name, *suffix = strstr(name, ".ko");

        if (!module || (suffix && module_has_name(module, name, (size_t)(suffix - name))))
            search_try(search, "%s", entry->fts_path);
    }
    fts_close(tree);
}

/* By the names that a build-id gives, then by the file's own, then every file for its build-id. */
static void search_symbol_dir(struct search *search, const char *path)
{
    const char *folder = search->options->symbol_dir;
    struct build_id_text id = build_id_text(&search->build_id);

    if (!folder)
        return;
    if (search->build_id.size)
        search_try(search, "%s/.build-id/%.2s/%s%s", folder, id.digits, id.digits + 2,
                   search->wants_debug ? ".debug" : "");
    if (search->wants_debug)
        search_try(search, "%s/%s.debug", folder, basename(path));
    search_try(search, "%s/%s", folder, basename(path));
    if (search->build_id.size)
        search_tree(search, folder, NULL);
}

static void search_servers(struct search *search)
{
    if (is_over(search) || !search->options->recording_path)
        return;

    AUTO_FREE char *path =
        debuginfod_fetch(&search->build_id, search->wants_debug ? IMAGE_DEBUG : IMAGE_CODE,
                         search->options->notifier);
    if (path)
        search_try(search, "%s", path);
}

static void search_perf_cache(struct search *search, const char *file)
{
    char path[PATH_MAX];

    if (perf_cache_path(&search->build_id, file, path))
        search_try(search, "%s", path);
}

static void search_debug_by_id(struct search *search, struct store_name kept)
{
    struct build_id_text id = build_id_text(&search->build_id);

    if (search->build_id.size)
        search_try(search, "%s" DEBUG_ROOT "/.build-id/%.2s/%s.debug", root_of(search), id.digits,
                   id.digits + 2);
    search_perf_cache(search, "debug");
    if (!is_over(search))
        search_judge(search, store_open(search->options, kept.text, 0, search->found));
}

static void search_debug_by_link(struct search *search, Elf *code, const char *path)
{
    struct cursor link = section_bytes_named(code, ".gnu_debuglink");
    const char *slash = strrchr(path, '/');
    const char *name = cursor_string(&link);
    cursor_take(&link, 3 - strlen(name) % 4);
    search->checksum = cursor_u32(&link);
    if (link.overrun || !slash)
        return;

    int folder_length = (int)(slash - path);
    search_try(search, "%s%.*s/%s", root_of(search), folder_length, path, name);
    search_try(search, "%s%.*s/.debug/%s", root_of(search), folder_length, path, name);
    search_try(search, "%s" DEBUG_ROOT "%.*s/%s", root_of(search), folder_length, path, name);
    if (search->options->symbol_dir)
        search_try(search, "%s/%s", search->options->symbol_dir, name);
}

void binary_note_once(struct binary *binary, const char *format, ...)
{
    AUTO_TEXT struct text path = {0};
    char trouble[256];
    va_list arguments;

    if (atomic_exchange(&binary->mismatch_noted, true))
        return;
    va_start(arguments, format);
    vsnprintf(trouble, sizeof(trouble), format, arguments);
    va_end(arguments);
    text_add_name(&path, binary->spec.path);
    notify(binary->options->notifier, "%s %s", text_string(&path), trouble);
}

static void note_change(void *binary)
{
    binary_note_once(binary,
                     "changed while it was being read, so some of its names may be missing");
}

enum verdict {
    IS_ANOTHER,
    IS_NAMESAKE, /* another, with the same build-id */
    IS_UNPROVED, /* `cp -p` and chmod leave the same times */
    IS_STRIPPED_COPY,
    IS_RECORDED_ONE,
};

static void note_mismatch(struct binary *binary, enum verdict verdict)
{
    const struct build_id *id = &binary->spec.build_id;

    if (identity_is_lost(&binary->spec))
        binary_note_once(
            binary,
            "was overwritten during the recording, or its times were changed, so the functions of "
            "its earlier versions have no names; give each version a file of its own");
    else if (verdict == IS_UNPROVED)
        binary_note_once(
            binary,
            "was written to, or only moved or given another mode, since the recording, so its "
            "functions have no names; pass '--symfs /' if it is the same build, or record again");
    else
        binary_note_once(binary,
                         "is not the file that was recorded (%s%s), so its functions have no "
                         "names; %s, or record again",
                         verdict == IS_NAMESAKE ? "it is another program with the build-id "
                         : id->size             ? "build-id "
                                                : "by its inode or its age",
                         build_id_text(id).digits,
                         id->size ? "put that build back"
                                  : "pass '--symfs /' if it is the same build");
}

static enum verdict judge_file(const struct binary *binary, const struct image *image)
{
    const struct binary_spec *spec = &binary->spec;
    const struct symbol_options *options = binary->options;
    const char *release = options->recorded_kernel_release;

    if (!spec->build_id.size && spec->kind == BINARY_VDSO)
        return strcmp(spec->path, "[vdso]") == 0 && release && release[0] &&
                       is_running_release(options)
                   ? IS_RECORDED_ONE
                   : IS_ANOTHER;
    /* A copy under another root has another inode and age. */
    if (!spec->build_id.size && options->symfs)
        return identity_is_lost(spec) ? IS_ANOTHER : IS_RECORDED_ONE;

    struct file_facts facts = file_facts_of_image(image, spec);
    if (!identity_matches(spec, options->recorded_by, &facts))
        return identity_matches(spec, 0, &facts) &&
                       facts.version.modified_at <= options->recorded_by
                   ? IS_UNPROVED
               : build_id_equal(&facts.build_id, &spec->build_id) ? IS_NAMESAKE
                                                                  : IS_ANOTHER;
    return fingerprint_is_poorer(facts.fingerprint, spec->fingerprint) ? IS_STRIPPED_COPY
                                                                       : IS_RECORDED_ONE;
}

/* Each loader opens the file anew, and need not work out its fingerprint again. */
static enum verdict judge_file_once(struct binary *binary, const struct image *image)
{
    uint64_t version = hash_bytes(&image->copy->version, sizeof(struct file_version)) | 1;

    if (binary->spec.fingerprint && atomic_load(&binary->proven_file) == version)
        return IS_RECORDED_ONE;

    enum verdict verdict = judge_file(binary, image);
    if (verdict == IS_RECORDED_ONE)
        atomic_store(&binary->proven_file, version);
    return verdict;
}

static int prefer_stored_copy(const struct binary *binary, struct image *image)
{
    AUTO_IMAGE struct image stored = {0};

    TRY(store_open_binary(&binary->spec, binary->options, &stored));
    if (stored.elf && stored.copy->size >= image->copy->size) {
        struct image stripped = *image;
        *image = stored;
        stored = stripped;
    }
    return 0;
}

static int open_code(struct binary *binary, struct image *image)
{
    const struct binary_spec *spec = &binary->spec;
    bool is_vdso = spec->kind == BINARY_VDSO;
    struct formatted_path path = format_path("%s%s", binary->options->symfs ?: "", spec->path);

    TRY(only_memory_failure(
        is_vdso ? image_open_running_vdso(image)
                : image_open_part(path.text, FILE_OF_ANYONE, spec->member_start, image)));
    enum verdict verdict = image->elf ? judge_file_once(binary, image) : IS_ANOTHER;
    if (verdict >= IS_STRIPPED_COPY)
        return verdict == IS_STRIPPED_COPY ? prefer_stored_copy(binary, image) : 0;

    bool was_replaced = (image->elf && !is_vdso) || identity_is_lost(spec);
    struct search search = {binary->options, image, spec->build_id, .spec = spec,
                            .takes_any = true};
    image_close(image);
    if (!identity_is_lost(spec)) {
        TRY(store_open_binary(spec, binary->options, image));
        search_symbol_dir(&search, spec->path);
        search_perf_cache(&search, is_vdso ? "vdso" : "elf");
        search_servers(&search);
    }
    if (was_replaced && !image->elf)
        note_mismatch(binary, verdict);
    return search.result;
}

/* A vmlinux or a .ko is taken by its build-id, or else only where the user has pointed. */
static int open_kernel_file(struct binary *binary, struct image *image)
{
    const struct binary_spec *spec = &binary->spec;
    const struct symbol_options *options = binary->options;
    const char *release = options->recorded_kernel_release ?: "";
    bool is_kernel = spec->kind == BINARY_KERNEL;
    struct search search = {options, image, spec->build_id, .wants_debug = true, .takes_any = true};
    const char *root = root_of(&search);

    if (is_kernel && options->ignores_vmlinux)
        return 0;
    if (is_kernel && options->vmlinux) {
        search_try(&search, "%s", options->vmlinux);
        if (!image->elf && !atomic_exchange(&binary->mismatch_noted, true))
            notify(options->notifier,
                   "%s is not used: it is no ELF file with symbols, or not "
                   "that of the recorded kernel",
                   options->vmlinux);
    }
    search_symbol_dir(&search, is_kernel ? "vmlinux" : spec->path);
    if (!is_kernel && (spec->build_id.size || options->symfs))
        search_try(&search, "%s%s", root, spec->path);
    if (!spec->build_id.size)
        return search.result;

    search_debug_by_id(&search, store_name(&spec->build_id, "debug"));
    if (is_kernel) {
        search_try(&search, "%s%s", root, spec->path);
        search_try(&search, "vmlinux");
        search_try(&search, "%s/boot/vmlinux", root);
        search_try(&search, "%s/boot/vmlinux-%s", root, release);
        search_try(&search, "%s" DEBUG_ROOT "/boot/vmlinux-%s", root, release);
        search_try(&search, "%s" DEBUG_ROOT "/lib/modules/%s/vmlinux", root, release);
        search_try(&search, "%s/lib/modules/%s/build/vmlinux", root, release);
    } else if (*release) {
        search_tree(&search, format_path("%s/lib/modules/%s", root, release).text,
                    spec->short_name);
    }
    search_perf_cache(&search, "elf");
    search_servers(&search);
    return search.result;
}

static int find_image(struct binary *binary, enum image_role role, struct image *image)
{
    *image = (struct image){0};
    if (binary->spec.kind == BINARY_KERNEL || binary->spec.kind == BINARY_MODULE)
        return open_kernel_file(binary, image);
    if (binary->spec.kind != BINARY_FILE && binary->spec.kind != BINARY_VDSO)
        return 0;

    TRY(open_code(binary, image));
    if (role == IMAGE_CODE || !image->elf || elf_has_dwarf(image->elf))
        return 0;

    struct image debug = {0};
    struct search search = {
        .options = binary->options,
        .found = &debug,
        .build_id = build_id_of_elf(image->elf),
        .spec = &binary->spec,
        .code = image->elf,
        .wants_debug = true,
        .takes_any = true,
    };
    search_debug_by_id(&search, store_name_of_debug_file(&binary->spec, &search.build_id));
    search.takes_any = false;
    search_debug_by_link(&search, image->elf, binary->spec.path);
    search.takes_any = !search.checksum;
    search_symbol_dir(&search, binary->spec.path);
    search_perf_cache(&search, "elf");
    search_servers(&search);
    if (debug.elf || search.result < 0) {
        image_close(image);
        *image = debug;
    }
    return search.result;
}

int image_open(struct binary *binary, enum image_role role, struct image *image)
{
    int result = find_image(binary, role, image);

    if (result < 0)
        image_close(image);
    image->may_be_cached = !binary->options->held;
    if (image->elf) {
        image->copy->changed = note_change;
        image->copy->context = binary;
    }
    return result;
}

int image_open_shared_debug(const struct symbol_options *options, const struct image *debug,
                            struct image *shared)
{
    struct search search = {options, shared, .wants_debug = true};
    struct cursor link = section_bytes_named(debug->elf, ".gnu_debugaltlink");

    *shared = (struct image){0};
    if (!cursor_left(&link) || !debug->path)
        return 0;

    const char *name = cursor_string(&link);
    search.build_id.size = MIN(cursor_left(&link), sizeof(search.build_id.bytes));
    memcpy(search.build_id.bytes, link.next, search.build_id.size);

    search_debug_by_id(&search, store_name(&search.build_id, "debug"));
    AUTO_FREE char *origin = NULL;
    if (LACKED_MEMORY(!(origin = realpath(debug->path, NULL))))
        search.result = out_of_memory();
    if (name[0] == '/')
        search_try(&search, "%s%s", root_of(&search), name);
    else if (origin)
        search_try(&search, "%.*s%s", (int)(basename(origin) - origin), origin, name);
    search_symbol_dir(&search, name);
    search_servers(&search);
    shared->may_be_cached = debug->may_be_cached;
    return search.result;
}
