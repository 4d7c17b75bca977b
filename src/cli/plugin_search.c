/* Finds and lists plugins. Loading a library runs it, so none is loaded just for being there. */
#include "cli/input.h"

#include "build_options.h"
#include "cli/console.h"
#include "session/filter/plugin.h"
#include "symbols/elf_file.h"

#include <dirent.h>
#include <stdio.h>
#include <sys/stat.h>

enum {
    FOLDER_LIMIT = 7
};

enum folder_kind {
    FOLDER_INSTALLED,
    FOLDER_CHOSEN, /* the user's environment names it, so its files may be anyone's */
    FOLDER_CURRENT,
};

struct plugin_folder {
    enum folder_kind kind;
    char path[PATH_MAX];
};

struct folders {
    uid_t installer; /* the owner of perk itself */
    size_t count;
    struct plugin_folder items[FOLDER_LIMIT];
};

static void add_folder(struct folders *folders, enum folder_kind kind, const char *base,
                       const char *rest)
{
    struct plugin_folder *added = &folders->items[folders->count];
    char path[PATH_MAX];

    if (!base || (size_t)snprintf(path, sizeof(path), "%s/%s", base, rest) >= sizeof(path) ||
        !realpath(path, added->path))
        return;
    for (size_t i = 0; i < folders->count; i++)
        if (strcmp(folders->items[i].path, added->path) == 0)
            return;
    added->kind = kind;
    folders->count++;
}

/* Those that exist, each once, in the order of the search. */
static void find_folders(struct folders *folders)
{
    char resolved[PATH_MAX];
    char *program = realpath("/proc/self/exe", resolved);
    struct stat status;

    folders->installer = program && stat(program, &status) == 0 ? status.st_uid : 0;
    if (program)
        *strrchr(program, '/') = '\0';
    folders->count = 0;
    add_folder(folders, FOLDER_INSTALLED, program, "perk-dlfilters"); /* in the build tree */
    add_folder(folders, FOLDER_INSTALLED, program, PERK_PLUGINS_FROM_BINDIR);
    add_folder(folders, FOLDER_CHOSEN, getenv("PERF_EXEC_PATH"), "dlfilters");
    add_folder(folders, FOLDER_INSTALLED, "/usr/lib/perf-core", "dlfilters");
    add_folder(folders, FOLDER_INSTALLED, "/usr/libexec/perf-core", "dlfilters");
    add_folder(folders, FOLDER_INSTALLED, "/usr/local/libexec/perf-core", "dlfilters");
    add_folder(folders, FOLDER_CURRENT, ".", "");
}

static bool is_trusted(const struct folders *folders, const struct plugin_folder *folder,
                       uid_t owner)
{
    return owner == 0 || owner == geteuid() ||
           (folder->kind == FOLDER_INSTALLED && owner == folders->installer);
}

/* Whether neither the file nor a link in its place can be another user's doing. */
static bool may_run(const struct folders *folders, const struct plugin_folder *folder,
                    const char *path)
{
    struct stat link;
    struct stat file;

    return folder->kind == FOLDER_CHOSEN ||
           (lstat(path, &link) == 0 && is_trusted(folders, folder, link.st_uid) &&
            stat(path, &file) == 0 && is_trusted(folders, folder, file.st_uid) &&
            !(file.st_mode & S_IWOTH));
}

static bool holds(const struct plugin_folder *folder, const char *name, char path[PATH_MAX])
{
    return snprintf(path, PATH_MAX, "%s/%s", folder->path, name) < PATH_MAX &&
           access(path, R_OK) == 0;
}

int plugin_find(const char *name, char path[PATH_MAX])
{
    struct folders folders;
    char local[PATH_MAX];

    find_folders(&folders);
    for (const struct plugin_folder *folder = folders.items; folder < folders.items + folders.count;
         folder++) {
        const struct plugin_folder *last = &folders.items[folders.count - 1];

        if (!holds(folder, name, path))
            continue;
        if (!may_run(&folders, folder, path))
            return failure(EPERM,
                           "the plugin %s is another user's, or anyone may change it; to run it "
                           "all the same, give that path",
                           path);
        if (folder != last && last->kind == FOLDER_CURRENT && holds(last, name, local))
            notify(&console_notifier, "using %s; for the one in this folder, write ./%s", path,
                   name);
        return 0;
    }
    snprintf(path, PATH_MAX, "%s", name);
    return 0;
}

/* Reads the file, and runs none of it. */
static bool is_plugin(const char *path)
{
    AUTO_IMAGE struct image image = {0};
    struct elf_section table;
    GElf_Sym symbol;

    if (image_open_path(path, &image) < 0 || !section_of_type(image.elf, SHT_DYNSYM, &table))
        return false;
    Elf_Data *data = section_data(&table);
    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        const char *name = elf_strptr(image.elf, table.header.sh_link, symbol.st_name);
        if (name && symbol.st_shndx != SHN_UNDEF &&
            (strcmp(name, "filter_event") == 0 || strcmp(name, "filter_event_early") == 0))
            return true;
    }
    return false;
}

static void add_entry(struct text *list, const char *name, const char *summary, const char *details)
{
    text_add(list, "  ");
    text_add_name(list, name);
    text_printf(list, "%*s %s\n", 36 - (int)MIN(strlen(name), 36), "", summary ?: "");
    while (details && *details) {
        int length = (int)strcspn(details, "\n");
        text_printf(list, "%39s%.*s\n", "", length, details);
        details += length + (details[length] == '\n');
    }
}

static void describe_plugin(const struct folders *folders, const struct plugin_folder *folder,
                            const char *name, bool at_length, struct text *list)
{
    CLEANUP(plugin_close) struct plugin plugin = {0};
    const char *details = NULL;
    char path[PATH_MAX];

    if (!holds(folder, name, path) || !is_plugin(path))
        return;
    if (folder->kind == FOLDER_CURRENT) {
        add_entry(list, name, "(in this folder, so not run for its description)", NULL);
    } else if (may_run(folders, folder, path) && plugin_open(&plugin, path) == 0) {
        const char *summary = plugin.describe ? plugin.describe(&details) : NULL;
        add_entry(list, name, summary, at_length ? details : NULL);
    }
}

static int is_library(const struct dirent *entry)
{
    return ends_with(entry->d_name, ".so");
}

int plugins_list(bool with_long_descriptions)
{
    AUTO_TEXT struct text list = {0};
    struct folders folders;

    find_folders(&folders);
    text_add(&list, "List of available dlfilters:\n");
    for (size_t i = 0; i < folders.count; i++) {
        AUTO_FREE struct dirent **entries = NULL;
        int count = scandir(folders.items[i].path, &entries, is_library, alphasort);

        for (int j = 0; j < count; j++) {
            describe_plugin(&folders, &folders.items[i], entries[j]->d_name, with_long_descriptions,
                            &list);
            free(entries[j]);
        }
    }
    return sink_flush(&console_stdout, &list);
}
