/* A whole recording through hooks that stand in for the kernel, and the kernel's own mappings. */
#include "base/file.h"
#include "record/describe/existing.h"
#include "record/recorder.h"
#include "support/check.h"
#include "symbols/binary.h"

#include <elf.h>
#include <fcntl.h>
#include <perk/hooks.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum {
    LOCKABLE_SIZE = 128 << 10,
    ROUNDS = 50,
    UNREPORTED_LOSS = 7,
};

struct fake_sample {
    struct perf_event_header header;
    uint64_t ip, ids, time, period;
};

/* It has a PMU, and only the first ring gets samples. */
struct fake_kernel {
    int next_fd;
    int resources;
    struct perf_event_attr attr;
    struct perf_event_mmap_page *control;
    size_t ring_size;
    struct text produced;
    uint64_t seed;
    int rounds;
    int release_fd; /* the command runs until this is written to */
};

static int fake_open(void *user, struct perf_event_attr *attr, pid_t pid, int cpu, int group_fd,
                     unsigned long flags)
{
    struct fake_kernel *kernel = user;
    (void)pid, (void)cpu, (void)group_fd, (void)flags;
    if (!kernel->next_fd)
        kernel->attr = *attr;
    kernel->resources++;
    return kernel->next_fd++;
}

static int fake_close(void *user, int fd)
{
    (void)fd;
    ((struct fake_kernel *)user)->resources--;
    return 0;
}

static int fake_id(void *user, int fd, uint64_t *id)
{
    (void)user;
    *id = fd + 1;
    return 0;
}

static int fake_set_output(void *user, int fd, int output_fd)
{
    (void)user, (void)fd, (void)output_fd;
    return 0;
}

static int fake_disable(void *user, int fd, unsigned flags)
{
    (void)user, (void)fd, (void)flags;
    return 0;
}

static ssize_t fake_read(void *user, int fd, void *buffer, size_t size)
{
    (void)user;
    const uint64_t reading[] = {0, fd + 1, fd ? 0 : UNREPORTED_LOSS};
    require(size >= sizeof(reading));
    memcpy(buffer, reading, sizeof(reading));
    return sizeof(reading);
}

static int fake_mmap(void *user, int fd, size_t size, int protection, uint64_t offset,
                     void **address)
{
    struct fake_kernel *kernel = user;
    (void)protection, (void)offset;
    if (size - getpagesize() > LOCKABLE_SIZE)
        return -EPERM;

    *address = calloc(size, 1);
    kernel->resources++;
    if (fd == 0) {
        kernel->control = *address;
        kernel->ring_size = size - getpagesize();
    }
    return 0;
}

static int fake_munmap(void *user, void *address, size_t size)
{
    (void)size;
    free(address);
    return fake_close(user, -1);
}

static void produce_sample(struct fake_kernel *kernel)
{
    struct fake_sample sample = {{PERF_RECORD_SAMPLE, 0, sizeof(sample)},
                                 random_next(&kernel->seed)};
    uint8_t *data = (uint8_t *)kernel->control + getpagesize();

    for (size_t i = 0; i < sizeof(sample); i += sizeof(uint64_t)) {
        memcpy(data + kernel->control->data_head % kernel->ring_size, (uint8_t *)&sample + i,
               sizeof(uint64_t));
        kernel->control->data_head += sizeof(uint64_t);
    }
    text_add_bytes(&kernel->produced, &sample, sizeof(sample));
}

static int fake_poll(void *user, struct pollfd *fds, nfds_t count, int timeout_ms)
{
    struct fake_kernel *kernel = user;

    assert_int_equal(kernel->control->data_tail, kernel->control->data_head);
    if (kernel->rounds++ < ROUNDS) {
        uint64_t room = kernel->ring_size / sizeof(struct fake_sample);
        for (uint64_t left = 1 + random_below(&kernel->seed, room); left; left--)
            produce_sample(kernel);
        return 1;
    }
    require(write(kernel->release_fd, "\n", 1) == 1);
    return poll(fds + count - 2, 2, timeout_ms);
}

