// What was lost or doubtful in a recording. Notes of one kind about one subject add up.
#pragma once

#include "decoder/base/map.h"

// Kind, severity, what `amount` counts, what happened, what to do.
#define NOTE_KINDS(X)                                                                                        \
    X(cut_short, error, "bytes", "the file ends early; what comes before the offset is readable",            \
      "copy the file again, or let the recorder finish")                                                     \
    X(unfinished, warning, NULL,                                                                             \
      "the recorder did not finish the file, so it has no build ids or CPU details",                         \
      "stop perf with Ctrl-C or SIGINT, not SIGKILL")                                                        \
    X(damaged_record, error, "bytes", "records are damaged and were skipped",                                \
      "copy or record the file again")                                                                       \
    X(damaged_feature, warning, "sections", "a header section is damaged or missing",                        \
      "copy or record the file again")                                                                       \
    X(unknown_record, info, "records", "records of an unknown type were skipped", "try a newer armtrace")    \
    X(unknown_feature, info, "sections", "an unknown header section was skipped", "try a newer armtrace")    \
    X(unsupported_trace, warning, "bytes", "this kind of trace is not decoded; the rest of the file works",  \
      "read it with the tool that recorded it")                                                              \
    X(lost_records, error, "records", "the kernel dropped records, which can include mappings",              \
      "record with a larger buffer (perf record -m) or a lower rate")                                        \
    X(lost_samples, warning, "samples", "the kernel dropped samples", "record at a lower rate")              \
    X(aux_truncated, warning, "fragments", "the trace buffer filled up and trace was lost",                  \
      "record with a larger AUX buffer (perf record -m ,64M) or trace less")                                 \
    X(aux_collision, warning, "fragments", "SPE samples collided, or a trace buffer wrapped",                \
      "use a longer SPE period (-c) or a larger AUX buffer")                                                 \
    X(aux_missing, error, "bytes", "trace that the kernel announced is not in the file",                     \
      "record with a larger buffer, or to a faster disk")                                                    \
    X(missing_file, error, "files", "a file of the recording cannot be read",                                \
      "put it in the recording's folder")                                                                    \
    X(no_timestamps, info, NULL, "the trace has no usable timestamps, so time_ns is NULL",                   \
      "record per CPU with timestamps: cs_etm/timestamp/ or arm_spe/ts_enable=1/")                           \
    X(other_clock, warning, NULL,                                                                            \
      "records use the clock chosen with -k, but trace timestamps use perf's own", "record without -k")      \
    X(time_disorder, warning, "timestamps",                                                                  \
      "timestamps are missing or out of order; those times are estimated",                                   \
      "see the columns timestamp and time_estimated")                                                        \
    X(trace_id_mismatch, error, "blocks", "frames carry a trace ID that no trace unit has",                  \
      "record with a perf as new as the kernel, or correct TRCTRACEIDR in the snapshot")                     \
    X(overflow, warning, "gaps", "the trace unit overflowed and dropped trace",                              \
      "trace less: filter addresses, or turn off cycle counts and branch broadcast")                         \
    X(discard, warning, "gaps", "the trace unit discarded trace that it had not confirmed", "none needed")   \
    X(trace_on, info, "gaps", "tracing was off, as it is in the kernel when only user space is traced",      \
      "none needed")                                                                                         \
    X(trace_end, info, "gaps", "a fragment ends", "none needed")                                             \
    X(unknown_path, warning, "gaps", "the trace counts instructions here but does not give their path",      \
      "record without Q elements")                                                                           \
    X(no_sync, warning, "bytes", "trace before a sync point cannot be decoded",                              \
      "expected at the start of a wrapped buffer; otherwise record with a larger one")                       \
    X(bad_packet, error, "gaps", "trace is damaged; decoding resumed at the next sync point",                \
      "copy or record the file again")                                                                       \
    X(cut_packet, warning, "gaps", "a fragment ends in the middle of a packet or record",                    \
      "record with a larger AUX buffer")                                                                     \
    X(no_code, error, "gaps", "the code that ran is not available",                                          \
      "pass symfs=DIR with the recorded binaries, or record with --kcore; the binary table says what was "   \
      "tried")                                                                                               \
    X(no_mapping, error, "gaps", "no recorded mapping covers the code that ran",                             \
      "check for lost records; kernel code needs perf record --kcore")                                       \
    X(ambiguous_code, error, "gaps",                                                                         \
      "several mappings held the address and no timestamp tells which one ran",                              \
      "record per CPU with timestamps")                                                                      \
    X(mismatch, error, "gaps", "the trace contradicts the code",                                             \
      "use the very binaries that ran; a kernel patches itself, so record with --kcore")                     \
    X(limit, error, "gaps", "trace beyond a limit of the decoder was skipped",                               \
      "raise the memory option, or record with periodic sync packets; docs/reliability.md lists the limits") \
    X(old_opencsd, warning, NULL, "this OpenCSD can decode such trace wrongly",                              \
      "build with a newer OpenCSD")                                                                          \
    X(unknown_packet, info, "packets", "unknown SPE packets were skipped", "try a newer armtrace")           \
    X(wrapped_start, info, "bytes", "a wrapped buffer starts within a record, which was dropped",            \
      "none needed")

#define NOTE_ENUMERATOR(kind, ...) NOTE_##kind,
enum note_kind { NOTE_KINDS(NOTE_ENUMERATOR) };

#define NO_OFFSET UINT64_MAX

struct note {
    enum note_kind kind;
    int32_t cpu;     // or -1
    uint64_t offset; // in the file, of the first occurrence
    uint64_t amount;
    const char *subject; // optional
};

struct note_text {
    const char *kind, *severity, *unit, *message, *advice;
};

struct notes {
    VECTOR(struct note *) list;
    struct map by_key;
    struct arena arena;
};

const struct note_text *note_text_of(enum note_kind kind);
// Copies the subject.
bool notes_add(struct notes *notes, struct note note);
bool notes_add_all(struct notes *notes, const struct notes *others);
void notes_free(struct notes *notes);
