// Why rows have no names or doubtful ones, why call chains end early, and what else samples lack. notes.h
// gives the fields.
#pragma once

#define COPY_WITH_BUNDLE                                                                                     \
    "run armtrace_export('bundle', 'output=DIR') on the machine that recorded, and open DIR"
#define COPY_BINARY_CACHE                                                                                    \
    "run simpleperf's binary_cache_builder.py, and keep binary_cache/ beside the recording"

// clang-format off
#define SYMBOL_NOTES(X) \
    X(missing_binary, warning, "rows", "no file was found for a binary, so its rows have no names", \
      "copy the binary beside the recording or into a folder given as symfs=DIR, or " COPY_WITH_BUNDLE, \
      .for_simpleperf = COPY_BINARY_CACHE ", or pass symfs=DIR") \
    X(rejected_binary, warning, "rows", "every file found for a binary is another one, so its rows have no names", \
      "binary.rejected says why; supply the very file that ran with symfs=DIR, or vouch for one with image=FILE") \
    X(missing_vdso, warning, "rows", "the vdso of the kernel that ran is not available", \
      COPY_WITH_BUNDLE "; or copy that kernel's vdso (usr/lib/debug/lib/modules/RELEASE/vdso/ in its debug " \
      "package) beside the recording as vdso.so", \
      .for_simpleperf = "copy the vdso of the device's kernel beside the recording as vdso.so") \
    X(no_kernel_names, warning, "rows", "there are no names for kernel code", \
      "on the machine that recorded, before it reboots, run 'sudo cat /proc/kallsyms > kallsyms' and keep " \
      "that file beside the recording; or pass vmlinux=FILE", \
      .for_simpleperf = "record on a rooted device, where simpleperf stores kernel symbols, or pass vmlinux=FILE") \
    X(no_jit_names, warning, "rows", "generated code has no name, or several in a JIT map without times", \
      "copy /tmp/perf-PID.map beside the recording (node --perf-basic-prof, java -XX:+DumpPerfMapAtExit); for " \
      "a runtime that reuses addresses, record with -k mono and run perf inject --jit", \
      .for_simpleperf = "record with --app, so that simpleperf collects the names of JIT code") \
    X(no_symbol, info, "rows", "a binary has no symbol for these rows; it may be stripped", \
      "install its debug package, set DEBUGINFOD_URLS, or pass symfs=DIR with an unstripped copy", \
      .for_simpleperf = "pass symfs=DIR with an unstripped copy", \
      .for_snapshot = "pass image=FILE with the ELF file that the code was linked as, or kallsyms=FILE") \
    X(unverified_binary, warning, "rows", "names come from a file that no build id proves to be the one that ran", \
      "link with -Wl,--build-id, and record with perf record --buildid-mmap", \
      .for_simpleperf = "link with -Wl,--build-id") \
    X(unmapped_address, warning, "rows", "no recorded mapping holds the address, so these rows have no binary", \
      "check for lost records; perf records the kernel's mappings only if it may read /proc/kallsyms", \
      .for_simpleperf = "check for lost records", \
      .for_snapshot = "pass image=FILE[@ADDRESS] with the code") \
    X(stack_dump_ended, info, "samples", "the call chain is cut where the copy of the stack ends", \
      "record with a larger copy: perf record --call-graph dwarf,65528", \
      .for_simpleperf = "let simpleperf unwind while it records, which joins cut chains") \
    X(stack_without_binary, warning, "samples", "the call chain ends in code whose file is not available", \
      "copy the binary beside the recording or into a folder given as symfs=DIR, or " COPY_WITH_BUNDLE, \
      .for_simpleperf = COPY_BINARY_CACHE ", or pass symfs=DIR") \
    X(stack_without_rule, warning, "samples", "the call chain ends in code that cannot be unwound", \
      "build it with -fasynchronous-unwind-tables or -fno-omit-frame-pointer, or supply its debug file") \
    X(no_tracepoint_format, warning, "samples", "the recording does not describe a tracepoint's fields", \
      "record where /sys/kernel/tracing is mounted and readable, and let the recorder finish") \
    X(recorder_unwinding_failed, info, "samples", "simpleperf could not unwind the whole call chain", \
      "with --keep-failed-unwinding-debug-info armtrace tries again, from the files in symfs=DIR")
// clang-format on
