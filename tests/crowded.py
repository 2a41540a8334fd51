"""A recording of a large machine: one process with many mappings and threads, sampled on 256 CPUs."""

from fixtures.generator.container import records
from fixtures.generator.container.event import Who
from fixtures.generator.container.perf_data import PerfData
from fixtures.generator.container.sample import Sample

PID, BASE, PAGE, CPUS = 100, 0x10000000, 0x1000, 256
SUMMARY = f"""SELECT count(*), count(DISTINCT tid), count(DISTINCT cpu), sum(comm = 'thread' || tid),
              sum(binary = '/lib' || ((pc - {BASE}) / {PAGE})) FROM sample"""


def write(path, mappings):
    """One sample falls in each mapping, and there is a thread for every ten."""
    recording, threads = PerfData(), mappings // 10
    for tid in range(PID + 1, PID + 1 + threads):
        who = Who(PID, tid, 1, tid % CPUS)
        recording.add(records.fork(who, Who(PID, PID)), records.comm(who, f"thread{tid}"))
    for number in range(mappings):
        who, page = Who(PID, PID + 1 + number % threads, 2 + 2 * number, number % CPUS), number * 7919 % mappings
        recording.add(records.mmap2(who, BASE + page * PAGE, PAGE, f"/lib{page}"),
                      Sample(who._replace(time=who.time + 1), BASE + page * PAGE, mode=records.USER))
    return recording.write(path)
