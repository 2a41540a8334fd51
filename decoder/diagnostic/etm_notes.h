// Why instruction trace has gaps, and what is doubtful about it. notes.h gives the fields.
#pragma once

#define ETM_NOTES(X)                                                                                         \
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
    X(old_opencsd, warning, NULL, "this OpenCSD can decode such trace wrongly", "build with a newer OpenCSD")
