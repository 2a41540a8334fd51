"""A bundle gives the same rows as its trace did, without options and with the original files gone."""

import shutil
import zlib

from fixtures.generator.container import records
from fixtures.generator.container.event import Who

from . import support
from .symbol_support import (BASE, PID, TestCase, mappings_of, put, recording, run, sample, section_of, symbols_of,
                             tiny_elf)

KERNEL, MODULE = 0xffff_8000_0800_0000, 0xffff_8000_0100_0000
NAMES = "SELECT f.symbol, s.binary, f.source_line, depth FROM sample s, inline_frame(s.binary, s.elf_address) f"


class Bundle(TestCase):
    def bundle(self, **options):
        place = self.scratch() / "bundle"
        self.rows(f"SELECT armtrace_export('bundle', 'output={place}/')", **options)
        return place

    def check(self, sql=NAMES, **options):
        expected = self.rows(sql, **options)
        moved = self.bundle(**options).rename(self.scratch() / "moved")
        for entry in self.folder.iterdir():
            shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
        self.assertEqual(support.query(moved, sql), expected)
        return expected

    def test_every_kind_of_code(self):
        library = self.library("-gsplit-dwarf")
        items = [*mappings_of(library, "/opt/program"), sample(BASE + symbols_of(library)["complain"][0])]
        run("aarch64-linux-gnu-objcopy", "--only-keep-debug", library, self.symfs / "program.debug")
        run("aarch64-linux-gnu-strip", library)
        put(self.symfs / "[vdso]", tiny_elf("clock"))
        put(self.folder / "names", f"{KERNEL:x} T _text\n{KERNEL + 8:x} T schedule\n{MODULE:x} t play\t[snd]\n")
        put(self.symfs / f"tmp/perf-{PID}.map", f"{2 * BASE:x} 10 compiled\n")
        self.record(*items, records.kernel_mmap(KERNEL, 0x1000), sample(KERNEL + 8),
                    records.mmap(Who(-1), MODULE, 0x1000, "[snd]", mode=records.KERNEL), sample(MODULE),
                    records.mmap2(Who(PID, PID), 2 * BASE, 0x1000, "//anon", prot=7), sample(2 * BASE),
                    records.mmap2(Who(PID, PID), 1 << 40, 0x2000, "[vdso]"), sample((1 << 40) + 0x1000), sample(0x9004))
        image = put(self.folder / "firmware.elf", tiny_elf("placed"))
        rows = self.check("SELECT symbol, binary, source_line FROM sample", kallsyms="names", image=f"{image}@0x9000")
        self.assertEqual([row[0] for row in rows], ["complain", "schedule", "play", "compiled", "clock", "placed"])
        self.assertEqual(rows[0][2], 9)

    def test_stored_layout_opens(self):
        """Users keep bundles, so this layout must stay readable."""
        key = b"/opt/program" + b"\xab" * 20 + bytes(48)
        put(self.folder / f"kept/armtrace-files/{zlib.crc32(key):08x}-program/elf",
            tiny_elf("work", build_id=b"\xab" * 20))
        mapping = records.mmap2(Who(PID, PID), BASE, 0x1000, "/opt/program", 0x1000, build_id=b"\xab" * 20)
        recording(mapping, sample(BASE)).write(self.folder / "kept/perf.data")
        self.assertEqual(support.query(self.folder / "kept", "SELECT symbol FROM sample"), [("work",)])

    def test_split_dwarf(self):
        library = self.library("-gsplit-dwarf")
        start, _, size = section_of(library, ".text")
        self.record_at(library, range(start, start + size, 4))
        self.assertGreater(max(row[3] for row in self.check()), 1)

    def test_several_recordings_and_a_folder_of_threads(self):
        for name in "one", "two":
            put(self.symfs / name, tiny_elf(name, build_id=name.encode()))
        data = [recording(records.mmap2(Who(PID, PID), BASE, 0x2000, f"/{name}", build_id=name.encode()),
                          sample(BASE + 0x1000)) for name in ("one", "two")]
        data[0].write(self.beside / "a")
        data[1].write_threads(self.beside / "b", 2)
        self.trace = self.beside / "*"
        self.assertEqual(self.check("SELECT symbol FROM sample"), [("one",), ("two",)])

    def test_snapshot(self):
        snapshot = self.corpus("firmware/trace_cov_a15/mem_Cortex-A15_0_1_RO_CODE.bin").parent
        self.trace = shutil.copytree(snapshot, self.folder / "snapshot")
        self.assertTrue(self.check("SELECT pc, opcode FROM etm_instruction"))

    def test_folder_with_other_files_is_left_alone(self):
        self.record(sample(BASE))
        kept = put(self.folder / "out/kept", "mine")
        with self.assertRaisesRegex(support.QueryError, "not empty"):
            self.rows("SELECT armtrace_export('bundle', 'output=out')")
        self.assertEqual([*self.folder.glob("out*/*")], [kept])
