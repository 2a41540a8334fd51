"""Random queries must give on a virtual table what they give on a plain copy of it."""

import collections
import os
from random import Random

from fixtures.generator import sampling
from fixtures.generator.container import records
from fixtures.generator.container.event import Who
from fixtures.generator.etm import recording as etm
from fixtures.generator.program.random_program import RandomProgram
from fixtures.generator.program.schedule import schedule
from fixtures.generator.spe import packets, recording as spe
from tests.random_queries import Writer
from tests.support import QueryError, TestCase, open_sql, queries, query, results
from tests.symbol_support import BASE, PID, put, recording, sample, tiny_elf

QUERIES = int(os.environ.get("ARMTRACE_RANDOM_QUERIES", 120))
SEED = int(os.environ.get("ARMTRACE_RANDOM_SEED", 1))


def make_slices(folder, instructions, turns=7):
    """Three processes on three CPUs, one of them at addresses that SQLite sees as negative."""
    executions = [RandomProgram(n, address=address).execute(instructions, pid=1000 + n)
                  for n, address in enumerate([0x400000, 0x400000, 0xFFFF000000400000])]
    for execution in executions:
        execution.process.install(folder)
    return schedule(executions, cpus=(0, 1, 3), quantum=instructions // turns, migrate=True)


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
                           ("etm_hotspot", ["mapping_id", "pc"]),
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


class ManyLookUps(TestCase):
    def test_joins_by_time_go_on_with_an_index(self):
        """Shuffled windows over many pieces: the first are sought, and the rest are looked up."""
        folder = self.scratch()
        trace = spe.record(make_slices(folder, 30_000, 40), spe.Options())[0].write(folder / "perf.data")
        near = "t.time_ns BETWEEN u.time_ns - 200 AND u.time_ns + 200"
        conditions = ["t.tid = u.tid AND t.time_ns >= u.time_ns AND t.time_ns < u.time_ns + 500",
                      f"{near} AND t.operation = 'load'", f"{near} AND t.pc BETWEEN u.pc - 99 AND u.pc + 99",
                      f"{near} AND t.data_address IS u.data_address", "t.time_ns = u.time_ns",
                      "t.id BETWEEN u.id AND u.id + 9 AND t.cpu <> 1"]
        _, _, _, pieces, *answers = queries(trace, [
            "CREATE TABLE plain AS SELECT id, tid, cpu, time_ns, operation, pc, data_address FROM spe_record",
            "CREATE INDEX by_time ON plain(time_ns); CREATE INDEX by_id ON plain(id)",
            "CREATE TABLE u AS SELECT * FROM plain ORDER BY rowid * 7919 % 1009 LIMIT 300",
            "SELECT count(*) FROM trace_block",
            *(f"SELECT u.id, count(t.id), sum(t.pc & 0xffff) FROM u LEFT JOIN {table} t ON {condition} GROUP BY 1"
              for condition in conditions for table in ("spe_record", "plain"))], symfs=folder)
        self.assertGreater(pieces[0][0], 30)
        for condition, found, expected in zip(conditions, answers[::2], answers[1::2]):
            self.assertRows(found, expected, condition)
            self.assertGreater(sum(count for _, count, _ in expected), 50)

    def test_a_name_that_looks_like_a_number_is_not_guessed_at(self):
        folder = self.scratch()
        put(folder / "program", tiny_elf("12"))
        trace = recording(records.mmap2(Who(PID, PID), BASE, 0x2000, "/program"), sample(BASE + 0x1000))
        trace = trace.write(folder / "perf.data")
        join = "WITH u(name) AS MATERIALIZED (VALUES ({})) SELECT count(*) FROM u CROSS JOIN sample ON symbol = name"
        self.assertEqual(queries(trace, [join.format("'12'"), join.format("x'3132'"), join.format(7),
                                         "SELECT count(*) FROM sample WHERE symbol = 12"], symfs=folder),
                         [[(1,)], [(0,)], [(0,)], [(1,)]])
        with self.assertRaisesRegex(QueryError, "'12' may or may not equal a number"):
            query(trace, join.format(12), symfs=folder)


class PastTheBudget(TestCase):
    def test_groups_and_joins_spill(self):
        """With 16 MB, 600,000 scattered addresses go to temporary files."""
        random, path = Random(1), self.scratch() / "trace.spe"
        pairs = [(random.getrandbits(55), random.getrandbits(55)) for _ in range(600_000)]
        pairs += pairs[::7]
        path.write_bytes(b"".join(packets.pc(pc) + packets.data_address(address) + packets.END
                                  for pc, address in pairs))
        counts = collections.Counter(pairs)
        opening = open_sql(path, format="spe", memory="16MB")
        wanted = ", ".join(f"({address})" for _, address in pairs[:20])
        cases = {"""SELECT count(*), max(n), sum(n * (pc & 0xffff)) FROM
                    (SELECT pc, count(*) AS n FROM spe_record GROUP BY data_address, pc)""":
                 [(len(counts), 2, sum(pc & 0xFFFF for pc, _ in pairs))],
                 f"WITH u(a) AS (VALUES {wanted}) SELECT pc, a FROM u JOIN spe_record ON data_address = a":
                 [pair for pair in pairs[:20] for _ in range(counts[pair])]}
        for sql, expected in cases.items():
            self.assertEqual(results([opening, sql])[1], expected)
            with self.assertRaisesRegex(QueryError, "temporary file"):
                results([opening, sql], env={"TMPDIR": str(path.parent / "absent")})
