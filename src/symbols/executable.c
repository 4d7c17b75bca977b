#include "symbols/executable.h"

#include "base/lack_of_memory.h"
#include "base/path.h"
#include "symbols/binary_internal.h"
#include "symbols/build_id.h"
#include "symbols/dwarf_file.h"
#include "symbols/file_copy.h"
#include "symbols/go_table.h"
#include "symbols/sources.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

enum {
    LARGEST_LIBRARY_CACHE = 64 << 20,
    NOTE_OF_MARKER = 3,
};

/* Returns 1 if it has taken the file. */
static int try_file(const char *candidate, char path[PATH_MAX])
{
    AUTO_CLOSE int fd = open_regular_file(candidate);
    return fd == -ENOMEM ? fd : fd >= 0 && realpath(candidate, path);
}

/* "libc", "libc.so" and "libc.so.6" all stand for libc.so.6, if that is for this machine. */
static int try_library(const char *candidate, const char *name, char path[PATH_MAX])
{
    const char *file = basename(candidate);
    AUTO_IMAGE struct image image = {0};
    GElf_Ehdr header;

    if (!starts_with(file, name) || !strstr(file, ".so"))
        return 0;
    const char *rest = file + strlen(name);
    if (*rest && !starts_with(rest, strstr(name, ".so") ? "." : ".so"))
        return 0;
    TRY(only_memory_failure(image_open_path(candidate, &image)));
    return gelf_getehdr(image.elf, &header) && header.e_machine == OWN_MACHINE
               ? try_file(candidate, path)
               : 0;
}

static int try_folder(const char *folder, const char *name, bool is_library, char path[PATH_MAX])
{
    AUTO_FOLDER DIR *files = NULL;
    int found = 0;

    if (!is_library) {
        struct formatted_path candidate = format_path("%s/%s", folder, name);
        return access(candidate.text, X_OK) == 0 ? try_file(candidate.text, path) : 0;
    }
    TRY_ALLOCATING(!(files = opendir(folder)));
    for (struct dirent *file; !found && files && (file = readdir(files));)
        found = try_library(format_path("%s/%s", folder, file->d_name).text, name, path);
    return found;
}

static int try_folders(const char *name, bool is_library, char path[PATH_MAX])
{
    const char *list = secure_getenv(is_library ? "LD_LIBRARY_PATH" : "PATH");
    AUTO_FREE char *folders = TRY_MEMORY(mem_strdup(list ?: ""));
    int found = 0;

    for (char *rest = folders, *folder; !found && (folder = strtok_r(rest, ":", &rest));)
        found = try_folder(folder, name, is_library, path);
    return found;
}

/* Every version of the loader's cache holds its paths as plain strings. */
static int try_library_cache(const char *name, char path[PATH_MAX])
{
    AUTO_TEXT struct text cache = {0};
    int found = only_memory_failure(file_read("/etc/ld.so.cache", LARGEST_LIBRARY_CACHE, &cache));

    for (struct cursor rest = cursor_over(cache.bytes, cache.size, false);
         !found && cursor_left(&rest);) {
        const char *string = cursor_string(&rest);
        found = *string == '/' ? try_library(string, name, path) : 0;
    }
    return found;
}

static int find_file(const char *name, char path[PATH_MAX])
{
    if (strchr(name, '/'))
        return realpath(name, path) ? 0 : failure_errno("cannot find '%.200s'", name);

    int found = try_folders(name, false, path) ?: try_file(name, path);
    found = found ?: try_folders(name, true, path) ?: try_library_cache(name, path);
    return found ?: failure(ENOENT, "cannot find '%.200s' on $PATH, here or among libraries", name);
}

/* A binary is read from under the symfs. If that has only the debug files, they are just a place.
 */
static int settle_options(struct executable *program, const char *path)
{
    struct symbol_options *options = &program->options;

    options->keep_mangled = true;
    if (!options->symfs || access(format_path("%s%s", options->symfs, path).text, F_OK) == 0)
        return 0;
    struct formatted_path folder = format_path("%s/usr/lib/debug", TAKE(options->symfs));
    options->symbol_dir = TRY_MEMORY(arena_strdup(&program->strings, folder.text));
    return 0;
}

