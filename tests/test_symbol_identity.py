"""What ties a file to a recording that has no build id for it, and what diagnostic says when nothing does."""

import os
import platform
import time

from fixtures.generator.binary import u64
from fixtures.generator.container import features, records
from fixtures.generator.container.event import Who
from fixtures.generator.container.features import Feature
from fixtures.generator.program import elf_writer
from fixtures.generator.program.elf import Symbol

from . import support
from .symbol_support import (ARM_GCC, BASE, NOP, PID, TestCase, put, recording, run, sample, symbols_of,
                             tiny_elf)

PAGE = 0x1000


def mapped(path, inode=0, pid=PID, start=BASE, pages=1, time=0):
    """The code of a tiny_elf."""
    record = records.mmap2(Who(pid, pid, time), start, pages * PAGE, str(path), PAGE)
    return record._replace(body=record.body[:40] + u64(inode) + record.body[48:])


class WithoutBuildId(TestCase):
    def rejection(self):
        return self.rows("SELECT rejected FROM binary")[0][0]

    def test_file_that_fits_is_used_and_reported(self):
        put(self.beside / "app", tiny_elf("work"))
        self.record(mapped("/opt/app"), sample(BASE), sample(BASE + 4), sample(BASE + 8), sample(16))
        self.assertEqual(self.names(), ["work", "work", "work", None])
        self.assertEqual(self.rows("SELECT kind, subject, amount, share FROM diagnostic"),
                         [("unverified_binary", "/opt/app", 3, 75), ("unmapped_address", None, 1, 25)])

    def test_missing_and_stripped_binaries_are_reported(self):
        put(self.symfs / "bare", elf_writer.executable(PAGE, NOP, []))
        self.record(mapped("/gone"), mapped("/bare", start=2 * BASE), *[sample(BASE)] * 9, sample(2 * BASE))
        self.assertEqual(self.rows("SELECT kind, subject, share FROM diagnostic"),
                         [("missing_binary", "/gone", 90), ("no_symbol", "/bare", 10)])

    def test_deleted_file_is_not_the_one_now_at_its_path(self):
        self.record(mapped("/app (deleted)", inode=7), sample(BASE))
        later = put(self.symfs / "app", tiny_elf("later"))
        self.assertEqual(self.names(), [None])
        self.assertIn("deleted", self.rejection())
        self.assertEqual(self.rows("SELECT kind FROM diagnostic"), [("rejected_binary",)])
        put(self.symfs / "app (deleted)", tiny_elf("saved"))
        self.assertEqual(self.names(), ["saved"])
        self.assertEqual(self.names(image=later), ["later"])

    def test_two_files_at_one_path(self):
        inode = put(self.symfs / "app", tiny_elf("work")).stat().st_ino
        self.record(mapped("/app", inode + 1, pid=1), mapped("/app", inode, pid=2), sample(BASE, 1), sample(BASE, 2))
        self.assertEqual(self.names(), [None, "work"])

    def test_file_at_the_recorded_path_must_be_the_one_that_ran(self):
        program = put(self.folder / "app", tiny_elf("work"))
        self.record(mapped(program, program.stat().st_ino + 1), sample(BASE))
        self.assertIn("inode", self.rejection())
        self.record(mapped(program, program.stat().st_ino), sample(BASE))
        self.assertEqual(self.names(), ["work"])
        os.utime(program, (time.time() + 9, time.time() + 9))
        self.assertIn("changed after the recording", self.rejection())

    def test_segments_must_fit_the_mapping(self):
        self.record(mapped("/app", pages=2), sample(BASE))
        for size, expected in ((PAGE - 8, None), (PAGE + 8, "work"), (2 * PAGE + 8, None)):
            put(self.symfs / "app", elf_writer.executable(PAGE, bytes(size), [Symbol(PAGE, 8, "work")]))
            self.assertEqual(self.names(), [expected])

    def test_32_bit_file_did_not_run_at_a_64_bit_address(self):
        self.compile(".global work\nwork: nop\n", "-shared", "-nostdlib", compiler=ARM_GCC, name="libc.so")
        self.record(records.mmap2(Who(PID, PID), 0x7f_0000_0000, PAGE, "/lib64/libc.so"))
        self.assertIn("32-bit", self.rejection())


