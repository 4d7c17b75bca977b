/* Finds this processor's files among the kernel's pmu-events. */
#include "kernel/vendor_internal.h"

#include "base/file.h"
#include "base/path.h"
#include "kernel/pmu.h"

#include <sys/stat.h>

#define MAPFILE "mapfile.csv"

enum {
    MOST_LEVELS = 3 /* below an architecture's folder, as in arm64/freescale/imx93/sys */
};

enum mapfile_column {
    MAPFILE_PATTERN,
    MAPFILE_VERSION,
    MAPFILE_FOLDER,
    MAPFILE_COLUMNS,
};

static bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static bool has_mapfile(const char *folder)
{
    return access(format_path("%s/" MAPFILE, folder).text, F_OK) == 0;
}

static int set_remark(struct vendor_tables *tables, const char *remark)
{
    tables->remark = TRY_MEMORY(arena_strdup(&tables->strings, remark));
    return 0;
}

static int read_file(struct vendor_reader *reader, const char *path)
{
    AUTO_TEXT struct text json = {0};

    TRY(file_read(path, VENDOR_FILE_LIMIT, &json));
    return vendor_json_read(reader, path, &json);
}

/* Yields how many JSON files it has. */
static int read_folder(struct vendor_reader *reader, const char *folder)
{
    AUTO_NAMES struct names files = {0};
    int count = 0;

    TRY(folder_list(folder, false, &files));
    vec_each(file, &files.list) {
        if (!ends_with(*file, ".json"))
            continue;
        TRY(read_file(reader, format_path("%s/%s", folder, *file).text));
        count++;
    }
    return count;
}

static int read_model(struct vendor_reader *reader, const char *folder)
{
    int count = read_folder(reader, folder);
    return count ?: failure(ENOENT, "%s is no folder with JSON files or a " MAPFILE, folder);
}

/* They lie beside the mapfile, in `folder` or above it. */
static int read_standards(struct vendor_reader *reader, const char *folder)
{
    struct formatted_path above = format_path("%s", folder);

    for (int level = 0; !has_mapfile(above.text); level++) {
        if (level == MOST_LEVELS)
            return 0;
        above = format_path("%s/..", above.text);
    }
    reader->reads_standards = true;
    int result = read_folder(reader, above.text);
    reader->reads_standards = false;
    return result;
}

/* The PMUs of a system on a chip, which may come with any core, are in folders called sys. */
static int read_systems(struct vendor_reader *reader, const char *folder, int levels)
{
    AUTO_NAMES struct names children = {0};

    TRY(folder_list(folder, true, &children));
    vec_each(child, &children.list) {
        struct formatted_path path = format_path("%s/%s", folder, *child);
        if (!strcmp(*child, "sys"))
            TRY(read_folder(reader, path.text));
        else if (levels > 1)
            TRY(read_systems(reader, path.text, levels - 1));
    }
    return 0;
}

/* Yields 1 if the row is this processor's. */
static int read_row(struct vendor_reader *reader, const char *folder, const struct processor_id *id,
                    char *row)
{
    AUTO_NAMES struct names columns = {0};

    row[strcspn(row, "\r")] = '\0';
    if (!*row || *row == '#')
        return 0;
    TRY(names_split(&columns, row, ","));
    if (columns.list.count < MAPFILE_COLUMNS)
        return failure(EINVAL, "a row must be PATTERN,VERSION,FOLDER,TYPE");

    int matches = processor_id_compare(id, columns.list.items[MAPFILE_PATTERN]);
    if (matches > 0)
        TRY(read_model(reader,
                       format_path("%s/%s", folder, columns.list.items[MAPFILE_FOLDER]).text));
    return matches;
}

