// One recording as its headers and side-band records describe it: its events, what the processes did, and
// where the trace lies. Once it is open, only two things change, both on the caller's thread: the symbols
// layer attaches a binary to each mapped file, and facts are formatted into its arena.
#pragma once

#include "decoder/diagnostic/notes.h"
#include "decoder/options/options.h"
#include "decoder/recording/mapped_file.h"
#include "decoder/recording/trace_unit.h"

// A moment orders things within a recording: nanoseconds where records carry times, else the record's number.
#define MOMENT_FIRST INT64_MIN
#define MOMENT_LAST INT64_MAX

enum { UNKNOWN_ID = -1, MAX_CPUS = 8192 };
// Of the CoreSight frames that hold formatted trace.
enum { FRAME_SIZE = 16 };

enum machine { MACHINE_UNKNOWN, MACHINE_ARM, MACHINE_ARM64, MACHINE_X86, MACHINE_X86_64 };
enum container { CONTAINER_PERF, CONTAINER_SIMPLEPERF, CONTAINER_SNAPSHOT, CONTAINER_RAW_SPE };
enum trace_kind { TRACE_ETM, TRACE_SPE, TRACE_KIND_COUNT };

// A perf event, as its attribute describes it.
struct event {
    const char *name;
    uint32_t type;
    int32_t clock_id;
    uint64_t config, config1, config2, config3, config4, period, flags;
    uint64_t sample_type, read_format, branch_sample_type, user_registers, interrupt_registers;
    uint32_t sample_stack_user; // the most bytes of user stack that a sample holds
};

enum change_kind { CHANGE_MAP, CHANGE_NAME, CHANGE_EXEC, CHANGE_FORK, CHANGE_EXISTING_TASK, CHANGE_EXIT };

// A side-band record. The kernel's mappings have pid -1; a snapshot's have the core's number.
struct change {
    int64_t moment;
    uint32_t order;
    enum change_kind kind;
    int32_t pid, tid;
    union {
        struct region region;
        const char *name;
        struct {
            int32_t pid, tid;
        } parent;
    };
};

enum switch_kind { SWITCH_IN, SWITCH_OUT, SWITCH_TRACE_START };

// A thread came to a CPU or left it, or tracing started while it ran.
struct task_switch {
    int64_t moment;
    int32_t cpu, pid, tid, other_pid, other_tid;
    uint8_t kind;
    bool preempted;
};

// The kernel changed its own code.
struct text_poke {
    int64_t moment;
    uint64_t address;
    uint16_t old_size, new_size;
    const uint8_t *old_bytes, *new_bytes;
};

// Consecutive records among which are samples.
struct sample_block {
    struct extent bytes;
    int64_t first_record, earliest, latest;
    size_t sample_count;
    bool has_untimed;
};

// Trace that decodes independently of all other.
struct fragment {
    enum trace_kind kind;
    struct extent bytes;
    int32_t cpu, tid;     // of its ring or AUX record
    int64_t since, until; // it was traced within these moments
    uint32_t order, buffer;
    bool raw, lost_before, lost_after, wrapped;
};

// A kind of trace that the recorder set up, whether or not any of it was written.
struct trace_setup {
    bool is_present;
    uint32_t pmu; // the type of its event
};

// What is known of one CPU.
struct cpu {
    bool listed;
    const char *core_name;
    uint32_t midr;
    int32_t socket, core, numa_node;
    uint32_t spe_least_period; // that its SPE unit recommends, or 0
    uint64_t spe_events;       // the event bits that its SPE unit can filter on, or 0
};

// How the generic timer's counter becomes nanoseconds.
struct time_conversion {
    bool known, short_counter;
    uint64_t shift, multiplier, zero, cycles, mask;
    uint64_t hz; // if not 0, the counter's frequency, which replaces the other fields
};

// A row of trace_info.
struct fact {
    const char *key, *value;
};

