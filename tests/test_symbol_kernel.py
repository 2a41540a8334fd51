"""The kernel, its modules and BPF programs."""

import gzip
import lzma

from fixtures.generator.container import records
from fixtures.generator.container.event import Who
from fixtures.generator.program import elf_writer
from fixtures.generator.program.elf import Symbol

from .support import signed
from .symbol_support import ARM_GCC, GCC, NOP, TestCase, put, recording, run, sample

LINKED = 0xffff_8000_0800_0000
RUNNING = LINKED + 0x1000
MODULE = 0xffff_8000_0100_0000
KERNEL = Who(pid=-1)
CODE = b"".join(number.to_bytes(4, "little") for number in range(0x1000))
SYMBOLS = [Symbol(LINKED, 0, "_text"), Symbol(LINKED + 0x100, 0x1000, "schedule"),
           Symbol(LINKED + 0x1100, 0x1000, "vfs_read")]
MODULE_SOURCE = """__attribute__((section(".init.text"))) int start(int x) { return x * x * x + 11; }
int first(int x) { return x + 1; }
__attribute__((section(".text.unlikely"), aligned(64))) int second(int x) { return x + 2; }
"""


def kallsyms(text):
    return "".join(f"{symbol.address - LINKED + text:016x} T {symbol.name}\n" for symbol in SYMBOLS)