static void assert_file_holds(const char *path, const struct text *samples)
{
    AUTO_TEXT struct text file = {0};
    AUTO_TEXT struct text found = {0};
    int rounds = 0;

    assert_ok(file_read(path, SIZE_MAX, &file));
    const char *next = file.bytes + load_u64(file.bytes + 40);
    for (const char *end = next + load_u64(file.bytes + 48); next < end;) {
        const struct record *record = (const void *)next;
        if (record->type == PERF_RECORD_SAMPLE)
            text_add_bytes(&found, record, record->size);
        rounds += record->type == RECORD_FINISHED_ROUND;
        next += record->size;
    }
    assert_int_equal(rounds, ROUNDS);
    assert_int_equal(found.size, samples->size);
    assert_memory_equal(found.bytes, samples->bytes, found.size);
}

TEST(wrapping_rings_reach_the_file_whole)
{
    char path[] = "/tmp/perk-test-XXXXXX", script[64];
    AUTO_CLOSE int file = mkstemp(path);
    int gate[2];
    require(file >= 0 && pipe(gate) == 0 && fcntl(gate[1], F_SETFD, FD_CLOEXEC) == 0);
    snprintf(script, sizeof(script), "read line </dev/fd/%d; exit 5", gate[0]);

    struct fake_kernel kernel = {.release_fd = gate[1]};
    struct perk_hooks hooks = {sizeof(hooks),
                               &kernel,
                               fake_open,
                               .disable = fake_disable,
                               .id = fake_id,
                               .read = fake_read,
                               .close = fake_close,
                               .mmap = fake_mmap,
                               .munmap = fake_munmap,
                               .poll = fake_poll,
                               .set_output = fake_set_output};
    char *command[] = {(char[]){"sh"}, (char[]){"-c"}, script, NULL};
    struct record_result result;

    assert_ok(perk_set_thread_hooks(&hooks));
    assert_ok(recorder_run(&(struct record_options){.output = path}, command, -1, &result));
    perk_clear_thread_hooks();

    assert_true(kernel.attr.type == PERF_TYPE_HARDWARE && kernel.attr.precise_ip == 3);
    assert_int_equal(kernel.ring_size, LOCKABLE_SIZE);
    assert_int_equal(kernel.resources, 0);
    assert_int_equal(WEXITSTATUS(result.wait_status), 5);
    assert_int_equal(result.samples, kernel.produced.size / sizeof(struct fake_sample));
    assert_int_equal(result.lost, UNREPORTED_LOSS);
    assert_file_holds(path, &kernel.produced);

    text_release(&kernel.produced);
    close(gate[0]);
    close(gate[1]);
    unlink(path);
}

static int open_without_build_ids(void *user, struct perf_event_attr *attr, pid_t pid, int cpu,
                                  int group_fd, unsigned long flags)
{
    return attr->build_id
               ? -EINVAL
               : perk_real_hooks()->perf_event_open(user, attr, pid, cpu, group_fd, flags);
}

TEST(build_ids_come_from_the_files_on_an_old_kernel)
{
    char path[] = "/tmp/perk-test-XXXXXX";
    AUTO_CLOSE int fd = mkstemp(path);
    AUTO_TEXT struct text file = {0};
    char *command[] = {(char[]){"/bin/true"}, NULL};
    struct record_result result;
    struct perk_hooks hooks = *perk_real_hooks();
    hooks.perf_event_open = open_without_build_ids;

    assert_ok(perk_set_thread_hooks(&hooks));
    int outcome = recorder_run(&(struct record_options){.output = path}, command, -1, &result);
    perk_clear_thread_hooks();
    assert_ok(file_read(path, SIZE_MAX, &file));
    unlink(path);

    struct build_id id;
    assert_ok(build_id_of_file(command[0], &id));
    if (outcome == -EACCES || outcome == -EPERM || outcome == -ENOSYS || !id.size) {
        print_message("%s\n", id.size ? failure_message() : "/bin/true has no build-id");
        text_release(&file);
        skip();
    }
    assert_ok(outcome);
    assert_non_null(memmem(file.bytes, file.size, id.bytes, id.size));
}

