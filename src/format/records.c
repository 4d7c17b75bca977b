#include "format/records.h"

static const struct record_type {
    const char *name;
    const char *shape;
} types[RECORD_TYPE_LIMIT] = {
    [PERF_RECORD_MMAP] = {"MMAP", "44888"},
    [PERF_RECORD_LOST] = {"LOST", "88"},
    [PERF_RECORD_COMM] = {"COMM", "44"},
    [PERF_RECORD_EXIT] = {"EXIT", "44448"},
    [PERF_RECORD_THROTTLE] = {"THROTTLE", "888"},
    [PERF_RECORD_UNTHROTTLE] = {"UNTHROTTLE", "888"},
    [PERF_RECORD_FORK] = {"FORK", "44448"},
    [PERF_RECORD_READ] = {"READ", "44*(8)"},
    [PERF_RECORD_SAMPLE] = {"SAMPLE"},
    [PERF_RECORD_MMAP2] = {"MMAP2", "44888448844"},
    [PERF_RECORD_AUX] = {"AUX", "888"},
    [PERF_RECORD_ITRACE_START] = {"ITRACE_START", "44"},
    [PERF_RECORD_LOST_SAMPLES] = {"LOST_SAMPLES", "8"},
    [PERF_RECORD_SWITCH] = {"SWITCH"},
    [PERF_RECORD_SWITCH_CPU_WIDE] = {"SWITCH_CPU_WIDE", "44"},
    [PERF_RECORD_NAMESPACES] = {"NAMESPACES", "44*(8)"},
    [PERF_RECORD_KSYMBOL] = {"KSYMBOL", "8422"},
    [PERF_RECORD_BPF_EVENT] = {"BPF_EVENT", "224"},
    [PERF_RECORD_CGROUP] = {"CGROUP", "8"},
    [PERF_RECORD_TEXT_POKE] = {"TEXT_POKE", "822"},
    [PERF_RECORD_AUX_OUTPUT_HW_ID] = {"AUX_OUTPUT_HW_ID", "8"},
    [RECORD_CALLCHAIN_DEFERRED] = {"CALLCHAIN_DEFERRED", "*(8)"},
    [RECORD_ATTR] = {"ATTR"},
    [RECORD_EVENT_TYPE] = {"EVENT_TYPE", "8"},
    [RECORD_TRACING_DATA] = {"TRACING_DATA", "4"},
    [RECORD_BUILD_ID] = {"BUILD_ID"},
    [RECORD_FINISHED_ROUND] = {"FINISHED_ROUND"},
    [RECORD_ID_INDEX] = {"ID_INDEX", "*(8)"},
    [RECORD_AUXTRACE_INFO] = {"AUXTRACE_INFO", "44*(8)"},
    [RECORD_AUXTRACE] = {"AUXTRACE", "8884444"},
    [RECORD_AUXTRACE_ERROR] = {"AUXTRACE_ERROR", "44444488"},
    [RECORD_THREAD_MAP] = {"THREAD_MAP", "8*(8................)"},
    [RECORD_CPU_MAP] = {"CPU_MAP"},
    [RECORD_STAT_CONFIG] = {"STAT_CONFIG", "*(8)"},
    [RECORD_STAT] = {"STAT", "844888"},
    [RECORD_STAT_ROUND] = {"STAT_ROUND", "88"},
    [RECORD_EVENT_UPDATE] = {"EVENT_UPDATE", "88"},
    [RECORD_TIME_CONV] = {"TIME_CONV", "88888"},
    [RECORD_FEATURE] = {"FEATURE", "8"},
    [RECORD_COMPRESSED] = {"COMPRESSED"},
    [RECORD_FINISHED_INIT] = {"FINISHED_INIT"},
    [RECORD_COMPRESSED2] = {"COMPRESSED2", "8"},
    [RECORD_BPF_METADATA] = {"BPF_METADATA"},
    [RECORD_SCHEDSTAT_CPU] = {"SCHEDSTAT_CPU"},
    [RECORD_SCHEDSTAT_DOMAIN] = {"SCHEDSTAT_DOMAIN"},
};

const char *record_type_name(uint32_t type)
{
    return type < RECORD_TYPE_LIMIT ? types[type].name : NULL;
}

const char *record_type_shape(uint32_t type)
{
    return type < RECORD_TYPE_LIMIT && types[type].shape ? types[type].shape : "";
}
