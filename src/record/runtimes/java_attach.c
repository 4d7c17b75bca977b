#include "record/runtimes/java_attach.h"

#include "base/file.h"
#include "symbols/file_copy.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>

enum {
    FIRST_VERSION_WITH_MAP = 16,
    FIRST_VERSION_WITHOUT_SWEEPER = 20,
    MAX_PROC_FILE_SIZE = 64 << 20,
    MAX_COUNTERS_SIZE = 2 << 20, /* the most that HotSpot allows */
    COUNTERS_READY_OFFSET = 7,   /* of a byte that it sets once it has started */
};

static const char *const counter_names[JVM_COUNTER_COUNT] = {
    [JVM_COMPILED_SIZE] = "sun.ci.nmethodSize",
    [JVM_OPERATION_TIME] = "sun.threads.vmOperationTime",
    [JVM_FULL_COLLECTIONS] = "sun.gc.collector.1.invocations",
    [JVM_CYCLE_PAUSES] = "sun.gc.collector.2.invocations",
};

int jvm_link_open(struct jvm_link *link, pid_t pid)
{
    *link = (struct jvm_link){
        .pid = pid, .tmp_fd = -1, .socket_fd = -1, .counters_fd = -1, .sweeper_fd = -1};
    return pid_holder_read(pid, &link->holder);
}

static struct formatted_path trigger_name(const struct jvm_link *link)
{
    return format_path(".attach_pid%d", link->holder.inner_pid);
}

static void end_request(struct jvm_link *link)
{
    if (link->has_trigger)
        unlinkat(link->tmp_fd, trigger_name(link).text, 0);
    close_variable(&link->tmp_fd);
    close_variable(&link->socket_fd);
    link->tmp_fd = link->socket_fd = -1;
    link->has_trigger = false;
}

void jvm_link_release(struct jvm_link *link)
{
    end_request(link);
    close_variable(&link->counters_fd);
    close_variable(&link->sweeper_fd);
}

static int refuse(struct jvm_link *link, const char *obstacle)
{
    link->obstacle = obstacle;
    return JVM_REFUSES;
}

/* Leaves a string, which is empty if the file cannot be read. */
static int read_if_possible(const char *path, size_t limit, struct text *contents)
{
    int result = file_read(path, limit, contents);

    if (result == -ENOMEM)
        return result;
    if (result < 0)
        contents->size = 0;
    text_string(contents);
    return text_status(contents);
}

/* HotSpot tells of itself in a file that it maps. A file that nobody maps may be a dead JVM's. */
static int read_counters(struct jvm_link *link, struct text *counters)
{
    struct formatted_path pattern = format_path("hsperfdata_*/%d", link->holder.inner_pid);
    AUTO_TEXT struct text maps = {0};

    TRY(read_if_possible(format_path("/proc/%d/maps", link->pid).text, MAX_PROC_FILE_SIZE, &maps));
    char *name = strstr(maps.bytes, "/hsperfdata_");
    if (!name)
        return 0;
    name++;
    name[strcspn(name, "\n")] = '\0';
    if (fnmatch(pattern.text, name, FNM_PATHNAME) != 0)
        return 0;

    int fd = open_regular_file(format_path("/proc/self/fd/%d/%s", link->tmp_fd, name).text);
    if (fd < 0)
        return 0;
    close_variable(&link->counters_fd);
    link->counters_fd = fd;
    return read_if_possible(descriptor_path(fd).text, MAX_COUNTERS_SIZE, counters);
}

/* A counter's value follows its name. Returns the offset past that, or 0 if there is none. */
static size_t find_counter(const struct text *counters, const char *name)
{
    size_t size = strlen(name) + 1;
    const char *found = memmem(counters->bytes, counters->size, name, size);

    return found ? (size_t)(found - counters->bytes) + size : 0;
}

/* Returns "" if there is none. */
static const char *find_string(const struct text *counters, const char *name)
{
    size_t offset = find_counter(counters, name);

    return offset ? counters->bytes + offset : "";
}

/* Returns 0 if the JVM has no such counter. */
static uint64_t read_counter(const struct jvm_link *link, enum jvm_counter counter)
{
    off_t offset = link->offsets[counter];
    uint64_t value;

    if (!offset || pread(link->counters_fd, &value, sizeof(value), offset) != sizeof(value))
        return 0;
    return value;
}

