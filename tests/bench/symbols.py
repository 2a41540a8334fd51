"""Source lines for scattered addresses in a large binary from Debian's python3.11-dbg."""

import platform
import random
from pathlib import Path

from tests.bench.harness import Command
from tests.symbol_support import BASE, PID, mappings_of, recording, sample, section_of

BINARY = Path("/usr/bin/python3.11d")
COUNT = 1_000_000
CHECKED = 50_000


def run(bench):
    if not BINARY.exists():
        print("(python3.11-dbg is not installed)")
        return
    start, _, size = section_of(BINARY, ".text")
    addresses = random.Random(1).choices(range(start, start + size, 4), k=COUNT)
    trace = recording(*mappings_of(BINARY, BINARY), *(sample(BASE + address) for address in addresses),
                      arch=platform.machine()).write(bench.scratch / "scattered.data")
    listed, decimal = bench.scratch / "addresses", bench.scratch / "decimal"
    listed.write_text("".join(f"{address:#x}\n" for address in addresses))
    decimal.write_text("".join(f"{BASE + address}\n" for address in addresses))

    samples = bench.sql(trace, "SELECT source_file, source_line FROM sample")
    own_table = bench.sql(trace, "CREATE TABLE mine(at INTEGER)", f".import {decimal} mine",
                          f"SELECT source_file, source_line FROM mine, armtrace_symbolize({PID}, at)")
    llvm = Command("llvm-symbolizer", ["llvm-symbolizer", f"--obj={BINARY}", "--no-inlines",
                                       "--functions=none",
                                       "--output-style=GNU"], listed)
    work = "1 M scattered samples to file and line"
    ours, theirs = bench.compare(work, samples, llvm, target=2)
    bench.compare(work, samples, Command("addr2line", ["addr2line", "-e", BINARY], listed), target=2)
    bench.compare("The same from a text file, through armtrace_symbolize", own_table, llvm)
    if theirs:
        bench.check("lines", [line or "0" for _, line in ours.rows()[:CHECKED]],
                    [row.split(" ")[0].rsplit(":")[-1] for row, in theirs.rows()[:CHECKED]])
