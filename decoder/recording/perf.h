// The state of reading one perf.data, and the parts of that job.
#pragma once

#include "decoder/recording/builder.h"
#include "decoder/recording/perf_format.h"

#define MAX_RECORD_SIZE (256 * MIB)
enum { AUX_TRUNCATED = 1, AUX_OVERWRITE = 2, AUX_PARTIAL = 4, AUX_COLLISION = 8, AUX_RAW = 0x100 };

#define UNKNOWN_KIND TRACE_KIND_COUNT

// Which thread and CPU a side-band record is about, from its trailer.
struct origin {
    int64_t moment;
    int32_t pid, tid, cpu;
    const struct event *event; // NULL if the file declares none
};

// The bytes after an AUXTRACE record.
struct payload {
    struct extent bytes;
    uint64_t recorded_offset; // of its first byte in the ring, as perf gives it
    uint64_t ring_offset;     // the same, counting every lap
    size_t order;             // among the file's payloads
    uint32_t ring_index;
    int32_t cpu, tid;
    int64_t moment;
    enum trace_kind kind;
};

// The kernel's word that trace was written to a ring.
struct aux_record {
    uint64_t ring_offset; // of the trace's start; with AUX_OVERWRITE, of its end
    uint64_t size, flags, file_offset;
    size_t payloads_before; // in the file
    struct origin origin;
    enum trace_kind kind;
};

// The trace ID and sink that the kernel gave a CPU.
struct hardware_id {
    int32_t cpu;
    uint64_t value;
};

// Which ring an event's instance writes to.
struct ring_owner {
    uint64_t event_id, ring_index;
};

// Something that the header says about every mapping of a path.
struct path_detail {
    const char *path;
    struct build_id build_id;
    struct extent embedded;
    bool embedded_is_protobuf;
    bool has_several_ids; // the header lists different builds at this path
};

// What is needed only while the file is read.
struct perf_reader {
    struct recording *recording;
    uint64_t offset; // of the record at hand, for diagnostics
    int64_t record_number, first_trace_start;
    bool snapshot_mode;
    uint32_t cpu_count;
    const char *simpleperf_events; // lines of "name,type,config"
    struct map cpu_by_event_id;    // plus one
    struct map details_by_path;
    VECTOR(struct payload) payloads;
    VECTOR(struct aux_record) aux_records;
    VECTOR(struct hardware_id) hardware_ids;
    VECTOR(struct ring_owner) ring_owners;
    byte_vector split_record;
};

static inline size_t bytes_of_fields(uint64_t sample_type, uint64_t fields) {
    return 8 * (size_t)__builtin_popcountll(sample_type & fields);
}

// perf_events.c
struct event *perf_add_event(struct perf_reader *perf, struct reader bytes);
bool perf_add_event_ids(struct perf_reader *perf, struct event *event, struct reader ids);
// Cuts the trailer off a kernel record's body.
struct origin perf_take_origin(struct perf_reader *perf, struct record *record);
bool perf_name_events(struct perf_reader *perf);

// perf_stream.c
bool perf_walk(struct perf_reader *perf, struct extent records);

// perf_samples.c: `place` is where the record can be read again.
bool perf_take_record(struct perf_reader *perf, struct record record, struct extent place);

// perf_records.c: everything but samples and records that carry other records.
bool perf_read_record(struct perf_reader *perf, struct record record);
// A printable copy of the text in `field`.
const char *perf_keep_name(struct perf_reader *perf, struct reader field);
bool perf_note_damage(struct perf_reader *perf, uint64_t size);

// perf_mappings.c
bool perf_read_mmap(struct perf_reader *perf, struct record record, struct origin origin);
bool perf_read_ksymbol(struct perf_reader *perf, struct record record, struct origin origin);
bool perf_read_build_id(struct perf_reader *perf, struct record record);
struct path_detail *perf_detail_of(struct perf_reader *perf, const char *path);
bool perf_finish_mappings(struct perf_reader *perf);

// perf_features.c
bool perf_read_feature(struct perf_reader *perf, uint64_t number, struct reader content);
bool perf_read_feature_section(struct perf_reader *perf, unsigned number, struct extent section);

// perf_aux_info.c
bool perf_read_aux_info(struct perf_reader *perf, struct reader body);
bool perf_assign_trace_ids(struct perf_reader *perf);
// Sets the kind of each payload and AUX record.
bool perf_assign_trace_kinds(struct perf_reader *perf);

// perf_fragments.c
bool perf_cut_fragments(struct perf_reader *perf);
