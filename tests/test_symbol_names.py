"""Which symbol names an address, for each kind of user code; and the functions for the user's own data."""

import os
import platform
import random
import re

from fixtures.generator.binary import u32, u64
from fixtures.generator.container import records
from fixtures.generator.container.event import Event, Flag, Who
from fixtures.generator.container.perf_data import PerfData

from . import support
from .symbol_support import (ARM_GCC, BASE, PID, WORKLOADS, TestCase, build_id_of, code_segments, mappings_of,
                             put, run, sample, section_of, symbols_of)

BARE = ("-shared", "-nostdlib")


def function(name, size, binding="globl"):
    return f".{binding} {name}\n.type {name}, %function\n.size {name}, {size}\n{name}:\n"


class Names(TestCase):
    def names_in(self, assembly, count):
        binary = self.compile(assembly, *BARE)
        start = section_of(binary, ".text")[0]
        self.record_at(binary, range(start, start + 4 * count, 4))
        return self.names()

    def test_alias_rule_whatever_the_order(self):
        ranked = [function("longest_name", 4), function("alpha", 4), function("omega", 4),
                  function("_underscored_and_long", 4), function("local", 4, "local"),
                  function("weak", 4, "weak"), function("no_size", 0)]
        for first, winner in enumerate(re.findall(r"^(\w+):", "".join(ranked), re.M)):
            for order in (1, -1):
                self.assertEqual(self.names_in("".join(ranked[first:][::order]) + "nop\n", 1), [winner])

    def test_nested_and_zero_sized(self):
        assembly = (function("outer", 16) + "nop\n" + function("inner", 4) +
                    "nop\nnop\nlabel_within: nop\nnop\n" +
                    "no_size: nop\nnop\n" + function("last", 4) + "nop\nnop\n")
        self.assertEqual(self.names_in(assembly, 9),
                         ["outer", "inner", "outer", "outer", None, "no_size", "no_size", "last", None])

    def test_longest_demangled_name(self):
        longest, longer = (f"_Z{length}{'x' * length}v" for length in (1017, 1018))
        self.assertEqual(self.names_in(function(longest, 4) + "nop\n" + function(longer, 4) + "nop\n", 2),
                         ["x" * 1017 + "()", longer])

    def test_plt_stubs(self):
        for compiler, flags in [("aarch64-linux-gnu-gcc", flags) for flags in (
                [], ["-fuse-ld=lld"], ["-Wl,-z,force-bti,-z,pac-plt"], ["-fuse-ld=lld", "-Wl,-z,pac-plt"])] + [
                (ARM_GCC, ["-marm"]), (ARM_GCC, ["-marm", "-fuse-ld=lld"])]:
            with self.subTest(flags):
                binary = self.compile("".join(f"bl {name}\n" for name in ("puts", "_Z4worki", "exit")), *BARE,
                                      *flags, compiler=compiler)
                targets = re.findall(r"\tbl\t(?:0x)?(\w+)", run("llvm-objdump", "-dj.text", binary))
                self.record_at(binary, [int(target, 16) + offset for target in targets for offset in (0, 8)])
                self.assertEqual(self.names(), [name + "@plt" for name in ("puts", "work(int)", "exit")
                                                for _ in range(2)])

    def test_second_code_segment_after_a_large_bss(self):
        script = put(self.folder / "link.ld",
                     "SECTIONS { . = 0x1000; .text : { *(.text) } . = ALIGN(0x10000); "
                     ".bss : { *(.bss) } . = ALIGN(0x10000); .far : { *(.far) } }")
        for linker in ("bfd", "lld"):
            binary = self.compile(function("near", 4) + 'nop\n.bss\n.space 0x500000\n.section .far, "ax"\n' +
                                  function("far", 4) + "ret\n", *BARE, f"-fuse-ld={linker}", f"-T{script}")
            self.assertEqual(len(code_segments(binary)), 2)
            self.record_at(binary, [symbols_of(binary)[name][0] for name in ("near", "far")])
            self.assertEqual(self.rows("SELECT symbol, hex(armtrace_read(pid, pc, 4)) FROM sample"),
                             [("near", "1F2003D5"), ("far", "C0035FD6")])

    def test_data_symbols_without_data_mappings(self):
        for linker in ("bfd", "lld"):
            binary = self.library(f"-fuse-ld={linker}")
            self.record_at(binary, [0])
            for name, offset in (("table", 8), ("zeroed", 900_000)):
                address = BASE + symbols_of(binary)[name][0] + offset
                self.assertEqual(self.rows("SELECT symbol, symbol_offset, binary FROM "
                                           f"armtrace_symbolize({PID}, {address})"),
                                 [(name, offset, "/nowhere/program")])

    def test_data_symbols_of_spe_records(self):
        binary = support.SYSROOT / "usr/bin/faults"
        self.require("llvm-nm")
        rows = support.query(support.RECORDINGS / "faults-spe.data",
                             "SELECT DISTINCT data_address, data_symbol "
                             "FROM spe_record WHERE data_address NOT NULL", symfs=support.SYSROOT)
        objects = symbols_of(binary).items()
        self.assertGreater(len({name for _, name in rows}), 2)
        for address, name in rows:
            self.assertEqual(name, next((n for n, (start, size) in objects if 0 <= address - start < size),
                                        None))

    def test_mapping_names_of_spe_data_addresses(self):
        rows = support.query(support.RECORDINGS / "faults-spe.data",
                             "SELECT DISTINCT data_mapping FROM spe_record "
                             "WHERE data_symbol NOT NULL", symfs=support.SYSROOT)
        self.assertEqual(rows, [("/usr/bin/faults",)])

    def test_jit_map(self):
        put(self.beside / f"perf-{PID}.map",
            f"{BASE:x} 10 LazyCompile:*main app.js:1\r\n0x{BASE + 64:x} 0x10 _Z1fv\nnoise\n")
        self.record(records.mmap2(Who(PID, PID), BASE, 0x1000, "//anon", prot=7),
                    *(sample(BASE + offset) for offset in (4, 24, 68)))
        self.assertEqual(self.rows("SELECT symbol, symbol_offset, elf_address FROM sample"),
                         [("LazyCompile:*main app.js:1", 4, None), (None, None, None), ("f()", 4, None)])

    def test_address_that_a_jit_map_gives_to_several_functions_has_no_name(self):
        choose = random.Random(3)
        entries = [(choose.randrange(1000), choose.randint(1, 30), choose.choice("abc")) for _ in range(120)]
        put(self.beside / f"perf-{PID}.map", "".join(f"{BASE + at:x} {size:x} {name}\n" for at, size, name in entries))
        self.record(records.mmap2(Who(PID, PID), BASE, 0x1000, "//anon", prot=7),
                    *(sample(BASE + offset) for offset in range(1000)))
        claims = [{name for at, size, name in entries if at <= offset < at + size} for offset in range(1000)]
        self.assertRows(self.names(), [min(names) if len(names) == 1 else None for names in claims])

    def test_static_functions_of_one_name_are_kept_apart(self):
        for name in "a", "b", "c":
            put(self.folder / f"{name}.c", f"{'' if name == 'c' else 'static'} int step(void) {{ return 1; }}\n"
                f"static int only_{name}(void) {{ return step(); }}\n")
        put(self.folder / "again/b.c", "static int step(void) { return 2; }\n")
        self.record_at(self.compile(self.folder / "a.c", "b.c", "c.c", "again/b.c", "-shared", "-nostdlib"), [0])
        self.assertEqual(self.rows("SELECT name FROM symbol WHERE type = 'function' ORDER BY elf_address"),
                         [("step [a.c]",), ("only_a",), ("step [b.c#1]",), ("only_b",), ("step",), ("only_c",),
                          ("step [b.c#2]",)])

    def test_names_of_any_bytes_are_printable_and_work_as_arguments(self):
        source = put(self.folder / "odd\udcff.c",
                     'int f(void) __asm__("\\"f\\033\\377\\"");\nint f(void) { return 1; }\n')
        binary = self.symfs / "p\udcfe\n"
        self.compile(source, "-g", "-shared", "-nostdlib").rename(binary)
        mapping = records.mmap2(Who(PID, PID), BASE, 0x1000, "/PPP", build_id=build_id_of(binary))
        self.record(mapping._replace(body=mapping.body.replace(b"PPP", b"p\xfe\n")),
                    sample(BASE + section_of(binary, ".text")[0]))
        self.assertEqual(self.rows("SELECT s.binary, s.symbol, f.mangled_name, substr(s.source_file, -9), "
                                   "substr(found_at, -9) "
                                   "FROM sample s, inline_frame(s.binary, s.elf_address) f, binary"),
                         [("/p\\xfe\\x0a", "f\\x1b\\xff", "f\\x1b\\xff", "odd\\xff.c", "p\\xfe\\x0a")])

    def test_output_of_perf_inject(self):
        who, code = Who(PID, PID, 10), bytes(range(32))
        load = u32(PID, PID) + u64(BASE + 0x140, BASE + 0x140, len(code), 1) + b"hot loop\0" + code
        lines = u64(BASE + 0x140, 3) + b"".join(u64(BASE + 0x140 + offset) + u32(line, 0) + b"loop.js\0"
                                                for offset, line in ((0, 10), (2, 20), (16, 30)))
        dump = put(self.beside / f"jit-{PID}.dump", u32(0x4a695444, 1, 40, 0, 0, PID) + u64(10, 0) +
                   u32(2, 16 + len(lines)) + u64(19) + lines + u32(0, 16 + len(load)) + u64(20) + load)
        data = PerfData(Event(flags=Flag.SAMPLE_ID_ALL | Flag.USE_CLOCKID, clockid=1),
                        arch=platform.machine())
        data.add(records.comm(who, "java"), records.mmap2(who, BASE, 0x1000, "//anon", prot=7),
                 records.mmap2(who, 2 * BASE, 0x1000, str(dump)), sample(BASE + 0x144))
        run(self.require("perf"), "inject", "--jit", "-i", data.write(self.beside / "raw.data"), "-o",
            self.trace,
            env=os.environ | self.env)
        sql = "SELECT symbol, symbol_offset, hex(armtrace_read(pid, pc, 2, time_ns)) FROM sample"
        self.assertEqual(self.rows(sql), [("hot loop", 4, "0405")])
        self.assertEqual(self.rows("SELECT source_file, source_line FROM sample"), [("loop.js", 20)])

        # As older versions wrote it, without program headers.
        jitted = self.beside / f"jitted-{PID}-1.so"
        image = jitted.read_bytes()
        put(self.symfs / jitted.name, image[:56] + bytes(2) + image[58:])
        self.assertEqual(self.rows(sql), [("hot loop", 4, "0405")])

    def test_symbolize_equals_the_tables(self):
        place = "symbol, symbol_offset, binary, elf_address, source_file, source_line, mapping_id".split(", ")
        own, looked_up = support.queries(support.RECORDINGS / "twins-spe.data", [
            f"SELECT {', '.join(f'{table}.{column}' for column in place)} FROM spe_record r, "
            "armtrace_symbolize(r.pid, r.pc, r.time_ns) s ORDER BY r.id" for table in "rs"],
                                         symfs=support.SYSROOT)
        self.assertEqual({row[2] for row in own}, {"/usr/bin/sieve", "/usr/bin/collatz"})
        self.assertRows(looked_up, own)

    def test_read_gives_all_the_bytes_or_null(self):
        binary = self.compile(WORKLOADS / "templates.cc", "-O0", compiler="aarch64-linux-gnu-g++")
        address, offset, size = section_of(binary, ".text")
        self.record(*mappings_of(binary, "/nowhere/program"))
        self.assertEqual(self.rows(f"SELECT hex(armtrace_read({PID}, {BASE + address}, {size})), "
                                   f"armtrace_read({PID}, {BASE + address}, 1000000), armtrace_read(1, "
                                   f"{BASE}, 4)"),
                         [(binary.read_bytes()[offset:offset + size].hex().upper(), None, None)])
        with self.assertRaisesRegex(support.QueryError, "size must be"):
            self.rows(f"SELECT armtrace_read({PID}, {BASE}, -1)")


