#include "base/file.h"
#include "support/check.h"

#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define AUTO_STAGED CLEANUP(staged_file_release)

static void enter_empty_folder(void)
{
    char folder[] = "/tmp/perk-test-XXXXXX";
    require(mkdtemp(folder) && chdir(folder) == 0);
}

/* Removes the folder, which must hold `expected` files: any more are temporary ones left behind. */
static void leave_folder(size_t expected)
{
    AUTO_FREE char *folder = getcwd(NULL, 0);
    glob_t found = {0};

    glob("{*,.[!.]*}", GLOB_BRACE, NULL, &found);
    size_t count = found.gl_pathc;
    for (size_t i = 0; i < count; i++)
        unlink(found.gl_pathv[i]);
    globfree(&found);
    require(folder && chdir("/") == 0 && rmdir(folder) == 0);
    assert_int_equal(count, expected);
}

static int stage(struct staged_file *file, const char *path, const char *contents)
{
    AUTO_TEXT struct text text = {0};
    struct sink sink = staged_file_sink(file);

    TRY(staged_file_open(file, path, 0666));
    text_add(&text, contents);
    return sink_flush(&sink, &text);
}

static int save(const char *path, const char *contents)
{
    AUTO_STAGED struct staged_file file = {0};
    TRY(stage(&file, path, contents));
    return staged_file_commit(&file);
}

static void assert_holds(const char *path, const char *expected)
{
    AUTO_TEXT struct text contents = {0};
    assert_ok(file_read(path, SIZE_MAX, &contents));
    assert_string_equal(text_string(&contents), expected);
}

TEST(a_file_is_replaced_only_on_commit)
{
    struct staged_file file = {0};

    enter_empty_folder();
    assert_ok(save("out", "old"));
    assert_ok(stage(&file, "out", "abandoned"));
    staged_file_release(&file);
    assert_ok(stage(&file, "out", "new"));
    assert_holds("out", "old");
    assert_ok(staged_file_commit(&file));
    staged_file_release(&file);
    assert_holds("out", "new");
    leave_folder(1);
}

TEST(a_killed_writer_leaves_nothing_behind)
{
    enter_empty_folder();
    AUTO_CLOSE int unnamed = open(".", O_RDWR | O_TMPFILE, 0600);
    if (unnamed < 0) {
        leave_folder(0);
        skip_because("this file system has no O_TMPFILE");
    }

    int status;
    pid_t writer = fork();
    if (writer == 0) {
        struct staged_file file = {0};
        _exit(stage(&file, "out", "half") < 0 || raise(SIGKILL));
    }
    require(writer > 0 && waitpid(writer, &status, 0) == writer);
    assert_true(WIFSIGNALED(status));
    leave_folder(0);
}

TEST(a_new_file_obeys_the_umask)
{
    struct stat status;

    enter_empty_folder();
    umask(027);
    assert_ok(save("out", ""));
    require(stat("out", &status) == 0);
    assert_int_equal(status.st_mode & 0777, 0640);
    leave_folder(1);
}

TEST(a_name_may_be_as_long_as_the_file_system_allows)
{
    AUTO_FREE char *name = mem_printf("%0*d", NAME_MAX, 0);

    enter_empty_folder();
    assert_ok(save(name, "text"));
    assert_holds(name, "text");
    leave_folder(1);
}

TEST(a_link_stays_and_its_target_is_replaced)
{
    enter_empty_folder();
    assert_ok(save("target", "old"));
    require(symlink("target", "link") == 0);
    assert_ok(save("link", "new"));
    assert_holds("target", "new");
    leave_folder(2);
}

TEST(a_fifo_is_written_directly)
{
    char received[8] = {0};

    enter_empty_folder();
    require(mkfifo("fifo", 0600) == 0);
    AUTO_CLOSE int reader = open("fifo", O_RDONLY | O_NONBLOCK);
    assert_ok(save("fifo", "through"));
    assert_int_equal(read(reader, received, sizeof(received)), 7);
    assert_string_equal(received, "through");
    leave_folder(1);
}

TEST(failures_name_the_file_and_the_cause)
{
    AUTO_TEXT struct text text = {0};
    AUTO_CLOSE int full = open("/dev/full", O_WRONLY);

    enter_empty_folder();
    assert_fails(save("missing/out", ""), ENOENT, "missing/out: No such file");
    assert_fails(save(".", ""), EISDIR, "Is a directory");
    assert_fails(file_read("missing", 1, &text), ENOENT, "cannot open missing");
    assert_fails(file_write_all(full, "x", 1, "the disk"), ENOSPC, "the disk: No space");
    leave_folder(0);
}

TEST(reading_stops_past_the_limit)
{
    AUTO_FREE char *long_line = mem_printf("%200000d", 1);
    AUTO_TEXT struct text text = {0};

    enter_empty_folder();
    assert_ok(save("long", long_line));
    assert_ok(file_read("long", 200000, &text));
    assert_string_equal(text_string(&text), long_line);
    assert_fails(file_read("long", 199999, &text), EFBIG, "199999");
    assert_fails(file_read("/dev/zero", 1000, &text), EFBIG, "limit");
    leave_folder(1);
}

TEST(a_line_comes_without_its_ending)
{
    char line[16];

    enter_empty_folder();
    assert_ok(save("lines", "first\r\nsecond\r\n"));
    assert_ok(file_read_line("lines", line, sizeof(line)));
    assert_string_equal(line, "first");
    assert_ok(file_read_line("lines", line, 3));
    assert_string_equal(line, "fi");
    leave_folder(1);
}

static int count_bytes(void *context, const void *bytes, size_t size)
{
    (void)bytes;
    *(size_t *)context += size;
    return 0;
}

TEST(a_sink_gets_large_blocks_and_no_damaged_text)
{
    AUTO_TEXT struct text text = {0};
    size_t total = 0;
    const struct sink sink = {count_bytes, &total};

    text_add(&text, "small");
    assert_ok(sink_flush_if_large(&sink, &text));
    assert_int_equal(total, 0);
    text_add_repeated(&text, 'x', 1000000);
    assert_ok(sink_flush_if_large(&sink, &text));
    assert_int_equal(text.size, 0);

    text_add(&text, "incomplete");
    assert_null(text_reserve(&text, SIZE_MAX));
    assert_fails(sink_flush(&sink, &text), ENOMEM, "out of memory");
    assert_int_equal(total, 1000005);
}

RUN_TESTS(cmocka_unit_test(a_file_is_replaced_only_on_commit),
          cmocka_unit_test(a_killed_writer_leaves_nothing_behind),
          cmocka_unit_test(a_new_file_obeys_the_umask),
          cmocka_unit_test(a_name_may_be_as_long_as_the_file_system_allows),
          cmocka_unit_test(a_link_stays_and_its_target_is_replaced),
          cmocka_unit_test(a_fifo_is_written_directly),
          cmocka_unit_test(failures_name_the_file_and_the_cause),
          cmocka_unit_test(reading_stops_past_the_limit),
          cmocka_unit_test(a_line_comes_without_its_ending),
          cmocka_unit_test(a_sink_gets_large_blocks_and_no_damaged_text))