uint64_t jvm_link_compiled_size(const struct jvm_link *link)
{
    return read_counter(link, JVM_COMPILED_SIZE);
}

static void find_sweeper(struct jvm_link *link)
{
    struct formatted_path tasks = format_path("/proc/%d/task", link->pid);
    AUTO_FOLDER DIR *folder = opendir(tasks.text);

    for (struct dirent *task; folder && link->sweeper_fd < 0 && (task = readdir(folder));) {
        struct formatted_path path = format_path("%s/%s", tasks.text, task->d_name);
        char name[32];

        if (file_read_line(format_path("%s/comm", path.text).text, name, sizeof(name)) == 0 &&
            strcmp(name, "Sweeper thread") == 0)
            link->sweeper_fd = open_regular_file(format_path("%s/schedstat", path.text).text);
    }
}

/*
 * Gives a number that grows whenever the JVM looks for code to free, or 0 if it is not known. That
 * is the work of a thread which otherwise sleeps, or else of collections that unload classes.
 */
static uint64_t count_cleanups(const struct jvm_link *link)
{
    char times[80] = "";
    char *next = times;
    uint64_t sum = 0;

    if (!link->has_sweeper)
        return 1 + read_counter(link, JVM_FULL_COLLECTIONS) + read_counter(link, JVM_CYCLE_PAUSES);
    if (pread(link->sweeper_fd, times, sizeof(times) - 1, 0) < 0)
        return 0;
    /* Its time on a CPU, its time in a queue, and its turns. */
    for (int i = 0; i < 3; i++)
        sum += strtoull(next, &next, 10);
    return sum;
}

bool jvm_link_may_have_freed(struct jvm_link *link)
{
    uint64_t cleanups = count_cleanups(link);
    uint64_t operation_time = read_counter(link, JVM_OPERATION_TIME);
    /* The sweeper ends with the JVM, but counters stay, and each sweep starts with an operation. */
    bool has_changed =
        cleanups ? cleanups != link->cleanups : operation_time != link->operation_time;

    link->cleanups = cleanups;
    link->operation_time = operation_time;
    return has_changed || !link->offsets[JVM_OPERATION_TIME];
}

static void follow_counters(struct jvm_link *link, const struct text *counters)
{
    bool is_first = !link->offsets[JVM_OPERATION_TIME];

    /* A number is in the next whole word. */
    for (size_t i = 0; i < JVM_COUNTER_COUNT; i++)
        link->offsets[i] =
            (off_t)align_up(find_counter(counters, counter_names[i]), sizeof(uint64_t));
    if (link->has_sweeper)
        find_sweeper(link);
    if (is_first)
        jvm_link_may_have_freed(link);
}

/* Returns 1 if the process runs, and has a handler for SIGQUIT. */
static int handles_quit(pid_t pid)
{
    static const char label[] = "\nSigCgt:";
    AUTO_TEXT struct text status = {0};

    TRY(read_if_possible(format_path("/proc/%d/status", pid).text, MAX_PROC_FILE_SIZE, &status));
    const char *caught = strstr(status.bytes, label);
    return caught && strtoull(caught + strlen(label), NULL, 16) >> (SIGQUIT - 1) & 1 &&
           !strcasestr(status.bytes, "\nState:\tT");
}

/* The JVM heeds the file only if it is its own user's. */
static bool leave_trigger(struct jvm_link *link)
{
    AUTO_CLOSE int fd = openat(link->tmp_fd, trigger_name(link).text,
                               O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    uid_t uid = link->holder.owner.uid;

    link->has_trigger = fd >= 0;
    return fd >= 0 && (uid == geteuid() || fchown(fd, uid, (gid_t)-1) == 0);
}

/* Returns ENOENT or ECONNREFUSED if nothing listens. Anyone can make a socket with its name. */
static int send_request(struct jvm_link *link)
{
    /* The protocol's version, an operation, and three arguments. */
    static const char request[] = "1\0jcmd\0Compiler.perfmap\0\0";
    struct sockaddr_un address = {AF_UNIX};
    struct ucred peer;
    socklen_t size = sizeof(peer);
    struct stat status;

    snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/.java_pid%d",
             link->tmp_fd, link->holder.inner_pid);
    if (lstat(address.sun_path, &status) < 0 || !S_ISSOCK(status.st_mode))
        return -ENOENT;

    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
        return -errno;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0 || peer.pid != link->pid ||
        send(fd, request, sizeof(request), MSG_NOSIGNAL) != sizeof(request))
        return -EPROTO;
    link->socket_fd = take_fd(&fd);
    return 0;
}

