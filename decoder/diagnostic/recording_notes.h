// What can be lost or doubtful in a recording, its clocks and its SPE trace. notes.h gives the fields.
#pragma once

#define RECORDING_NOTES(X)                                                                                   \
    X(cut_short, error, "bytes", "the file ends early; what comes before the offset is readable",            \
      "copy the file again, or let the recorder finish")                                                     \
    X(unfinished, warning, NULL,                                                                             \
      "the recorder did not finish the file, so it has no build ids or CPU details",                         \
      "stop the recorder with Ctrl-C or SIGINT, not SIGKILL")                                                \
    X(damaged_record, error, "bytes", "records are damaged and were skipped",                                \
      "copy or record the file again")                                                                       \
    X(damaged_feature, warning, "sections", "a header section is damaged or missing",                        \
      "copy or record the file again")                                                                       \
    X(unknown_record, info, "records", "records of an unknown type were skipped", "try a newer armtrace")    \
    X(unknown_feature, info, "sections", "an unknown header section was skipped", "try a newer armtrace")    \
    X(unsupported_trace, warning, "bytes", "this kind of trace is not decoded; the rest of the file works",  \
      "read it with the tool that recorded it",                                                              \
      .for_snapshot = "read that source with the debugger that wrote the snapshot")                          \
    X(lost_records, error, "records", "the kernel dropped records, which can include mappings",              \
      "record with a larger buffer (perf record -m) or a lower rate",                                        \
      .for_simpleperf =                                                                                      \
          "record with larger buffers (simpleperf record -m, --user-buffer-size) or a lower rate")           \
    X(lost_samples, warning, "samples", "the kernel dropped samples", "record at a lower rate")              \
    X(aux_truncated, warning, "fragments", "the trace buffer filled up and trace was lost",                  \
      "record with a larger AUX buffer (perf record -m ,64M) or trace less",                                 \
      .for_simpleperf = "record with a larger --aux-buffer-size, or trace less with --addr-filter")          \
    X(aux_collision, warning, "fragments", "SPE samples collided, or a trace buffer wrapped",                \
      "use a longer SPE period (-c) or a larger AUX buffer",                                                 \
      .for_simpleperf = "record with a larger --aux-buffer-size")                                            \
    X(aux_missing, error, "bytes", "trace that the kernel announced is not in the file",                     \
      "record with a larger buffer, or to a faster disk")                                                    \
    X(missing_file, error, "files", "a file of the recording cannot be read",                                \
      "put it in the recording's folder")                                                                    \
    X(no_timestamps, info, NULL, "the trace has no usable timestamps, so time_ns is NULL",                   \
      "record per CPU with timestamps: cs_etm/timestamp=1/ or arm_spe/ts_enable=1/",                         \
      .for_simpleperf = "none: simpleperf does not record how trace timestamps become time",                 \
      .for_snapshot = "enable timestamps in the trace unit, and give their frequency with timestamp_hz=")    \
    X(other_clock, warning, NULL,                                                                            \
      "the trace's timestamps cannot be tied to the clock chosen with -k, so time_ns is NULL",               \
      "record with -k monotonic, which is never set back, or without -k")                                    \
    X(other_namespace, info, NULL,                                                                           \
      "the trace holds thread ids of another PID namespace, so threads are told by the switch records",      \
      "none needed")                                                                                         \
    X(unknown_packet, info, "packets", "unknown SPE packets were skipped", "try a newer armtrace")           \
    X(wrapped_start, info, "bytes", "a wrapped buffer starts within a record, which was dropped",            \
      "none needed")
