"""Recordings that are cut anywhere, very large, or past a limit."""

import collections
import resource

from fixtures.generator.container import records, zstd
from fixtures.generator.container.perf_data import PerfData
from fixtures.generator.container.records import Record, Type
from fixtures.generator.etm import packets
from fixtures.generator.program import a64
from tests import crowded, support
from tests.handmade import START, Handmade


def cap_memory_and_time():
    """Sanitizers and qemu reserve far more memory than they use, and are slow."""
    if len(support.SHELL) == 1:
        resource.setrlimit(resource.RLIMIT_DATA, (512 << 20, 512 << 20))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


class Cuts(support.TestCase):
    def check(self, name, columns, table, step):
        whole, folder = (support.RECORDINGS / name).read_bytes(), self.scratch()
        sizes, script = [*range(1, len(whole), step), len(whole)], ""
        for size in sizes:
            (folder / str(size)).write_bytes(whole[:size])
            script += (support.open_sql(folder / str(size), symfs=support.SYSROOT, threads=1) +
                       f"\nSELECT {size}, 'row', {columns} FROM {table};"
                       f"SELECT {size}, 'loss', kind FROM diagnostic WHERE severity != 'info';\n"
                       f"SELECT 0, 'closed', armtrace_close({support.quote(folder / str(size))});\n")
        process, found = support.shell(script, bail=False), collections.defaultdict(list)
        for line in process.stdout.splitlines():
            size, kind, rest = line.split("|", 2)
            found[int(size), kind].append(rest)
        rows = found[len(whole), "row"]
        for size in sizes[:-1]:
            self.assertEqual(found[size, "row"], rows[:len(found[size, "row"])], size)
            self.assertTrue(found[size, "loss"] or f"{folder}/{size} " in process.stderr.replace(":", " "), size)
        self.assertGreater(len({len(found[size, "row"]) for size in sizes}), 20)

    def test_etm_cut_at_any_byte(self):
        self.check("shapes-etm.data", "tid, kind, from_pc, to_pc",
                   "etm_branch WHERE kind != 'gap' AND to_pc IS NOT NULL", 13)

    def test_spe_cut_at_any_byte(self):
        self.check("before-spe.data", "time_ns, pc, total_latency, events", "spe_record", 331)


class Limits(support.TestCase):
    def run_capped(self, path, sql):
        return support.results([support.open_sql(path, threads=2), sql], preexec_fn=cap_memory_and_time)[1]

    def test_a_large_machine(self):
        path = crowded.write(self.scratch() / "perf.data", 100_000)
        self.assertEqual(self.run_capped(path, crowded.SUMMARY), [(100_000, 10_000, 256, 100_000, 100_000)])

    def test_running_out_of_memory_at_any_point_is_an_error(self):
        if len(support.SHELL) > 1:
            self.skipTest("sanitizers and qemu do not run under a memory cap")
        opening = support.open_sql(support.RECORDINGS / "etm.data", symfs=support.SYSROOT, decoder="opencsd",
                                   threads=1)
        for sql, caps in (("SELECT source_line, count(*) FROM etm_range GROUP BY 1", range(600, 14_000, 64)),
                          ("SELECT count(f.symbol) FROM etm_block b, inline_frame(b.binary, b.elf_address) f",
                           range(600, 14_000, 160)),
                          ("SELECT disassembly FROM etm_instruction LIMIT 9", range(2000, 400_000, 9000))):
            expected, statuses = support.shell(f"{opening}\n{sql};").stdout, set()
            for kilobytes in caps:
                done = support.shell(f".system prlimit --pid $PPID --data={kilobytes << 10}\n{opening}\n{sql};")
                statuses.add(done.returncode)
                if done.returncode:
                    self.assertRegex(done.stderr, "out of memory|cannot start a thread", kilobytes)
                else:
                    self.assertEqual(done.stdout, expected, kilobytes)
            self.assertEqual(statuses, {0, 1}, sql)

    def test_compression_bomb(self):
        recording, stream = PerfData(), zstd.Stream()
        recording.features[27] = bytes([0, 0, 0, 0, 1]).ljust(20, b"\0")  # HEADER_COMPRESSED: zstd
        filler = Record(Type.FINISHED_ROUND, bytes(0xFFF0)).encode() * 256
        recording.add(*(Record(Type.COMPRESSED, stream.compress(filler)) for _ in range(16)))
        recording.add(records.finished_round())
        with self.assertRaisesRegex(support.QueryError, "unpacks to more than the limit"):
            self.run_capped(recording.write(self.scratch() / "perf.data"), "SELECT count(*) FROM mapping")

    def test_endless_ini_file(self):
        folder = self.scratch()
        (folder / "snapshot.ini").write_text("[device_list]\n" + "".join(f"d{n}=x\n" for n in range(50_000)))
        with self.assertRaisesRegex(support.QueryError, "snapshot.ini has more than the limit"):
            self.run_capped(folder, "SELECT count(*) FROM cpu")

    def test_endless_recursion_restarts_the_call_stack(self):
        handmade = Handmade(self.scratch(), code=[a64.bl(0), a64.RET]).trace(START + packets.atoms("E" * 100_000))
        self.assertEqual(handmade.query("SELECT max(depth) < 65536, count(*) >= 100000, sum(complete) FROM etm_call"),
                         [(1, 1, 0)])