class Kernel(TestCase):
    def kernel(self, *more):
        return recording(records.kernel_mmap(RUNNING, len(CODE)), sample(RUNNING + 0x104), *more)

    def place(self, **options):
        return self.rows("SELECT symbol, symbol_offset, hex(armtrace_read(NULL, pc, 4, time_ns)) FROM sample",
                         **options)

    def test_vmlinux_under_kaslr(self):
        self.kernel().write(self.trace)
        put(self.folder / "image", elf_writer.executable(LINKED, CODE, SYMBOLS))
        self.assertEqual(self.place(vmlinux="image"), [("schedule", 4, "41000000")])
        self.assertEqual(self.rows("SELECT elf_address FROM sample", vmlinux="image"),
                         [(signed(LINKED + 0x104),)])

    def test_kallsyms_of_this_boot_or_another(self):
        self.kernel().write(self.trace)
        for text in (RUNNING, LINKED + 0x4000_0000):
            put(self.folder / "symbols", kallsyms(text))
            self.assertEqual(self.place(kallsyms="symbols"), [("schedule", 4, "")])
        self.assertEqual(self.rows("SELECT status FROM binary", kallsyms="symbols"), [("symbols_only",)])

    def test_stripped_vmlinux_with_kallsyms(self):
        self.kernel().write(self.trace)
        put(self.symfs / "vmlinux", elf_writer.executable(LINKED, CODE, []))
        put(self.symfs / "proc/kallsyms", kallsyms(RUNNING))
        self.assertEqual(self.place(), [("schedule", 4, "41000000")])

    def test_kallsyms_copied_without_privilege(self):
        self.kernel().write(self.trace)
        put(self.beside / "kallsyms", "0000000000000000 T _text\n0000000000000000 T schedule\n")
        self.assertEqual(self.place(), [(None, None, "")])
        self.assertIn("as root", self.rows("SELECT rejected FROM binary")[0][0])

    def test_kallsyms_of_a_missing_path_is_an_error(self):
        self.kernel().write(self.trace)
        for option in ("kallsyms", "vmlinux"):
            with self.assertRaisesRegex(Exception, "absent"):
                self.place(**{option: "absent"})

    def test_kcore_wins_over_vmlinux_and_covers_modules(self):
        data = self.kernel(records.mmap(KERNEL, MODULE, 0x1000, "[snd-pcm]", mode=records.KERNEL),
                           sample(MODULE + 0x14))
        self.trace = data.write_kcore(
            self.beside / "kcore", elf_writer.core({RUNNING: NOP * 0x1000, MODULE: CODE[:0x1000]}),
            kallsyms(RUNNING) + f"{MODULE + 16:x} t play\t[snd_pcm]\n{MODULE + 20:x} t other\t[snd]\n")
        expected = [("schedule", 4, "1F2003D5"), ("play", 4, "05000000")]
        self.assertEqual(self.place(), expected)
        put(self.symfs / "vmlinux", elf_writer.executable(LINKED, CODE, SYMBOLS))
        self.assertEqual(self.place(), expected)

    def test_module_symbols_of_another_boot_are_not_used(self):
        self.kernel(records.mmap(KERNEL, MODULE, 0x1000, "[snd]", mode=records.KERNEL),
                    sample(MODULE + 4)).write(self.trace)
        put(self.symfs / "kallsyms", kallsyms(LINKED) + f"{MODULE:x} t play\t[snd]\n")
        self.assertEqual(self.names(), ["schedule", None])

    def test_kallsyms_beside_the_recording_must_agree_with_it(self):
        self.kernel().write(self.trace)
        other_boot = LINKED + 0x4000_0000
        for text, expected in ((kallsyms(RUNNING), "schedule"), (f"{RUNNING:x} T stray\n", None),
                               (kallsyms(other_boot) + f"{other_boot + len(CODE):x} D _edata\n", "schedule"),
                               (kallsyms(other_boot) + f"{other_boot + len(CODE) + 8:x} D _edata\n", None)):
            put(self.beside / "kallsyms", text)
            self.assertEqual(self.names(), [expected])
        self.assertEqual(self.rows("SELECT kind, share, advice LIKE '%/proc/kallsyms%' FROM diagnostic"),
                         [("no_kernel_names", 100, 1)])

    def test_vmlinux_without_the_recorded_symbol(self):
        image = self.compile('.section .head, "ax"\n.skip 0x100\n.text\nfirst: nop\nsecond: nop\n', "-nostdlib",
                             "-static", "-Wl,-e0,-T," + str(put(self.folder / "script", (
                                 f"SECTIONS {{ . = {LINKED}; .head : {{ *(.head) }} .text : {{ *(.text) }} }}"))),
                             "-Wl,--build-id=none", name="vmlinux")
        self.record(records.kernel_mmap(RUNNING + 0x100, 0x1000, "_stext"), sample(RUNNING + 0x104))
        self.assertEqual(self.rows("SELECT symbol, elf_address FROM sample", vmlinux=image),
                         [("second", signed(LINKED + 0x104))])

    def test_module_with_stubs_before_its_text(self):
        source = '.section .plt, "ax"\n.byte 0\n.section .code, "ax"\n' + "".join(
            f".type {name}, %function\n{name}: .skip 32\n.size {name}, 32\n" for name in ("one", "two"))
        module = self.compile(source, "-c", name="m.ko")
        run("aarch64-linux-gnu-objcopy", "-R.text", "--rename-section=.code=.text", module)
        self.kernel(records.mmap(KERNEL, MODULE, 0x1000, "/m.ko", mode=records.KERNEL),
                    sample(MODULE + 0x34), sample(MODULE + 0x54)).write(self.trace)
        self.assertEqual(self.names(), [None, None, None])
        put(self.beside / "kallsyms", kallsyms(RUNNING) + f"{MODULE + 0x30:x} t one\t[m]\n")
        self.assertEqual(self.names(), ["schedule", "one", "two"])

    def test_text_pokes(self):
        self.kernel(records.text_poke(Who(time=2000), RUNNING + 0x104, b"AAAA", b"BBBB"),
                    sample(RUNNING + 0x104, time=2500),
                    records.text_poke(Who(time=3000), RUNNING + 0x106, b"BB", b"CC"),
                    sample(RUNNING + 0x104, time=3500)).write(self.trace)
        put(self.symfs / "vmlinux", elf_writer.executable(LINKED, CODE, SYMBOLS))
        self.assertEqual([bytes.fromhex(row[2]) for row in self.place()], [b"AAAA", b"BBBB", b"BBCC"])

    def test_bpf_programs_in_turn(self):
        self.record(records.ksymbol(Who(time=10), MODULE, 64, "bpf_prog_1_a"), sample(MODULE + 8, time=20),
                    records.ksymbol(Who(time=30), MODULE, 64, "bpf_prog_1_a", removed=True),
                    records.ksymbol(Who(time=40), MODULE, 32, "bpf_prog_2_b"), sample(MODULE + 8, time=50),
                    sample(MODULE + 40, time=60))
        self.assertEqual(self.place(), [("bpf_prog_1_a", 8, ""), ("bpf_prog_2_b", 8, ""), (None, None, "")])

    def check_module(self, compiler, start, arch, packings):
        module = self.compile(put(self.folder / "m.c", MODULE_SOURCE), "-c", "-g", "-O1", compiler=compiler)
        for ending, pack in packings.items():
            with self.subTest(ending):
                place = put(self.symfs / f"lib/modules/m.ko{ending}", pack(module))
                self.record(records.mmap(KERNEL, start, 0x1000, "/lib/modules/m.ko.xz", mode=records.KERNEL),
                            sample(start), sample(start + 64), arch=arch)
                self.assertEqual(self.rows("SELECT symbol, symbol_offset, source_line, length(armtrace_read("
                                           "NULL, pc, 4)) FROM sample"),
                                 [("first", 0, 2, 4), ("second", 0, 3, 4)])
                place.unlink()

    def test_module_with_two_code_sections_in_each_packing(self):
        def zstd(path):
            run(self.require("zstd"), path)
            return path.with_suffix(".zst").read_bytes()

        self.check_module(GCC, MODULE, "aarch64", {
            "": lambda path: path.read_bytes(), ".xz": lambda path: lzma.compress(path.read_bytes()),
            ".gz": lambda path: gzip.compress(path.read_bytes()), ".zst": zstd})

    def test_32_bit_module(self):
        self.check_module(ARM_GCC, 0xbf00_0000, "armv7l", {"": lambda path: path.read_bytes()})