class Disassembly(TestCase):
    def disassemble(self, binary, offsets, **keywords):
        start = section_of(binary, ".text")[0]
        self.record_at(binary, [start + offset for offset in offsets], **keywords)
        try:
            return self.rows("SELECT symbol, symbol_offset, armtrace_disassemble(binary, elf_address) FROM "
                             "sample")
        except support.QueryError as error:
            if "needs LLVM" in str(error) and "ARMTRACE_LLVM" not in self.env:
                self.skipTest("libLLVM is not installed")
            raise

    def test_lse_sve_and_pointer_authentication(self):
        lines = ["ldaddal x1, x2, [x3]", "casal w0, w1, [x2]", "ld1d { z0.d }, p0/z, [x0]", "paciasp",
                 "retaa"]
        binary = self.compile("\n".join([*lines, ".word 0xffffffff\n"]), "-march=armv8.5-a+sve", *BARE)
        self.assertEqual([row[2] for row in self.disassemble(binary, range(0, 24, 4))], [*lines, None])

    def test_branch_targets_are_elf_addresses(self):
        binary = self.compile("b ahead\nnop\nahead: ret\n", *BARE)
        self.assertEqual(self.disassemble(binary, [0])[0][2], f"b {symbols_of(binary)['ahead'][0]:#x}")

    def test_arm_and_thumb_interworking(self):
        binary = self.compile(".syntax unified\n.arm\n" + function("arm", 8) + "add r0, r1, r2\n.thumb\n"
                              "movs r0, #1\nbx lr\n.thumb_func\n" + function("thumb", 4) +
                              "movs r1, #2\nbx lr\n",
                              *BARE, compiler=ARM_GCC)
        self.assertEqual(self.disassemble(binary, [0, 4, 8, 10], arch="armv7l"),
                         [("arm", 0, "add r0, r1, r2"), ("arm", 4, "movs r0, #1"),
                          ("thumb", 0, "movs r1, #2"), ("thumb", 2, "bx lr")])
        self.assertEqual(self.rows("SELECT name FROM symbol WHERE name LIKE '$%'"), [])
        run("arm-linux-gnueabihf-strip", binary)
        self.assertEqual(self.disassemble(binary, [0, 8]),
                         [("arm", 0, "add r0, r1, r2"), ("thumb", 0, "movs r1, #2")])

    def test_without_llvm(self):
        self.env["ARMTRACE_LLVM"] = str(self.folder / "absent.so")
        with self.assertRaisesRegex(support.QueryError, "install libllvm"):
            self.disassemble(self.compile(function("f", 4) + "nop\n", *BARE), [0])
        self.assertEqual(self.names(), ["f"])
