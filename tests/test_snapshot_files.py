"""The files of an Arm snapshot directory: their syntax, buffers and memory spaces."""

import re

from fixtures.generator.binary import u32
from fixtures.generator.container import snapshot
from fixtures.generator.etm import frames
from fixtures.generator.etm import recording as etm
from fixtures.generator.program import truth
from tests import recorded
from tests.recorded import DIAGNOSTICS

BRANCHES = """SELECT lower(buffer), cpu, from_pc, to_pc FROM etm_branch
              WHERE kind IN ('jump', 'conditional', 'call', 'return') ORDER BY cpu, id"""


class SnapshotTest(recorded.TestCase):
    def setUp(self):
        super().setUp()
        self.pieces = self.slices(2000, cpus=(0, 1))
        self.expected = sorted(((f"sink{b.cpu}", b.cpu, b.from_pc, b.to_pc)
                                for b in truth.branches(self.pieces)),
                               key=lambda row: row[1])
        self.write()

    def write(self, sink="formatted"):
        self.path = etm.write_snapshot(self.scratch(), self.pieces, etm.Options(sink=sink))

    def edit(self, pattern, replacement, names="*.ini"):
        changes = 0
        for path in self.path.glob(names):
            text, count = re.subn(pattern, replacement, path.read_text(), flags=re.MULTILINE)
            path.write_text(text, newline="")
            changes += count
        self.assertTrue(changes, pattern)

    def assertWhole(self, path=None):
        self.assertRows(self.query(path or self.path, BRANCHES), self.expected)

    def test_every_buffer_is_read(self):
        for sink in ("raw", "formatted"):
            self.write(sink)
            self.assertWhole()
        self.assertWhole(self.path / "snapshot.ini")
        self.assertEqual(self.query(self.path, "SELECT cpu, core_name, trace_unit, trace_id FROM cpu"),
                         [(0, "ARM-AA64", "etm4", 0x10), (1, "ARM-AA64", "etm4", 0x12)])

    def test_cores_that_share_a_buffer(self):
        self.write("shared")
        self.expected = [("sink", *row[1:]) for row in self.expected]
        self.assertWhole()

    def test_spellings(self):
        for name, pattern, replacement in (
                ("CRLF", "\n", "\r\n"), ("CR", "\n", "\r"), ("BOM", r"\A", "\ufeff"),
                ("BOM and indent", r"\A", "\ufeff  "), ("no last newline", r"\n\Z", ""),
                ("upper case", ".+", lambda match: match[0].upper()), ("spaces", "=", " \t=  "),
                ("indent", "^", "\t "), ("trailing spaces", "$", "  "),
                ("spaced sections", r"\[(.*)\]", r"[ \1 ]"),
                ("comments", r"^\[", "; one\n# two = 2\n;" + "long " * 99 + "\n["),
                ("inline comment", "(=.*)", r"\1 ; why"),
                ("hash comment", "(=.*)", r"\1  # why"),
                ("quotes", "^(file|name)=(.*)", r'\1="\2"'), ("backslashes", "^file=", r"file=.\\"),
                ("register ids", r"^(TRC\w+)", r"\1(id:0x78, size:32)"), ("spaced list", ",", " , "),
                ("long list", ",", "," + " " * 150 + "," + " " * 150),
                ("long description", "^version=1.0", "version=1.0\ndescription=" + "words " * 99),
                ("decimal", "=(0x.*)", lambda match: f"={int(match[1], 16)}")):
            with self.subTest(name):
                self.write()
                self.edit(pattern, replacement)
                self.assertWhole()

    def test_file_names_in_another_case(self):
        for path in list(self.path.iterdir()):
            path.rename(path.with_name(path.name.upper()))
        self.assertWhole()
        self.assertWhole(self.path / "SNAPSHOT.INI")

    def test_dumps_in_a_folder_named_in_another_case(self):
        (self.path / "Memory").mkdir()
        for path in list(self.path.glob("*dump*")):
            path.rename(self.path / "Memory" / path.name)
        self.edit("^file=", r"file=memory\\", "cpu*.ini")
        self.assertWhole()

    def test_trace_port_capture(self):
        for path in self.path.glob("buffer*.bin"):
            data = path.read_bytes()
            path.write_bytes(b"\x21\x43\x65" + b"".join(
                frames.FSYNC * (start % 48 == 0) + data[start:start + 6] + frames.HSYNC
                + data[start + 6:start + 16]
                for start in range(0, len(data), 16)))
        self.edit("=coresight", "=dstream_coresight")
        self.assertWhole()

    def test_dump_at_an_offset_in_its_file(self):
        for path in self.path.glob("*dump*"):
            path.write_bytes(bytes(100) + path.read_bytes())
        self.edit("^length=.*", "offset=100")
        self.assertWhole()

    def test_code_comes_from_the_memory_space_of_its_context(self):
        """The trace is of non-secure EL0. Other spaces hold zeros at the same address."""
        for right in ("EL1N", "N", "NP", "ANY"):
            for wrong in ("EL1S", "EL2", "R"):
                with self.subTest(right=right, wrong=wrong):
                    self.write()
                    (self.path / "zeros.bin").write_bytes(bytes(1 << 16))
                    decoy = rf"file=zeros.bin\n\2\nspace={wrong}\n"
                    self.edit(r"^\[dump0\]\n(.*)\n(.*)", rf"[dump_a]\n{decoy}[dump0]\n\1\n\2\nspace={right}")
                    self.assertWhole()
        self.edit("space=ANY", "space=S")
        self.assertEqual(self.query(self.path, BRANCHES), [])

    def test_a_missing_buffer_leaves_the_other(self):
        (self.path / "buffer0.bin").unlink()
        self.expected = [row for row in self.expected if row[1] == 1]
        self.assertWhole()
        self.assertEqual(self.query(self.path, DIAGNOSTICS), [("missing_file", 1)])

    def test_a_name_that_matches_no_device_is_reported(self):
        for name in ("cpu_0", "etm_0"):
            self.write()
            self.edit(f"^name={name}", "name=other")
            [(subject,)] = self.query(self.path, "SELECT subject FROM diagnostic WHERE kind = 'missing_file'")
            self.assertIn(name, subject)

    def test_other_kinds_of_source_are_named(self):
        self.edit("=ETM4", "=ELA", "etm_0.ini")
        self.expected = [row for row in self.expected if row[1] == 1]
        self.assertWhole()
        self.assertIn(("unsupported_trace", "ELA"),
                      self.query(self.path, "SELECT kind, subject FROM diagnostic"))

    def test_files_outside_the_folder_are_not_read(self):
        outside = (self.path / "buffer0.bin").rename(self.folder / "outside.bin")
        (self.path / "link.bin").symlink_to(outside)
        for name in (outside, f"../{self.folder.name}/outside.bin", "link.bin"):
            self.edit(r"(name=sink0\n)file=.*", rf"\1file={name}")
            self.assertEqual(self.query(self.path, DIAGNOSTICS), [("missing_file", 1)])

    def test_mistakes_are_named(self):
        for pattern, replacement, phrases in (
                ("^TRCIDR0=.*", "", ("etm_0.ini", "TRCIDR0 is missing")),
                ("^TRCTRACEIDR=.*", "", ("etm_0.ini", "TRCTRACEIDR is missing")),
                ("^address=0x", "address=zz", ("cpu_0.ini", "not a number")),
                ("^length=", "space=EL9\nlength=", ("cpu_0.ini", "EL9")),
                ("=coresight", "=tpiu", ("trace.ini", "format=tpiu")),
                ("^etm_0=sink0", "etm_0=nowhere", ("trace.ini", "nowhere")),
                ("^cpu_0=etm_0", "nonsense", ("trace.ini", "line")),
                ("=trace.ini", "=other.ini", ("other.ini", "No such file"))):
            with self.subTest(replacement or pattern):
                self.write()
                self.edit(pattern, replacement)
                self.assertRefused(self.path, *phrases)

    def test_utf_16_is_refused_with_advice(self):
        self.assertRefused(snapshot.write(self.scratch(), [], [], encoding="utf-16"), "save it as UTF-8")


