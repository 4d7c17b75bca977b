/* usage: perk_man_writer FOLDER INCLUDE_FOLDER. Fills FOLDER/man1 and FOLDER/man3. */
#include "cli/console.h"
#include "pages.h"

/* Leaves `page` empty. */
static int save(struct text *page, const char *folder, const char *prefix, const char *name,
                int section)
{
    AUTO_TEXT struct text path = {0};
    CLEANUP(staged_file_release) struct staged_file file = {0};

    text_printf(&path, "%s/man%d/%s%s.%d", folder, section, prefix, name, section);
    TRY(staged_file_open(&file, text_string(&path), 0666));
    struct sink sink = staged_file_sink(&file);
    TRY(sink_flush(&sink, page));
    return staged_file_commit(&file);
}

static int write_pages(const char *folder, const char *include_folder)
{
    AUTO_TEXT struct text page = {0};

    for (size_t i = 0; commands[i]; i++) {
        TRY(page_command(&page, commands[i]));
        TRY(save(&page, folder, "perk-", commands[i]->name, 1));
    }
    TRY(page_library(&page, include_folder));
    TRY(save(&page, folder, "lib", "perk", 3));
    page_overview(&page);
    return save(&page, folder, "", "perk", 1);
}

int main(int argc, char **argv)
{
    int result = argc == 3 ? write_pages(argv[1], argv[2])
                           : failure(EINVAL, "usage: perk_man_writer FOLDER INCLUDE_FOLDER");
    if (result < 0)
        console_complain(failure_message());
    return result < 0;
}
