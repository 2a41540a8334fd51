"""What limits each report, export and summary query on many cores.

Two things are measured, and the larger is the serial share. With 64 threads, the caller's thread does next to none of
the work that can be shared, so its CPU time is the work that cannot. With two threads on two cores, the time that a
core stands idle adds what the workers wait for, such as loading symbols, and locks.
"""

import resource

from tests.bench import real

COLUMNS = ["Work", "One thread", "Two threads", "Speed-up", "On the caller's thread", "Idle", "Targets"]
SERIAL_TARGET, SPEED_UP_TARGET, MANY_THREADS = 5, 1.8, 64
CALLER_NANOSECONDS = ".system cat /proc/$PPID/task/$PPID/schedstat"

ANY_SOURCE = ["hot_function", "hot_line", "hot_instruction", "timeline", "annotate('ggc_internal_alloc')"]
REPORTS = {
    "etm": [*ANY_SOURCE, "inclusive_function", "call_graph", "indirect_target", "slowest_call", "loop_trip",
            "first_run", "instruction_coverage", "before_fault"],
    "spe": [*ANY_SOURCE, "miss_rate", "load_latency", "memory_level", "tlb_region", "mispredicted_branch", "hot_atomic",
            "sve_lane_use", "hot_field", "contended_line"],
    "samples": ["hot_function", "inclusive_function", "call_graph"],
}
EXPORTS = {"etm": ["llvm", "autofdo", "bolt", "folded", "pprof", "chrome", "html"],
           "spe": ["llvm", "folded", "html"], "samples": ["folded", "pprof", "chrome"]}
SUMMARIES = {
    "etm": ["SELECT symbol, sum(instructions) FROM etm_summary GROUP BY 1", real.by_bucket("etm")],
    "spe": ["SELECT symbol, sum(samples) FROM spe_summary GROUP BY 1", real.by_bucket("spe"),
            "SELECT data_page, sum(l1d_refill_samples) FROM spe_summary GROUP BY 1"],
    "samples": ["SELECT symbol, sum(period) FROM sample_summary GROUP BY 1"],
}


def works(bench, kind):
    for sql in SUMMARIES[kind]:
        yield f"`{sql.split(' FROM')[0].removeprefix('SELECT ')}`", sql
    for report in REPORTS[kind]:
        yield f"`{report.split('(')[0]}`", f"SELECT * FROM {report}"
    for form in EXPORTS[kind]:
        options = ["binary=cc1"] if form in ("llvm", "autofdo", "bolt") else []
        yield f"the `{form}` export", real.export_sql(bench, form, *options)


def with_cpu_seconds(bench, command):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    result = bench.once(command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return result, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure(bench, work, kind, sql):
    one, two, many = (real.ask(bench, kind, ".output /dev/null", sql, threads=count) for count in (1, 2, MANY_THREADS))
    alone, = bench.time(one)
    pair, pair_cpu = min((with_cpu_seconds(bench, two) for _ in range(bench.runs)), key=lambda run: run[0].seconds)
    many.arguments += [".output", CALLER_NANOSECONDS]
    crowd, crowd_cpu = with_cpu_seconds(bench, many)
    on_caller = 100 * int(crowd.output.split()[0]) / 1e9 / crowd_cpu
    idle = 100 * min(max(2 * pair.seconds - pair_cpu, 0) / pair_cpu, 1)
    speed_up = alone.seconds / pair.seconds
    missed = max(on_caller, idle) >= SERIAL_TARGET or speed_up < SPEED_UP_TARGET
    bench.misses += [f"many cores: {work}, {kind}"] if missed else []
    print(f"| {work}, {kind} | {alone.seconds:.3f} s | {pair.seconds:.3f} s | {speed_up:.2f}× | {on_caller:.1f}% |"
          f" {idle:.1f}% | {SPEED_UP_TARGET}×, {SERIAL_TARGET}%{', missed' if missed else ''} |", flush=True)


def run(bench):
    if real.is_recorded():
        for kind in REPORTS:
            for work, sql in works(bench, kind):
                measure(bench, work, kind, sql)
