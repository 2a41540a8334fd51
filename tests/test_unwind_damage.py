"""Damaged unwinding tables, split DWARF, tracepoint formats and mapping files never crash or hang.

ARMTRACE_DAMAGE sets how many damaged copies of each are tried.
"""

import os
import random

from fixtures.generator.container import records
from fixtures.generator.container.event import Who
from fixtures.generator.container.perf_data import PerfData
from fixtures.generator.container.sample import ABI_32, ABI_64, Sample
from fixtures.generator.unwinding import ARM, ARM64, X86_64

from . import support, test_android, test_tracepoint
from .symbol_support import ARM_GCC, BASE, GCC, PID, WORKLOADS, TestCase, mappings_of, put, run, section_of

COPIES = int(os.environ.get("ARMTRACE_DAMAGE", 40))
BARE = ("-O2", "-DBARE", "-shared", "-fPIC", "-nostdlib")


class Damage(TestCase):
    def setUp(self):
        super().setUp()
        self.random = random.Random(1)

    def damaged(self, contents, spans):
        copy = bytearray(contents)
        for _ in range(self.random.choice((1, 3, 12))):
            start, size = self.random.choice(spans)
            at = start + self.random.randrange(size)
            copy[at] = self.random.choice((0, 0xff, 0x80, copy[at] ^ 1, self.random.randrange(256),
                                           self.random.choice(b"[]():; *\n\t0")))
        return bytes(copy)

    def survive(self, openings, sql):
        """support.shell fails on a crash or a sanitizer's report."""
        script = "".join(f"{opening}\nSELECT 'answered', * FROM ({sql});\n" for opening in openings)
        process = support.shell(script, bail=False)
        self.assertGreater(process.stdout.count("answered"), len(openings) // 2, process.stderr[:1000])

    def damage_file(self, path, sections, sql, beside=()):
        contents, spans = path.read_bytes(), [section_of(path, name)[1:] for name in sections]
        folders = [self.folder / str(number) for number in range(COPIES)]
        for folder in folders:
            put(folder / path.name, self.damaged(contents, spans))
            for other in beside:
                put(folder / other.name, other.read_bytes())
        self.survive([support.open_sql(self.trace, symfs=folder) for folder in folders], sql)

    def record_stacks(self, machine, program):
        start, _, size = section_of(program, ".text")
        code, word = range(BASE + start, BASE + start + size, 2), 4 if machine == ARM else 8
        data = PerfData(machine.event(), arch=machine.name)
        data.add(*mappings_of(program, "/program"))
        for pc in code:
            registers = [0x7000 + 8 * self.random.randrange(9) for _ in range(machine.pc)] + [pc]
            stack = b"".join(self.random.choice((self.random.choice(code), 0x7040)).to_bytes(word, "little")
                             for _ in range(40))
            data.add(Sample(Who(PID, PID, 9), pc, abi=ABI_32 if machine == ARM else ABI_64, stack=stack,
                            regs_user=[registers[number] for number in machine.perf_registers]))
        data.write(self.trace)

    def test_unwinding_tables_and_code(self):
        clang = ("--target=x86_64-linux-gnu", "-fuse-ld=lld")
        for machine, compiler, flags, sections in ((ARM64, GCC, (), (".eh_frame", ".eh_frame_hdr")),
                                                   (X86_64, "clang", clang, (".eh_frame", ".plt")),
                                                   (ARM, ARM_GCC, ("-g",), (".debug_frame", ".text")),
                                                   (ARM, ARM_GCC, ("-funwind-tables", "-marm"),
                                                    (".ARM.exidx", ".ARM.extab", ".text"))):
            with self.subTest(sections):
                program = self.compile(WORKLOADS / "unwinding.c", *BARE, *flags, compiler=compiler)
                self.record_stacks(machine, program)
                self.damage_file(program, sections, "SELECT count(stack) FROM sample")

    def test_split_dwarf(self):
        part = self.folder / "part.o"
        run(self.require("clang"), "--target=aarch64-linux-gnu", "-c", "-O2", "-g", "-fPIC", "-gsplit-dwarf",
            WORKLOADS / "inlining.c", "-o", part)
        program, package = self.compile(part, "-shared"), self.symfs / "program.dwp"
        run(self.require("llvm-dwp"), part.with_suffix(".dwo"), "-o", package)
        part.with_suffix(".dwo").unlink()
        self.record_at(program, [0])
        self.damage_file(package, (".debug_cu_index", ".debug_rnglists.dwo", ".debug_info.dwo", ".debug_abbrev.dwo"),
                         "SELECT count(*) FROM line l, inline_frame(l.binary, l.elf_address)", beside=[program])

    def test_tracepoint_formats(self):
        contents = test_tracepoint.tracepoint_recording().write(self.trace).read_bytes()
        spans = [(contents.index(b"\x17\x08D"), 60), (contents.index(b"ID: 77"), 750),
                 (contents.index(test_tracepoint.RAW), len(test_tracepoint.RAW))]
        self.survive([support.open_sql(put(self.folder / str(number), self.damaged(contents, spans)))
                      for number in range(5 * COPIES)], "SELECT count(value) FROM sample_field")

    def test_proguard_mapping(self):
        put(self.symfs / f"perf-{PID}.map", f"{BASE:x} 10 a.b.c\n")
        self.record(records.mmap2(Who(PID, PID), BASE, 0x1000, "//anon"))
        contents = test_android.MAPPING.encode()
        files = [put(self.folder / str(number), self.damaged(contents, [(0, len(contents))]))
                 for number in range(COPIES)]
        self.survive([support.open_sql(self.trace, symfs=self.symfs, proguard=file) for file in files],
                     "SELECT count(name) FROM symbol")
