"""Random queries must give on a virtual table what they give on a plain copy of it."""

import collections
import os
from random import Random

from fixtures.generator.etm import recording as etm
from fixtures.generator.program import truth
from fixtures.generator.program.random_program import RandomProgram
from fixtures.generator.program.schedule import schedule
from fixtures.generator import sampling
from fixtures.generator.spe import recording as spe
from tests.random_queries import Writer
from tests.support import TestCase, queries, query

QUERIES = int(os.environ.get("ARMTRACE_RANDOM_QUERIES", 120))
SEED = int(os.environ.get("ARMTRACE_RANDOM_SEED", 1))


def make_slices(folder, instructions):
    """Three processes on three CPUs, one of them at addresses that SQLite sees as negative."""
    executions = [RandomProgram(n, address=address).execute(instructions, pid=1000 + n)
                  for n, address in enumerate([0x400000, 0x400000, 0xFFFF000000400000])]
    for execution in executions:
        execution.process.install(folder)
    return schedule(executions, cpus=(0, 1, 3), quantum=instructions // 7, migrate=True)


class Differential(TestCase):
    def check(self, trace, table, key, count=QUERIES, **options):
        options["symfs"] = trace.parent
        names = [name for name, in query(trace, f"""SELECT name FROM pragma_table_info('{table}')
                 WHERE type <> 'BLOB' AND name <> 'disassembly'""")]
        rows = query(trace, f"SELECT {', '.join(names)} FROM {table}", **options)
        random = Random(f"{SEED} {table}")
        values = dict(zip(names, zip(*random.sample(rows, min(len(rows), 50)))))
        dull = [name for name in names if set(values[name]) == {None}]
        writer = Writer(random, {name: values[name] for name in names if name not in dull[3:]}, key)
        written = [writer.query() for _ in range(count)]
        statements = [sql.replace("{t}", name) for sql, _ in written for name in (table, "plain")]
        copy = f"CREATE TABLE plain AS SELECT {', '.join(names)} FROM {table}"
        _, *answers = queries(trace, [copy, *statements], **options)
        for (sql, is_ordered), found, expected in zip(written, answers[::2], answers[1::2]):
            arrange = list if is_ordered else lambda rows: sorted(rows, key=repr)
            self.assertRows(arrange(found), arrange(expected), sql.replace("{t}", table))
        self.assertGreater(sum(map(bool, answers)), count, "most queries should find rows")


class Etm(Differential):
    def setUp(self):
        folder = self.scratch()
        options = etm.Options(etm.Unit(cycle_threshold=8, timestamp_ticks=300), "shared", fragment_bytes=200)
        self.trace = etm.record(make_slices(folder, 2000), options).write(folder / "perf.data")

    def test_branches(self):
        self.check(self.trace, "etm_branch", ["id"], 3 * QUERIES, threads=3)

    def test_ranges_instructions_and_calls(self):
        for table in "etm_range", "etm_instruction", "etm_call":
            self.check(self.trace, table, ["id"], QUERIES // 2)

    def test_counted_and_small_tables(self):
        for table, key in (("etm_edge", ["pid", "from_pc", "to_pc", "kind"]), ("mapping", ["id"]),
                           ("symbol", ["binary", "elf_address", "name"]), ("thread", ["tid", "start_ns"])):
            self.check(self.trace, table, key, QUERIES // 2)


class Spe(Differential):
    def test_records_and_hotspots(self):
        folder = self.scratch()
        trace = spe.record(make_slices(folder, 8000), spe.Options())[0].write(folder / "perf.data")
        self.check(trace, "spe_record", ["id"], 3 * QUERIES, threads=3)
        self.check(trace, "spe_hotspot", ["pid", "pc", "operation"], QUERIES // 2)


class Samples(Differential):
    def test_samples_and_frames(self):
        folder = self.scratch()
        trace = sampling.record(make_slices(folder, 4000), 10, 4)[0].write(folder / "perf.data")
        self.check(trace, "sample", ["id"])
        self.check(trace, "sample_frame", ["sample_id", "depth"], QUERIES // 2)


class PastTheBudget(TestCase):
    def test_groups_and_joins_spill(self):
        """With 16 MB, the tuples of 400,000 instructions go to temporary files."""
        folder = self.scratch()
        slices = make_slices(folder, 135_000)
        trace = etm.record(slices).write(folder / "perf.data")
        executed = collections.Counter(pc for piece in slices for run in truth.ranges(piece)
                                       for pc in range(run.pc, run.last_pc + 4, 4))
        wanted = [pc for pc in executed if pc < 1 << 63][:20]
        groups, joined = queries(trace, [
            """SELECT count(*), max(n), sum(pc & 0xffff) FROM
               (SELECT pc, count(*) AS n FROM etm_instruction GROUP BY pc, id)""",
            f"""WITH u(a) AS (VALUES {', '.join(f'({pc})' for pc in wanted)})
                SELECT a, count(DISTINCT id) FROM u JOIN etm_instruction ON pc = a GROUP BY a"""],
            symfs=folder, memory="16MB")
        self.assertEqual(groups, [(executed.total(), 1, sum((pc & 0xFFFF) * n for pc, n in executed.items()))])
        self.assertEqual(dict(joined), {pc: executed[pc] for pc in wanted})