/* SIGQUIT kills most programs, and makes a JVM that does not expect it print all its threads. */
static int open_its_socket(struct jvm_link *link, const struct text *counters)
{
    if (find_string(counters, "sun.rt.jvmCapabilities")[0] != '1')
        return refuse(link, "attaching to it is turned off");

    int is_handled = handles_quit(link->pid);
    TRY(is_handled);
    if (!is_handled)
        return refuse(link, "it is stopped, or does not handle SIGQUIT");
    if (!leave_trigger(link) || kill(link->pid, SIGQUIT) < 0)
        return refuse(link, "perk may not signal it, or write to its /tmp");
    return JVM_IS_BUSY;
}

static int start_request(struct jvm_link *link)
{
    AUTO_TEXT struct text counters = {0};

    /* A link in a container would lead to a folder of this machine's. */
    link->tmp_fd = open(format_path("/proc/%d/root/tmp", link->pid).text,
                        O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (link->tmp_fd < 0)
        return refuse(link, "its /tmp is out of reach");
    TRY(read_counters(link, &counters));
    if (counters.size <= COUNTERS_READY_OFFSET || !counters.bytes[COUNTERS_READY_OFFSET])
        return send_request(link) == 0
                   ? JVM_IS_BUSY
                   : refuse(link, "it has no hsperfdata file to show that it may be signalled");

    unsigned long version =
        strtoul(find_string(&counters, "java.property.java.vm.specification.version"), NULL, 10);
    if (version < FIRST_VERSION_WITH_MAP)
        return refuse(link, "it is older than Java 16");

    const char *flags = find_string(&counters, "java.rt.vmArgs");
    link->lacks_frame_pointers =
        !strstr(flags, "-XX:+PreserveFramePointer") || strstr(flags, "-XX:-PreserveFramePointer");
    link->has_sweeper = version < FIRST_VERSION_WITHOUT_SWEEPER;
    follow_counters(link, &counters);

    int result = send_request(link);
    if (result == -ENOENT || result == -ECONNREFUSED)
        return open_its_socket(link, &counters);
    return result == 0 ? JVM_IS_BUSY : refuse(link, "its socket is busy, or is not its own");
}

/* The answer comes once the map is written, and starts with a status. */
static int read_answer(struct jvm_link *link)
{
    char answer[256];
    ssize_t size = recv(link->socket_fd, answer, sizeof(answer), 0);

    if (size < 0 && errno == EAGAIN)
        return JVM_IS_BUSY;
    if (size <= 0 || answer[0] != '0')
        return refuse(link, "it turned the request down");

    struct stat map;
    if (fstatat(link->tmp_fd, format_path("perf-%d.map", link->holder.inner_pid).text, &map,
                AT_SYMLINK_NOFOLLOW) == 0)
        link->written_size += (uint64_t)map.st_size;
    link->obstacle = NULL;
    return JVM_HAS_WRITTEN;
}

static int take_step(struct jvm_link *link)
{
    struct pid_holder now;

    int is_held = pid_holder_read(link->pid, &now);
    TRY(is_held);
    if (!is_held || now.is_dead || now.start_ticks != link->holder.start_ticks)
        return JVM_IS_GONE;
    link->holder = now;
    link->obstacle = "it did not answer in time";
    if (link->socket_fd >= 0)
        return read_answer(link);
    if (!link->has_trigger)
        return start_request(link);
    send_request(link);
    return JVM_IS_BUSY;
}

/* A process gives up its memory before it closes its sockets, and only then shows as dead. */
static bool is_exiting(pid_t pid)
{
    return access(format_path("/proc/%d/exe", pid).text, F_OK) < 0 && errno == ENOENT;
}

int jvm_link_ask_for_map(struct jvm_link *link)
{
    int progress = take_step(link);

    if (progress == JVM_REFUSES && is_exiting(link->pid))
        progress = JVM_IS_GONE;
    if (progress != JVM_IS_BUSY)
        end_request(link);
    return progress;
}