// All that opening a file or folder finds.
struct recording {
    const char *path, *directory; // as the user gave it; absolute
    enum container container;
    enum machine machine;
    // False for bare-metal trace. Each core then has an address space of memory dumps, and no thread a name.
    bool has_processes;
    bool timed;      // its records have times
    bool per_thread; // its trace is in one ring per thread, not per CPU
    bool has_wall_clock;
    uint32_t first_midr;
    struct arena arena;
    VECTOR(struct file *) files;
    struct file *spool; // what had to be unpacked
    VECTOR(struct fact) facts;
    struct notes notes;
    VECTOR(struct cpu) cpus;

    VECTOR(struct event *) events;
    struct map event_by_id;
    int64_t earliest, latest;
    struct time_conversion time_conversion;
    int64_t wall_clock_offset;

    VECTOR(struct mapped_file *) mapped_files;
    struct map mapped_file_by_key;
    VECTOR(struct change) changes;
    VECTOR(struct task_switch) switches; // by CPU, then moment
    VECTOR(struct text_poke) pokes;      // by moment
    struct map deferred_chains;          // by cookie: a count, then as many addresses
    struct map unwinding_results;        // by time: the struct extent of the body of simpleperf's record
    struct map cgroup_paths;             // by cgroup id: a printable string
    // These have no file when the recording lacks them.
    struct extent embedded_kallsyms;
    struct extent tracing_data;                   // the formats of tracepoints
    struct extent unwind_file_list, unwind_files; // simpleperf's copies of JIT code, for unwinding
    struct extent branch_list;                    // of simpleperf --decode-etm
    const char *kcore_directory;

    VECTOR(struct sample_block) sample_blocks;
    uint64_t sample_count, mmap_count;

    struct trace_setup traces[TRACE_KIND_COUNT];
    const char *unsupported_trace;     // the name of a kind that it holds and armtrace does not decode
    VECTOR(struct fragment) fragments; // of all kinds; each kind's in the order in which they were traced
    // The SPE trace of each AUX record, listed only where its timestamps need another clock's bounds (-k).
    VECTOR(struct fragment) tracing_periods;
    VECTOR(struct trace_unit) units;
    VECTOR(const char *) buffer_names;
};

// Recognises the input by its content.
struct recording *recording_open(const char *path, const struct options *options);
void recording_close(struct recording *recording);
bool recording_is_current(const struct recording *recording);

const char *recording_fact(const struct recording *recording, const char *key);
const struct cpu *recording_cpu(const struct recording *recording, int32_t number);
bool recording_has_trace(const struct recording *recording, enum trace_kind kind);
// Also true for a kind that is not decoded.
bool recording_has_any_trace(const struct recording *recording);
uint64_t recording_trace_size(const struct recording *recording, enum trace_kind kind);
// The event that produced that kind of trace, if any.
const struct event *recording_trace_event(const struct recording *recording, enum trace_kind kind);
// Whether a converted trace timestamp can be on the same clock as the side-band records.
bool recording_spans(const struct recording *recording, int64_t time);
const char *machine_name(enum machine machine);
const char *container_name(enum container container);
const char *memory_space_name(uint16_t spaces);

// Never the smallest or largest integer, which stand for open bounds.
static inline int64_t counter_to_ns(const struct time_conversion *conversion, uint64_t counter) {
    const uint64_t ns_per_second = 1000000000;
    if (conversion->hz)
        return (int64_t)MIN((__uint128_t)counter * ns_per_second / conversion->hz, MOMENT_LAST - 1);
    if (conversion->short_counter)
        counter = conversion->cycles + ((counter - conversion->cycles) & conversion->mask);
    uint64_t high = counter >> conversion->shift, low = counter - (high << conversion->shift);
    int64_t time = (int64_t)(conversion->zero + high * conversion->multiplier +
                             ((low * conversion->multiplier) >> conversion->shift));
    return MIN(MAX(time, MOMENT_FIRST + 1), MOMENT_LAST - 1);
}
