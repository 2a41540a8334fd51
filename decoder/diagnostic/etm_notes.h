// Why instruction trace has gaps, and what is doubtful about it. notes.h gives the fields.
#pragma once

#define ETM_NOTES(X)                                                                                                             \
    X(trace_id_mismatch, error, "blocks", "frames carry a trace ID that no trace unit has",                                      \
      "record with a perf as new as the kernel", .for_simpleperf = "record with a newer simpleperf",                             \
      .for_snapshot = "correct TRCTRACEIDR in the snapshot, or trace_id= for a bare buffer")                                     \
    X(overflow, warning, "gaps", "the trace unit overflowed and dropped trace",                                                  \
      "trace less: filter addresses, or turn off cycle counts and branch broadcast")                                             \
    X(discard, warning, "gaps", "the trace unit discarded trace that it had not confirmed", "none needed")                       \
    X(trace_on, info, "gaps", "tracing was off, as it is in the kernel when only user space is traced",                          \
      "none needed")                                                                                                             \
    X(trace_end, info, "gaps", "a fragment ends", "none needed")                                                                 \
    X(unknown_path, warning, "gaps", "the trace counts instructions here but does not give their path",                          \
      "record without Q elements")                                                                                               \
    X(no_sync, warning, "bytes", "trace before a sync point cannot be decoded",                                                  \
      "expected at the start of a wrapped buffer; otherwise record with a larger one")                                           \
    X(bad_packet, error, "gaps", "trace is damaged; decoding resumed at the next sync point",                                    \
      "copy or record the file again")                                                                                           \
    X(cut_packet, warning, "gaps", "a fragment ends in the middle of a packet or record",                                        \
      "record with a larger AUX buffer")                                                                                         \
    X(no_code, error, "gaps", "the code that ran is not available",                                                              \
      "pass symfs=DIR with the recorded binaries, or record with --kcore; the binary table says what was "                       \
      "tried",                                                                                                                   \
      .for_simpleperf =                                                                                                          \
          "pass symfs=DIR with the recorded binaries, and vmlinux=FILE for the kernel; the binary table says what was tried",    \
      .for_snapshot = "add the missing memory dump, or pass image=FILE[@ADDRESS]")                                               \
    X(no_mapping, error, "gaps", "no recorded mapping covers the code that ran",                                                 \
      "check for lost records; kernel code needs perf record --kcore",                                                           \
      .for_simpleperf = "check for lost records",                                                                                \
      .for_snapshot = "add a memory dump of that address, or pass image=FILE[@ADDRESS]")                                         \
    X(ambiguous_code, error, "gaps",                                                                                             \
      "several mappings held the address, and neither a timestamp nor the code tells which one ran",                             \
      "record per CPU with timestamps")                                                                                          \
    X(mismatch, error, "gaps", "the trace contradicts the code",                                                                 \
      "use the very binaries that ran; a kernel patches itself, so record with --kcore",                                         \
      .for_simpleperf =                                                                                                          \
          "use the very binaries that ran; a kernel patches itself, so its vmlinux differs in places",                           \
      .for_snapshot = "use the very code that ran, and check the trace unit's registers")                                        \
    X(limit, error, "gaps", "trace beyond a limit of the decoder was skipped",                                                   \
      "raise the memory option, or record with periodic sync packets; docs/reliability.md lists the limits")                     \
    X(assumed_registers, warning, NULL,                                                                                          \
      "the trace unit's registers were not given, so those of common cores are assumed",                                         \
      "if there are bad_packet or mismatch gaps, pass the real ones as register=NAME=VALUE, and protocol=ete for an Armv9 core") \
    X(lost_messages, warning, "overflows", "a software source dropped messages",                                                 \
      "write less, or use a faster trace port")                                                                                  \
    X(stray_timestamp, warning, "timestamps",                                                                                    \
      "timestamps are out of order, so their rows' times are estimated",                                                         \
      "the timestamp column has the recorded values")                                                                            \
    X(old_opencsd, warning, "gaps", "OpenCSD's full decoder gets such trace wrong",                                              \
      "leave out decoder=opencsd; for ETMv3 and PTM, build with a newer OpenCSD")