/* Of the modules, only btrfs has a build-id. */
static void encode_maps(struct text *records, const char *kallsyms, const char *modules)
{
    static const char *const folders[] = {"proc", "sys", "sys/module", "sys/module/btrfs",
                                          "sys/module/btrfs/notes"};
    static const struct {
        uint32_t name_size, id_size, type;
        char name[4], id[8];
    } note = {4, 8, NT_GNU_BUILD_ID, "GNU", "rebuilt"};
    const struct {
        const char *name;
        const void *bytes;
        size_t size;
    } files[] = {{"proc/kallsyms", kallsyms, strlen(kallsyms)},
                 {"proc/modules", modules, strlen(modules)},
                 {"sys/module/btrfs/notes/.note.gnu.build-id", &note, sizeof(note)}};
    char root[] = "/tmp/perk-test-XXXXXX";
    require(mkdtemp(root));
    AUTO_CLOSE int folder = open(root, O_RDONLY);

    for (size_t i = 0; i < COUNT_OF(folders); i++)
        require(mkdirat(folder, folders[i], 0700) == 0);
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        AUTO_CLOSE int fd = openat(folder, files[i].name, O_WRONLY | O_CREAT, 0600);
        assert_ok(file_write_all(fd, files[i].bytes, files[i].size, files[i].name));
    }
    CLEANUP(kernel_maps_release) struct kernel_maps maps = {0};
    assert_ok(
        kernel_maps_encode(&maps, records, &(struct event){.attr.build_id = 1}, root, true, NULL));
    for (size_t i = 0; i < COUNT_OF(files); i++)
        unlinkat(folder, files[i].name, 0);
    for (size_t i = COUNT_OF(folders); i-- > 0;)
        unlinkat(folder, folders[i], AT_REMOVEDIR);
    rmdir(root);
}

static void assert_map(struct cursor *records, const char *name, uint64_t start, uint64_t size)
{
    assert_int_equal(cursor_u32(records), PERF_RECORD_MMAP);
    assert_int_equal(cursor_u16(records), PERF_RECORD_MISC_KERNEL);
    struct cursor body = cursor_split(records, cursor_u16(records) - sizeof(struct record));
    cursor_take(&body, 2 * sizeof(uint32_t));
    assert_int_equal(cursor_u64(&body), start);
    assert_int_equal(cursor_u64(&body), size);
    cursor_u64(&body);
    assert_string_equal(cursor_string(&body), name);
}

TEST(kernel_and_modules_do_not_overlap)
{
    AUTO_TEXT struct text records = {0};

    encode_maps(&records, "0000000000000000 A _text_like\nffffffffbf000000 T _text\n",
                "xfs 20480 1 - Live 0xffffffffc0002000\n"
                "nvidia 16384 2 a,b, Live 0xffffffffc0000000 (POE)\n");
    struct cursor cursor = cursor_over(records.bytes, records.size, false);
    assert_map(&cursor, "[kernel.kallsyms]_text", 0xffffffffbf000000, 0x1000000);
    assert_map(&cursor, "[xfs]", 0xffffffffc0002000, 20480);
    assert_map(&cursor, "[nvidia]", 0xffffffffc0000000, 0x2000);
    assert_int_equal(cursor_left(&cursor), 0);
}

TEST(a_module_has_its_build_id)
{
    AUTO_TEXT struct text records = {0};
    struct mmap_record mmap;

    encode_maps(&records, "ffffffff81000000 T _text\n", "btrfs 4096 1 - Live 0xffffffffc0002000\n");
    struct cursor cursor = cursor_over(records.bytes, records.size, false);
    assert_map(&cursor, "[kernel.kallsyms]_text", 0xffffffff81000000, 64 << 20);

    const struct record *record =
        (const void *)(records.bytes + records.size - cursor_left(&cursor));
    assert_int_equal(record->misc, PERF_RECORD_MISC_KERNEL | PERF_RECORD_MISC_MMAP_BUILD_ID);
    assert_ok(mmap_record_parse(record, &mmap));
    assert_string_equal(mmap.path, "[btrfs]");
    assert_true(mmap.pid == -1 && mmap.start == 0xffffffffc0002000 && mmap.size == 4096);
    assert_int_equal(mmap.build_id_size, 8);
    assert_memory_equal(mmap.build_id, "rebuilt", 8);
}

TEST(hidden_addresses_give_no_maps)
{
    AUTO_TEXT struct text records = {0};
    encode_maps(&records, "0000000000000000 T _text\n", "xfs 1 1 - Live 0x0000000000000000\n");
    assert_int_equal(records.size, 0);
}

RUN_TESTS(cmocka_unit_test(build_ids_come_from_the_files_on_an_old_kernel),
          cmocka_unit_test(wrapping_rings_reach_the_file_whole),
          cmocka_unit_test(kernel_and_modules_do_not_overlap),
          cmocka_unit_test(a_module_has_its_build_id),
          cmocka_unit_test(hidden_addresses_give_no_maps))
