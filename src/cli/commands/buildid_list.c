#include "base/lack_of_memory.h"
#include "base/path.h"
#include "cli/command.h"
#include "cli/flags/inert.h"
#include "cli/input.h"
#include "symbols/build_id.h"
#include "symbols/symbol_text.h"
#include "views/inspect/inspect.h"

#include <inttypes.h>
#include <sys/stat.h>

struct buildid_list_options {
    struct session_options input;
    bool only_sampled;
    bool of_kernel;
    bool of_kernel_maps;
};

#define AT(member) offsetof(struct buildid_list_options, member)

static const struct flag buildid_list_flags[] = {
    {'i', "input", VALUE_REQUIRED, "FILE", store_sole_input, AT(input.input),
     INPUT_HELP ",\nor an ELF file"},
    {'f', "force", VALUE_NONE, NULL, store_bool, AT(input.trusts_other_owners), FORCE_HELP},
    {0, "strict", VALUE_NONE, NULL, store_bool, AT(input.is_strict), STRICT_HELP},
    {'H', "with-hits", VALUE_NONE, NULL, store_bool, AT(only_sampled),
     "list only binaries that samples fell in"},
    {'k', "kernel", VALUE_NONE, NULL, store_bool, AT(of_kernel), "show the running kernel's id"},
    {'m', "kernel-maps", VALUE_NONE, NULL, store_bool, AT(of_kernel_maps),
     "show the ids and addresses of the running kernel and its modules"},
    INERT_FLAG('v', "verbose", VALUE_NONE, NULL, "the list is all that there is to say"),
    {0},
};

static int print_id(const struct build_id *build_id, const char *owner)
{
    AUTO_TEXT struct text line = {0};

    if (!build_id->size)
        return failure(ENODATA, "%s has no build-id", owner);
    text_printf(&line, "%s\n", build_id_text(build_id).digits);
    return sink_flush(&console_stdout, &line);
}

/* `notes` is a file of /sys. Without a build-id the column stays empty. */
static int add_kernel_map(struct text *lines, const char *notes, struct loaded_module map)
{
    struct build_id id = {0};

    if (build_id_of_notes(notes, &id) == -ENOMEM)
        return -ENOMEM;
    text_printf(lines, "%-40s %16" PRIx64 " %16" PRIx64 " [%s]\n", build_id_text(&id).digits,
                map.address, map.address + map.size, map.name);
    return 0;
}

static int print_kernel_maps(void)
{
    AUTO_STREAM FILE *modules = NULL;
    AUTO_FREE struct kallsyms_line line = {0};
    AUTO_TEXT struct text lines = {0};
    struct loaded_module map = {"kernel.kallsyms"};

    TRY_ALLOCATING(!(modules = symbol_text_open("/proc/modules")));
    AUTO_STREAM FILE *symbols = symbol_text_open("/proc/kallsyms");
    while (symbols && !map.size && kallsyms_next(symbols, &line)) {
        if (!map.address && (!strcmp(line.name, "_text") || !strcmp(line.name, "_stext")))
            map.address = line.address;
        if (!strcmp(line.name, "_etext"))
            map.size = line.address - map.address;
    }
    if (!symbols || (!map.size && !feof(symbols)))
        return failure_errno("cannot read /proc/kallsyms");
    if (!map.address)
        return failure(EPERM, "/proc/kallsyms shows no addresses; run as root");
    TRY(add_kernel_map(&lines, "/sys/kernel/notes", map));
    while (loaded_module_next(modules, &map))
        TRY(add_kernel_map(
            &lines, format_path("/sys/module/%s/notes/.note.gnu.build-id", map.name).text, map));
    return sink_flush(&console_stdout, &lines);
}

/* Only a regular file is looked into, since a FIFO would lose what is read. */
static bool is_elf_file(const char *path)
{
    struct stat status;
    char start[SELFMAG + 1];

    return path && stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
           file_read_line(path, start, sizeof(start)) == 0 && strcmp(start, ELFMAG) == 0;
}

static int run_buildid_list(const struct invocation *invocation)
{
    const struct buildid_list_options *options = invocation->options;
    const char *path = options->input.input;
    AUTO(session) struct session *session = NULL;
    struct build_id build_id;

    if (options->of_kernel_maps)
        return print_kernel_maps();
    if (options->of_kernel) {
        TRY(build_id_of_running_kernel(&build_id));
        return print_id(&build_id, "the kernel");
    }
    if (is_elf_file(path)) {
        TRY(build_id_of_file(path, &build_id));
        return print_id(&build_id, path);
    }
    TRY(input_open(&options->input, &session));
    return inspect_build_ids(session, options->only_sampled, &console_stdout);
}

const struct command buildid_list_command = {
    .name = "buildid-list",
    .summary = "List the binaries of a recording with their build-ids",
    .usage = "[FLAGS]",
    .syntax = {.groups = (const struct flag_group[]){{buildid_list_flags, 0}, {0}}},
    .options_size = sizeof(struct buildid_list_options),
    .run = run_buildid_list,
};
