// The layout of perf.data records. The kernel's own header would tie it to the build machine's version.
#pragma once

#include "decoder/base/reader.h"
#include "decoder/recording/recording.h"

enum record_type {
    RECORD_MMAP = 1,
    RECORD_LOST = 2,
    RECORD_COMM = 3,
    RECORD_EXIT = 4,
    RECORD_FORK = 7,
    RECORD_SAMPLE = 9,
    RECORD_MMAP2 = 10,
    RECORD_AUX = 11,
    RECORD_ITRACE_START = 12,
    RECORD_LOST_SAMPLES = 13,
    RECORD_SWITCH = 14,
    RECORD_SWITCH_CPU_WIDE = 15,
    RECORD_KSYMBOL = 17,
    RECORD_CGROUP = 19,
    RECORD_TEXT_POKE = 20,
    RECORD_AUX_OUTPUT_HW_ID = 21,
    RECORD_CALLCHAIN_DEFERRED = 22,
    RECORD_HEADER_ATTR = 64,
    RECORD_TRACING_DATA = 66,
    RECORD_BUILD_ID = 67,
    RECORD_ID_INDEX = 69,
    RECORD_AUXTRACE_INFO = 70,
    RECORD_AUXTRACE = 71,
    RECORD_EVENT_UPDATE = 78,
    RECORD_TIME_CONV = 79,
    RECORD_FEATURE = 80,
    RECORD_COMPRESSED = 81,
    RECORD_COMPRESSED2 = 83,
    RECORD_LAST_OF_PERF = 86,
    RECORD_SIMPLEPERF = 32768,
    RECORD_KERNEL_SYMBOLS = 32769,
    RECORD_SPLIT = 32772,
    RECORD_SPLIT_END = 32773,
    RECORD_EVENT_ID = 32774,
    RECORD_UNWINDING_RESULT = 32776,
    RECORD_SIMPLEPERF_TRACING_DATA = 32777,
    RECORD_LAST_OF_SIMPLEPERF = 32778,
};

enum sample_bit {
    SAMPLE_IP = 1 << 0,
    SAMPLE_TID = 1 << 1,
    SAMPLE_TIME = 1 << 2,
    SAMPLE_ADDRESS = 1 << 3,
    SAMPLE_READ = 1 << 4,
    SAMPLE_CALLCHAIN = 1 << 5,
    SAMPLE_ID = 1 << 6,
    SAMPLE_CPU = 1 << 7,
    SAMPLE_PERIOD = 1 << 8,
    SAMPLE_STREAM_ID = 1 << 9,
    SAMPLE_RAW = 1 << 10,
    SAMPLE_BRANCH_STACK = 1 << 11,
    SAMPLE_USER_REGISTERS = 1 << 12,
    SAMPLE_USER_STACK = 1 << 13,
    SAMPLE_WEIGHT = 1 << 14,
    SAMPLE_DATA_SOURCE = 1 << 15,
    SAMPLE_IDENTIFIER = 1 << 16,
    SAMPLE_TRANSACTION = 1 << 17,
    SAMPLE_INTERRUPT_REGISTERS = 1 << 18,
    SAMPLE_PHYSICAL_ADDRESS = 1 << 19,
    SAMPLE_WEIGHT_STRUCT = 1 << 24,
};

enum {
    EVENT_EXCLUDE_KERNEL = 1 << 5,
    EVENT_FREQUENCY = 1 << 10,
    EVENT_SAMPLE_ID_ALL = 1 << 18,
    EVENT_USE_CLOCK_ID = 1 << 25
};
enum cpu_mode { MODE_UNKNOWN, MODE_KERNEL, MODE_USER, MODE_HYPERVISOR, MODE_GUEST_KERNEL, MODE_GUEST_USER };
enum { RECORD_HEADER_SIZE = 8, MISC_MODE = 7 };

// One record of the file.
struct record {
    uint32_t type;
    uint16_t misc;
    size_t size;
    struct reader body;
};

// The header at `bytes`. The caller checks that `size` bytes are there before it touches the body.
static inline struct record record_at(const uint8_t *bytes) {
    uint64_t header = load_u64(bytes);
    struct record record = {.type = (uint32_t)header, .misc = (uint16_t)(header >> 32), .size = header >> 48};
    if (record.type > RECORD_SIMPLEPERF && record.type <= RECORD_LAST_OF_SIMPLEPERF)
        record.size |= (size_t)record.misc << 16;
    record.body =
        reader_of(bytes + RECORD_HEADER_SIZE, MAX(record.size, RECORD_HEADER_SIZE) - RECORD_HEADER_SIZE);
    return record;
}

// NULL when the record names an event that the file does not declare.
const struct event *event_of_record(const struct recording *recording, const struct record *record);