/* The first row that matches counts. The first line is a heading. */
static int read_mapped(struct vendor_reader *reader, const char *folder,
                       const struct processor_id *id)
{
    struct formatted_path path = format_path("%s/" MAPFILE, folder);
    AUTO_TEXT struct text mapfile = {0};
    AUTO_NAMES struct names rows = {0};

    TRY(file_read(path.text, VENDOR_FILE_LIMIT, &mapfile));
    TRY(names_split(&rows, text_string(&mapfile), "\n"));
    TRY(text_status(&mapfile));
    for (size_t i = 1; i < rows.list.count; i++) {
        int result = read_row(reader, folder, id, rows.list.items[i]);
        if (result)
            return result > 0 ? 0 : failure_context(result, "%s:%zu", path.text, i + 1);
    }
    return set_remark(reader->tables,
                      format_path("%s has no row for the processor %s", path.text, id->text).text);
}

/* Each of Arm's kinds of core has an id and a table. Intel's share one, whose entries name them. */
static int read_architecture(struct vendor_reader *reader, const char *folder)
{
    struct processor_id id = processor_id_read();
    AUTO_NAMES struct names cores = {0};

    TRY(read_standards(reader, folder));
    TRY(read_systems(reader, folder, MOST_LEVELS));
    if (processor_id_is_arm(&id))
        TRY(pmu_list_hybrid(&cores));
    if (!cores.list.count)
        return read_mapped(reader, folder, &id);

    vec_each(core, &cores.list) {
        char cpus[PMU_LINE_SIZE];
        if (!pmu_read(*core, cpus, "cpus"))
            continue;
        id = processor_id_of_cpu((int)strtol(cpus, NULL, 10));
        reader->core_pmu = TRY_MEMORY(arena_strdup(&reader->tables->strings, *core));
        TRY(read_mapped(reader, folder, &id));
    }
    reader->core_pmu = "";
    return 0;
}

static int read_path(struct vendor_reader *reader, const char *path)
{
    if (!is_folder(path)) {
        int length = (int)(basename(path) - path);
        TRY(read_standards(reader, format_path("%.*s..", length, path).text));
        return read_file(reader, path);
    }
    if (has_mapfile(path))
        return read_architecture(reader, path);

    struct processor_id id = processor_id_read();
    struct formatted_path top = format_path("%s/arch", path);
    if (!is_folder(top.text))
        top = format_path("%s", path);
    struct formatted_path own =
        format_path("%s/%s", top.text, processor_id_is_arm(&id) ? "arm64" : "x86");
    if (has_mapfile(own.text)) {
        TRY(read_architecture(reader, own.text));
        return read_folder(reader, format_path("%s/common/common", top.text).text);
    }

    TRY(read_standards(reader, path));
    int count = read_folder(reader, format_path("%s/sys", path).text);
    TRY(count);
    return count ? read_folder(reader, path) : read_model(reader, path);
}

/* Nobody has asked for these, so what is wrong with them is no failure. */
static int read_installed(struct vendor_reader *reader)
{
    AUTO_TEXT struct text json = {0};

    if (vendor_json_lack())
        return 0;
    int result = installed_perf_list(&json);
    if (result == 0 && json.size)
        result = vendor_json_read(reader, "perf list --json", &json);
    if (result >= 0 || result == -ENOMEM)
        return result;
    return set_remark(reader->tables, failure_message());
}

bool vendor_tables_are_named(void)
{
    return *(secure_getenv(VENDOR_TABLES_VARIABLE) ?: "");
}

int vendor_tables_load(const char *path, struct vendor_tables **loaded)
{
    AUTO(vendor_tables) struct vendor_tables *tables = TRY_MEMORY(mem_new(struct vendor_tables));
    CLEANUP(vendor_reader_release) struct vendor_reader reader = {tables, .core_pmu = ""};

    path = path ?: secure_getenv(VENDOR_TABLES_VARIABLE);
    if (!path)
        TRY(read_installed(&reader));
    else if (*path)
        TRY(read_path(&reader, path));
    TRY(vendor_tables_finish(tables));
    *loaded = TAKE(tables);
    return 0;
}
