"""simpleperf's branch lists: written here from an execution, and as simpleperf wrote them."""

import re
import struct
import subprocess
from collections import Counter

from fixtures.generator import sampling
from fixtures.generator.container import simpleperf
from fixtures.generator.program.random_program import RandomProgram
from fixtures.generator.program.schedule import schedule
from tests import support
from tests.report_support import tally
from tests.support import QueryError, signed
from tests.test_exports import export

MAGIC = b"simpleperf:EtmBranchList"
BRANCH_LIST_FEATURE = 133


def varint(value):
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + varint(value >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def paths_of(execution):
    """How often each (start, atoms) ran, and how many instructions that covers. A path ends at an indirect branch."""
    paths, start, atoms, covered = Counter(), execution.pcs[0], [], 0
    for index in range(len(execution.pcs) - 1):
        instruction = execution.process.instruction(execution.pcs[index])
        if instruction.branch or instruction.is_isb:
            atoms.append(execution.taken(index) or instruction.branch != "conditional")
        if instruction.indirect:
            paths[start, tuple(atoms)] += 1
            start, atoms, covered = execution.pcs[index + 1], [], index + 1
    return paths, covered


def message(path, build_id, paths):
    starts = b""
    for (start, atoms), count in paths.items():
        bits = sum(atom << place for place, atom in enumerate(atoms)).to_bytes((len(atoms) + 7) // 8, "little")
        starts += field(3, field(1, start) + field(2, field(1, bits) + field(2, len(atoms)) + field(3, count)))
    return field(1, MAGIC) + field(2, field(1, path.encode()) + field(2, f"0x{build_id:0<40}".encode()) + starts)


def framed(*messages, is_compressed=False):
    return MAGIC + struct.pack("<I?", 1, is_compressed) + b"".join(struct.pack("<I", len(m)) + m for m in messages)


class WrittenTest(support.TestCase):
    def setUp(self):
        self.folder = self.scratch()
        self.execution = RandomProgram(4, path="/bin/listed").execute(20000)
        self.execution.process.install(self.folder)
        paths, covered = paths_of(self.execution)
        self.assertGreater(max(paths.values()), 1)
        self.message = message("/bin/listed", self.execution.process.images[0].elf.build_id.hex(), paths)
        self.counts = Counter(self.execution.pcs[:covered])

    def ask(self, contents, sql):
        (self.folder / "one.list").write_bytes(contents)
        return support.query(self.folder / "*.list", sql, symfs=self.folder)

    def test_each_layout_gives_the_true_counts(self):
        packed = subprocess.run([self.require("zstd")], input=self.message, capture_output=True, check=True).stdout
        for contents in self.message, framed(self.message), framed(packed, is_compressed=True):
            self.assertEqual(dict(self.ask(contents, "SELECT elf_address, count FROM etm_hotspot")), self.counts)

    def test_a_recording_made_with_decode_etm(self):
        data = sampling.begin(schedule([self.execution]), 1000)
        data.features[BRANCH_LIST_FEATURE] = framed(self.message)
        contents = simpleperf.write(data, self.folder / "perf.data").read_bytes()
        self.assertEqual(dict(self.ask(contents, "SELECT elf_address, count FROM etm_hotspot")), self.counts)

    def test_messages_and_files_add_up(self):
        (self.folder / "two.list").write_bytes(self.message)
        expected = tally((self.execution.process.symbol(pc), 3 * count) for pc, count in self.counts.items())
        self.assertEqual(dict(self.ask(framed(self.message, self.message), "SELECT symbol, weight FROM hot_function")),
                         expected)

    def test_profiles_cover_each_instruction_as_often_as_it_ran(self):
        for form in "llvm", "autofdo":
            (profile,), = self.ask(self.message, f"SELECT armtrace_export('{form}')")
            ranges = re.findall(r"(?m)^(\w+)-(\w+):(\d+)$", profile)
            covered = sum(((int(last, 16) - int(first, 16)) // 4 + 1) * int(count) for first, last, count in ranges)
            self.assertEqual(covered, sum(self.counts.values()))

    def test_what_a_list_cannot_answer_is_refused(self):
        for contents, sql, text in [(self.message, "SELECT count(*) FROM etm_branch", "counts but no order"),
                                    (self.message, "SELECT * FROM inclusive_function", "no call stacks"),
                                    (framed(self.message)[:-3], "SELECT 1", "damaged or cut short"),
                                    (framed(b"junk", is_compressed=True), "SELECT 1", "damaged or cut short")]:
            with self.subTest(text), self.assertRaisesRegex(QueryError, text):
                self.ask(contents, sql)

    def test_a_missing_binary_is_reported(self):
        (self.folder / "bin/listed").unlink()
        self.assertIn(("no_code", "/bin/listed"), self.ask(self.message, "SELECT kind, subject FROM diagnostic"))
        with self.assertRaisesRegex(QueryError, "not found"):
            export(self.folder / "one.list", "autofdo", self.folder, binary="listed")


class CorpusTest(support.TestCase):
    def test_an_old_kernel_list(self):
        totals, lowest = support.queries(self.corpus("branch-lists/old_branch_list.data"), [
            "SELECT binary, build_id, kernel_start, count(DISTINCT address), count(*), sum(count) FROM branch_list",
            "SELECT address, atoms, count FROM branch_list ORDER BY address, length(atoms) LIMIT 1"])
        self.assertEqual(totals, [("[kernel.kallsyms]", "8da63b942d0fb13311579b97e88471669b36f41a",
                                   signed(0xFFFFFFE8A4A10000), 775, 1011, 38815)])
        self.assertEqual(lowest, [(signed(0xFFFFFFC00EBED548), "E", 30)])

    def test_a_list_of_real_trace_gives_the_profile_that_simpleperf_does(self):
        binaries = self.corpus("simpleperf-etm/binaries")
        ranges, [(path, build_id)] = support.queries(self.corpus("simpleperf-etm/etm4_test_loop_v1.perf.data"), [
            "SELECT elf_address, taken FROM etm_range WHERE binary LIKE '%/etm_test_loop' AND kind IS NOT NULL",
            "SELECT binary, build_id FROM binary WHERE binary LIKE '%/etm_test_loop'"], symfs=binaries)
        listed = self.scratch() / "list"
        listed.write_bytes(framed(message(path, build_id, Counter((start, (taken,)) for start, taken in ranges))))
        expected = self.corpus("simpleperf-etm/expected/etm_test_loop.autofdo.txt").read_text()
        pattern = r"(?m)^\w+-\w+:\d+$"
        self.assertEqual(re.findall(pattern, export(listed, "autofdo", binaries)), re.findall(pattern, expected))
