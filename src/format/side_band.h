/* The kernel records that describe processes and their code. Strings point into the record. */
#pragma once

#include "base/error.h"
#include "format/records.h"

enum event_update {
    EVENT_UPDATE_UNIT,
    EVENT_UPDATE_SCALE,
    EVENT_UPDATE_NAME,
    EVENT_UPDATE_CPUS,
};

/* A tool sets this in a build-id entry whose size byte is valid. */
#define MISC_BUILD_ID_SIZE (1 << 15)

/* PERF_RECORD_MMAP and PERF_RECORD_MMAP2. */
struct mmap_record {
    int32_t pid;
    int32_t tid;
    uint64_t start;
    uint64_t size;
    uint64_t offset;
    uint32_t major;
    uint32_t minor;
    uint64_t inode;
    uint64_t inode_generation;
    const uint8_t *build_id; /* in place of the device and inode, or NULL */
    uint8_t build_id_size;
    uint32_t fingerprint; /* what perk puts beside a build-id, or 0 */
    uint32_t protection;
    uint32_t flags;
    const char *path;
    uint64_t time; /* 0 unless the caller fills it in */
};

struct comm_record {
    int32_t pid;
    int32_t tid;
    const char *comm;
};

/* PERF_RECORD_FORK and PERF_RECORD_EXIT. */
struct task_record {
    int32_t pid;
    int32_t parent_pid;
    int32_t tid;
    int32_t parent_tid;
    uint64_t time;
};

struct ksymbol_record {
    uint64_t start;
    uint32_t size;
    uint16_t type;
    uint16_t flags;
    const char *name;
};

/* RECORD_BUILD_ID, and each entry of FEATURE_BUILD_ID. */
struct build_id_record {
    unsigned cpumode;
    int32_t pid;
    const uint8_t *build_id;
    uint8_t build_id_size;
    const char *path;
};

struct cursor;

MUST_CHECK int mmap_record_parse(const struct record *record, struct mmap_record *mmap);
MUST_CHECK int comm_record_parse(const struct record *record, struct comm_record *comm);
MUST_CHECK int task_record_parse(const struct record *record, struct task_record *task);
MUST_CHECK int ksymbol_record_parse(const struct record *record, struct ksymbol_record *ksymbol);

struct mmap_permissions {
    char letters[sizeof("rwxp")];
};

/* As /proc/PID/maps shows them. */
struct mmap_permissions mmap_permissions(const struct mmap_record *mmap);

/* The number lost, from PERF_RECORD_LOST or PERF_RECORD_LOST_SAMPLES. */
MUST_CHECK int lost_record_parse(const struct record *record, uint64_t *lost);

/* Fails if the record is of one of these kinds, and does not parse. */
MUST_CHECK int side_band_check(const struct record *record);

/* Takes the next entry, with its record header. Returns false at the end, or at a damaged one. */
bool build_id_record_take(struct cursor *cursor, struct build_id_record *entry);