class MovedText(TestCase):
    def setUp(self):
        super().setUp()
        put(self.symfs / "app", elf_writer.executable(PAGE, bytes(3 * PAGE), [Symbol(PAGE, 3 * PAGE, "work")]))
        self.anonymous = records.mmap2(Who(PID, PID, 5), BASE + PAGE, PAGE, "//anon", BASE + PAGE)

    def test_program_keeps_its_names(self):
        self.record(mapped("/app", pages=3), self.anonymous, sample(BASE + PAGE + 8))
        self.assertEqual(self.rows("SELECT symbol, symbol_offset FROM sample"), [("work", PAGE + 8)])

    def test_recorder_that_attached_afterwards(self):
        self.record(mapped("/app"), self.anonymous._replace(who=Who(PID, PID, 0)),
                    records.mmap2(Who(PID, PID), BASE + 2 * PAGE, PAGE, "/app", 3 * PAGE), sample(BASE + PAGE + 8))
        self.assertEqual(self.rows("SELECT symbol, symbol_offset FROM sample"), [("work", PAGE + 8)])

    def test_generated_code_where_a_library_was(self):
        self.record(mapped("/main", start=2 * BASE), mapped("/app", pages=3), self.anonymous, sample(BASE + PAGE))
        self.assertEqual(self.rows("SELECT symbol, binary FROM sample"), [(None, "//anon")])


class ThisMachine(TestCase):
    def record_here(self, *items, release=platform.release()):
        data = recording(*items, arch=platform.machine())
        data.features |= features.text(Feature.HOSTNAME, platform.node()) | features.text(Feature.OS_RELEASE, release)
        data.write(self.trace)

    def test_own_vdso_serves_a_recording_of_this_kernel(self):
        with open("/proc/self/maps") as maps:
            start, end = (int(edge, 16) for line in maps if "[vdso]" in line for edge in line.split()[0].split("-"))
        with open("/proc/self/mem", "rb") as memory:
            memory.seek(start)
            vdso = put(self.folder / "copy", memory.read(end - start))
        address = next(int(line.split()[0], 16) for line in run(self.require("llvm-nm"), "-D", vdso).splitlines()
                       if "clock_gettime" in line)
        items = records.mmap2(Who(PID, PID), 1 << 40, end - start, "[vdso]"), sample((1 << 40) + address)
        self.record_here(*items, release="0.1-other")
        self.assertEqual(self.rows("SELECT kind, advice LIKE '%bundle%' FROM diagnostic"), [("missing_vdso", 1)])
        self.record_here(*items)
        if "qemu" not in " ".join(support.SHELL):
            self.assertIn("clock_gettime", self.names()[0])

    def test_own_kallsyms_serves_only_this_boot(self):
        with open("/proc/kallsyms") as lines:
            addresses = {line.split()[2]: int(line.split()[0], 16) for line in lines}
        start = addresses["_stext"]
        is_usable = start and "qemu" not in " ".join(support.SHELL)
        for shift, expected in ((0, "schedule" if is_usable else None), (1 << 21, None)):
            self.record_here(records.kernel_mmap(start + shift, 1 << 28, "_stext"),
                             sample(addresses["schedule"] + shift + 8))
            self.assertEqual(self.names(), [expected])


class Listings(TestCase):
    def listing(self, source, compiler, arch, *flags):
        binary = self.compile(source, "-shared", "-nostdlib", *flags, compiler=compiler)
        self.record_at(binary, [symbols_of(binary)["f"][0]], arch=arch)
        return self.rows("SELECT i.symbol_offset, substr(disassembly, 1, 3) FROM sample s, "
                         "mapped_instruction(s.mapping_id, s.pc) i")

    def test_x86_function_at_an_odd_address(self):
        source = "nop\nf: nop\ndec %edi\nmov $7, %eax\nret\n.size f, . - f\n.type f, @function\nnop\n"
        self.assertEqual(self.listing(source, "clang", "x86_64", "--target=x86_64-linux-gnu", "-fuse-ld=lld"),
                         [(0, "nop"), (1, "dec"), (3, "mov"), (8, "ret")])

    def test_thumb_function_without_its_constants(self):
        source = (".syntax unified\n.thumb\n.type f, %function\nf: mov.w r0, #1\nnop\nb 1f\n.word 0x12345678\n"
                  "1: pop {pc}\n.size f, . - f\n")
        self.assertEqual(self.listing(source, ARM_GCC, "armv7l"), [(0, "mov"), (4, "nop"), (6, "b 0"), (12, "pop")])
