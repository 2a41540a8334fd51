"""The type and field of each access, against workloads that print where their fields lie."""

import subprocess
from random import Random

from fixtures.generator import fields, side_band
from fixtures.generator.container import records
from fixtures.generator.container.event import USUAL_FIELDS, Event, Field, Who
from fixtures.generator.container.perf_data import PerfData
from fixtures.generator.container.ring import Ring
from fixtures.generator.container.sample import Sample
from fixtures.generator.program import emulator
from fixtures.generator.program.schedule import schedule
from fixtures.generator.spe import packets
from fixtures.generator.spe import recording as spe
from fixtures.generator.spe.sampler import Unit
from tests import recorded, support
from tests.recorded import TASK, spe_recording

EVERY_OPERATION = spe.Options(Unit(1, jitter=False), data_mappings=True)
KERNEL_TEXT = 0xFFFF_8000_0801_0000
SHARED, READ_WRITE = 1, 3


class WorkloadTest(recorded.TestCase):
    def run_workload(self, variant, *flags):
        """Returns what it printed, and leaves a recording of every operation."""
        self.require("qemu-aarch64")
        if variant.language == "rs":
            self.folder = support.SYSROOT
        else:
            self.require("clang" if variant.compiler == "clang" else "aarch64-linux-gnu-g++")
            fields.build(self.folder, variant, rounds=1, flags=flags)
        run = emulator.run(self.folder, variant.path, data_addresses=True)
        spe.record(schedule(run.threads), EVERY_OPERATION)[0].write(self.path)
        return run.output

    def assertFieldsFound(self, variant, *flags):
        score = fields.score(self.run_workload(variant, *flags), self.query(self.path, fields.ACCESSES))
        self.assertEqual(score.wrong, {}, variant)
        self.assertGreater(score.right, 400, variant)
        self.assertGreaterEqual(score.share, 0.85 if variant.level else 0.7, (variant, score.unknown))

    def assertLanguage(self, language):
        for variant in fields.VARIANTS:
            if variant.language == language:
                self.assertFieldsFound(variant)

    def test_c(self):
        self.assertLanguage("c")

    def test_cxx(self):
        self.assertLanguage("cc")

    def test_rust(self):
        self.assertLanguage("rs")

    def test_vectors_old_dwarf_and_type_units(self):
        self.assertFieldsFound(fields.Variant("c", "gcc", 3), "-gdwarf-3")
        self.assertFieldsFound(fields.Variant("cc", "gcc", 2), "-gdwarf-4", "-fdebug-types-section")

    def test_reports(self):
        output = self.run_workload(fields.Variant("c", "gcc", 2))
        layout, hot, plain, annotated, symbol_offset = self.queries(self.path, [
            "SELECT field, field_offset, size, hole, cache_line, bits, reads, writes FROM struct_layout('order')",
            "SELECT data_type, data_field, reads, writes FROM hot_field ORDER BY 1, 2",
            "WITH r AS MATERIALIZED (SELECT * FROM spe_record WHERE operation IN ('load', 'store'))"
            " SELECT data_type, data_field, sum(operation = 'load'), sum(operation = 'store') FROM r GROUP BY 1, 2",
            "SELECT field FROM annotate('chase') WHERE field LIKE '%quantity'",
            "SELECT DISTINCT data_symbol_offset FROM spe_record"
            " WHERE data_symbol = 'totals' AND data_field = 'newest'"])
        # By the AAPCS64's rules for the declaration in fields.c.
        self.assertEqual([row[:6] for row in layout], [
            ("next", 0, 8, 0, 0, None), ("price", 8, 8, 0, 0, None), ("note", 16, 20, 0, 0, None),
            ("quantity", 36, 4, 0, 0, None), ("tally", 40, 16, 0, 0, None), ("is_paid", 56, 1, 0, 0, 1),
            ("priority", 56, 1, 1, 0, 7), ("codes", 58, 12, 2, 0, None), ("amount", 72, 8, 0, 1, None)])
        self.assertIn("struct order\tamount\t49\t", output)  # 72 + 1, in hexadecimal
        self.assertEqual(hot, plain)
        self.assertIn(("struct order", "quantity", *layout[3][6:]), plain)
        self.assertEqual(layout[3][7], 48)  # step_through writes each order's once
        self.assertEqual((annotated, symbol_offset), ([("struct order.quantity",)], [(16,)]))
        self.assertRefused(self.path, "no binary", "'absent'", sql="SELECT * FROM struct_layout('absent')")
        self.assertEqual(self.query(self.path, "SELECT field, field_type FROM type_member('point')"),
                         [("x", "float"), ("y", "float"), ("z", "float")])

    def test_memory_samples(self):
        variant = fields.Variant("rs", "rustc", 2)
        self.require("qemu-aarch64")
        self.folder = support.SYSROOT
        run = emulator.run(self.folder, variant.path, data_addresses=True)
        thread, recording = run.threads[0], PerfData(Event(sample_type=USUAL_FIELDS | Field.ADDR))
        recording.add(*side_band.mappings(thread.process, TASK._replace(time=1)))
        recording.add(*(Sample(TASK, thread.pcs[index], address=address)
                        for index, address in thread.data_addresses.items()))
        rows, summed = self.queries(recording, [
            fields.ACCESSES.replace("spe_record", "sample"),
            "SELECT sum(samples) FROM sample_summary WHERE data_field IS NOT NULL"])
        score = fields.score(run.output, rows)
        self.assertEqual((score.wrong, score.share > 0.85), ({}, True))
        self.assertEqual(summed, [(sum(row[-1] for row in rows if row[3]),)])

    def test_damaged_dwarf_and_code(self):
        """support.shell fails on a crash. The counts need only come back."""
        variant = fields.Variant("c", "gcc", 2)
        self.run_workload(variant)
        binary = self.folder / variant.path.lstrip("/")
        sound, random = binary.read_bytes(), Random(1)
        for _ in range(40):
            damaged = bytearray(sound)
            for _ in range(30):
                damaged[random.randrange(0x400, len(sound) * 9 // 10)] = random.choice((0, 0xFF, random.randrange(256)))
            binary.write_bytes(damaged)
            process = support.shell(support.open_sql(self.path, symfs=self.folder) + "\nSELECT count(data_field) >= 0"
                                    " FROM spe_record;\nSELECT count(*) FROM type_member('order');", timeout=60)
            self.assertEqual(process.stdout[:1], "1", process.stderr)


class KernelTest(recorded.TestCase):
    def test_a_moved_kernel_with_its_debug_file(self):
        """One unit only declares the type that the other defines."""
        (self.folder / "a.c").write_text("struct task; long second(struct task *t) { return ((long *)t)[1]; }")
        (self.folder / "b.c").write_text("struct task { long state, flags; } first_task = {1};")
        vmlinux = self.folder / "vmlinux"
        subprocess.run([self.require("aarch64-linux-gnu-gcc"), "-O2", "-g", "-nostdlib", "-static", "a.c", "b.c",
                        f"-Wl,-Ttext={KERNEL_TEXT:#x},--defsym=_text=second,-e,second,--build-id=none", "-o", vmlinux],
                       cwd=self.folder, check=True)
        recording, moved = spe_recording(), KERNEL_TEXT + 0x20_0000
        variable = int(subprocess.check_output("aarch64-linux-gnu-nm vmlinux | grep first_task", shell=True,
                                               cwd=self.folder).split()[0], 16)
        trace = b"".join(packets.pc(pc, 2) + packets.memory() + packets.data_address(address) + packets.END
                         for pc, address in ((moved, 0xFFFF_0000_1000_0008), (moved + 4, variable + 0x20_0000)))
        recording.add(records.kernel_mmap(moved, 0x10_0000), *Ring(cpu=0).deliver(TASK, trace))
        self.assertEqual(self.query(recording, "SELECT data_type, data_field FROM spe_record", vmlinux=vmlinux),
                         [("struct task", "flags"), ("struct task", "state")])


class SharedLineTest(recorded.TestCase):
    def contended(self, second_address, flags, physical=b""):
        """Two processes write neighbouring words of a mapping's first line."""
        recording, trace = spe_recording(), b""
        for who, start, word in ((Who(1, 1, 1), 0x10000, 0), (Who(2, 2, 1), second_address, 8)):
            recording.add(records.comm(who, "server"))
            if flags:
                recording.add(records.mmap2(who, start, 0x1000, "/dev/shm/pool", prot=READ_WRITE, flags=flags))
            trace += (packets.pc(4) + packets.context(who.tid) + packets.memory(store=True)
                      + packets.data_address(start + word) + physical + packets.timestamp(10))
        recording.add(*Ring(cpu=0).deliver(TASK, trace))
        return self.queries(recording, ["SELECT processes, sharing, offsets FROM contended_line",
                                        "SELECT pid, line_offset, writes FROM contended_access"])

    def test_processes_share_a_line(self):
        expected = [[(2, "false", "0,8")], [(1, 0, 1), (2, 8, 1)]]
        self.assertEqual(self.contended(0x70000, SHARED), expected)
        self.assertEqual(self.contended(0x70000, None, packets.physical_address(0x5000)), expected)

    def test_private_memory_is_not_shared(self):
        self.assertEqual(self.contended(0x10000, None), [[], []])
        self.assertEqual(self.contended(0x10000, records.MAP_PRIVATE, packets.physical_address(0x5000)), [[], []])