class OlderProtocolTest(recorded.TestCase):
    def test_etm3_and_ptm(self):
        """Two A32 blocks, each a NOP and a branch to the other. The trace runs three of them."""
        nop, forward, back = 0xE320F000, 0xEA000001, 0xEAFFFFF9
        dumps = [snapshot.Dump(0x8000, u32(nop, forward, nop, nop, nop, back))]
        sync = bytes(5) + b"\x80"
        for unit, identity, trace in (("ETM3.5", 0x410CF250, b"\x08\x21" + u32(0x8000) + b"\x98"),
                                      ("PTM1.1", 0x411CF312, b"\x08" + u32(0x8000) + b"\x21" + b"\x84" * 3)):
            registers = {"ETMCR": 0, "ETMIDR": identity, "ETMCCER": 0x344008F2, "ETMTRACEIDR": 0x10}
            for layout, data in (("source_data", sync + trace),
                                 ("coresight", frames.format_frames([(0x10, sync + trace)]))):
                with self.subTest(unit=unit, layout=layout):
                    path = snapshot.write(self.scratch(),
                                          [snapshot.Core(unit, registers, "etb", dumps, "Cortex-A15")],
                                          [snapshot.Buffer("etb", data, layout)])
                    ranges, branches = self.queries(path, [
                        "SELECT sum(instructions) FROM etm_range",
                        "SELECT from_pc, to_pc FROM etm_branch WHERE kind = 'jump'"])
                    self.assertEqual(ranges, [(6,)])
                    self.assertEqual(branches, [(0x8004, 0x8010), (0x8014, 0x8000), (0x8004, 0x8010)])