/* Takes the descriptor. The path starts with `root_length` bytes of the options' symfs. */
static int read_file(const char *path, size_t root_length, int fd, struct executable *program)
{
    struct binary_spec spec = {BINARY_FILE, path + root_length, program->path};
    AUTO_CLOSE int owned = fd;
    GElf_Ehdr header = {0};

    TRY(fd);
    TRY(image_open_path(path, &program->code));
    TRY(segments_read(program->code.elf, &program->segments));
    gelf_getehdr(program->code.elf, &header);
    program->machine = header.e_machine;
    spec.build_id = build_id_of_elf(program->code.elf);
    TRY(settle_options(program, spec.path));
    TRY(binary_new(&spec, &program->options, &program->binary));
    program->fd = take_fd(&owned);
    return image_open(program->binary, IMAGE_DEBUG, &program->debug);
}

int executable_open(const char *name, struct executable *program)
{
    TRY(find_file(name, program->path));
    return read_file(program->path, 0, open_regular_file(program->path), program);
}

/* The kernel's own name for an open file, which has no links in it. */
static struct formatted_path path_of(int fd)
{
    struct formatted_path path = {""};

    if (readlink(descriptor_path(fd).text, path.text, PATH_MAX) < 0)
        return (struct formatted_path){""};
    return path;
}

int executable_open_in_root(const char *root, const char *path, struct executable *program)
{
    /* An absolute link would lead out of the root, to another file of that name. */
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
    AUTO_CLOSE int root_fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root_fd < 0)
        return failure_errno("cannot open %s", root);
    AUTO_CLOSE int fd = (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));
    if (fd < 0 && errno == ENOSYS)
        return failure(ENOTSUP, "that needs Linux 5.6; write %s/%.200s, without links", root, path);
    if (fd < 0)
        return failure_errno("cannot find '%.200s' in %s", path, root);

    struct formatted_path outer = path_of(root_fd), file = path_of(fd);
    size_t skipped = strcmp(outer.text, "/") != 0 ? strlen(outer.text) : 0;
    if (!*file.text || !starts_with(file.text, outer.text) ||
        snprintf(program->path, PATH_MAX, "%s%s", root, file.text + skipped) >= PATH_MAX)
        return failure(ENOENT, "cannot tell where '%.200s' is in %s", path, root);
    program->options.symfs = TRY_MEMORY(arena_strdup(&program->strings, root));
    return read_file(program->path, strlen(root), open_regular_file(program->path), program);
}

static int open_kernel_file(const char *path, struct executable *program)
{
    TRY(find_file(format_path("%s%s", *path == '/' ? "" : "./", path).text, program->path));
    if (!program->module)
        return read_file(program->path, 0, open_regular_file(program->path), program);

    AUTO_IMAGE struct image object = {0};
    TRY(image_open_path(program->path, &object));
    int fd = module_link(program->path, object.elf);
    return read_file(descriptor_path(fd).text, 0, fd, program);
}

int executable_open_kernel(const char *vmlinux, const char *module, struct executable *program)
{
    const char *file = module ? strstr(module, ".ko") ? module : NULL : vmlinux;
    struct utsname system = {0};
    struct symbol_options options = program->options;
    struct binary_spec spec = {BINARY_KERNEL, "[kernel.kallsyms]", "[kernel.kallsyms]"};
    struct formatted_path notes = {"/sys/kernel/notes"};
    AUTO(binary) struct binary *running = NULL;
    AUTO_IMAGE struct image found = {0};

    program->is_kernel = program->is_running = true;
    program->machine = OWN_MACHINE;
    if (module) {
        module = basename(module);
        char *name = TRY_MEMORY(arena_strndup(&program->strings, module, strcspn(module, ".")));
        for (char *dash; (dash = strchr(name, '-'));)
            *dash = '_';
        program->module = name;
        spec = (struct binary_spec){BINARY_MODULE, name, name};
        notes = format_path("/sys/module/%s/notes/.note.gnu.build-id", name);
    }
    TRY(only_memory_failure(build_id_of_notes(notes.text, &spec.build_id)));
    if (file) {
        TRY(open_kernel_file(file, program));
        program->is_running =
            build_id_equal(&spec.build_id, &binary_spec(program->binary)->build_id);
        return 0;
    }
    uname(&system);
    options.recorded_kernel_release = system.release;
    TRY(binary_new(&spec, &options, &running));
    TRY(image_open(running, IMAGE_DEBUG, &found));
    return found.path && elf_has_dwarf(found.elf) ? open_kernel_file(found.path, program) : 0;
}

void executable_release(struct executable *program)
{
    sources_free(program->sources);
    go_table_free(program->go);
    vec_release(&program->functions);
    image_close(&program->code);
    image_close(&program->debug);
    vec_release(&program->segments);
    arena_release(&program->strings);
    if (program->binary) {
        close(program->fd);
        binary_free(program->binary);
    }
}

int executable_has_dwarf(struct executable *program)
{
    if (!program->sources && program->debug.elf && elf_has_dwarf(program->debug.elf))
        TRY(sources_open(program->binary, DEBUG_FOR_VARIABLES, &program->sources));
    return program->sources != NULL;
}

int executable_need_dwarf(struct executable *program)
{
    int has_dwarf = executable_has_dwarf(program);

    if (has_dwarf)
        return has_dwarf;
    if (program->is_kernel)
        return failure(ENODATA, "that needs the kernel's debug information; install its debug "
                                "package, or name a vmlinux with 'perk probe -k' or a .ko with -m");
    return failure(ENODATA,
                   "%s has no debug information; build it with -g, or install its debug package",
                   program->path);
}

int executable_offset(const struct executable *program, uint64_t address, uint64_t *offset)
{
    const struct segment *segment = segments_find_linked(&program->segments, address);

    if (!segment)
        return failure(ENOEXEC, "%s is damaged: it holds nothing at %#llx", program->path,
                       (unsigned long long)address);
    *offset = segment->offset + (address - segment->address);
    return 0;
}

/* If the file was moved after it was linked, .stapsdt.base has moved and the notes have not. */
static int add_marker(struct executable *program, struct cursor note, const char *glob,
                      markers *found)
{
    size_t word_size = elf_word_size(program->code.elf);
    uint64_t address = cursor_unsigned(&note, word_size);
    uint64_t base = cursor_unsigned(&note, word_size);
    uint64_t semaphore = cursor_unsigned(&note, word_size);
    const char *provider = cursor_string(&note);
    const char *name = cursor_string(&note);
    const char *operands = cursor_string(&note);
    AUTO_FREE char *both = TRY_MEMORY(mem_printf("%s:%s", provider, name));
    struct elf_section section;

    if (note.overrun || !address || fnmatch(glob, strchr(glob, ':') ? both : name, 0) != 0)
        return 0;
    uint64_t shift = base && section_named(program->code.elf, ".stapsdt.base", &section)
                         ? section.header.sh_addr - base
                         : 0;
    name = TRY_MEMORY(arena_strdup(&program->strings, both));
    return vec_push(
        found, (struct marker){name, address + shift, semaphore ? semaphore + shift : 0, operands});
}

int executable_list_markers(struct executable *program, const char *glob, markers *found)
{
    struct cursor notes = section_bytes_named(program->code.elf, ".note.stapsdt");

    while (cursor_left(&notes)) {
        uint64_t name_size = cursor_u32(&notes);
        uint64_t size = cursor_u32(&notes);
        uint32_t type = cursor_u32(&notes);

        cursor_take(&notes, align_up(name_size, sizeof(uint32_t)));
        struct cursor note = cursor_split(&notes, align_up(size, sizeof(uint32_t)));
        if (type == NOTE_OF_MARKER)
            TRY(add_marker(program, note, glob, found));
    }
    return 0;
}
