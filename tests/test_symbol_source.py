"""Names, lines and inline chains, held against llvm-symbolizer."""

import os
import platform
import random
import re
from collections import defaultdict
from pathlib import Path

from fixtures.generator.binary import u32

from . import support
from .symbol_support import (ARM_GCC, BASE, GCC, GXX, PID, WORKLOADS, TestCase, llvm_frames, mappings_of, put, run,
                             sample, section_of, symbols_of)

LARGE_BINARY = Path("/usr/bin/python3.11d")


class AgainstLlvm(TestCase):
    def setUp(self):
        super().setUp()
        self.require("llvm-symbolizer")

    def instructions(self, binary, step=4):
        start, _, size = section_of(binary, ".text")
        functions = [(address, length) for address, length in symbols_of(binary).values()
                     if start <= address < start + size]
        return sorted({pc for address, length in functions for pc in range(address, address + length, step)})

    def compare(self, binary, addresses=None, reference=None, **keywords):
        """Returns the longest inline chain."""
        reference = reference or binary
        addresses = addresses or self.instructions(reference)
        self.record_at(binary, addresses, f"/nowhere/{binary.name}", **keywords)
        rows, frames, aliases = self.ask(
            "SELECT elf_address, source_file, source_line, symbol FROM sample ORDER BY id",
            "SELECT s.elf_address, f.mangled_name, f.source_file, f.source_line, f.source_column, f.symbol "
            "FROM sample s, inline_frame(s.binary, s.elf_address) f ORDER BY s.id, f.depth",
            "SELECT mangled_name, elf_address FROM symbol WHERE alias", symfs=binary.parent)
        chains = defaultdict(list)
        for address, *frame in frames:
            chains[address].append(tuple(frame))
        starts, aliases = symbols_of(reference), dict(aliases)
        expected = llvm_frames(reference, addresses, "--no-demangle")
        self.assertEqual([row[0] for row in rows], addresses)
        for (address, file, line, symbol), wanted in zip(rows, expected):
            chain, label = [frame[:4] for frame in chains[address]], hex(address)
            # Without a line, LLVM offers the symbol table's file name.
            wanted = [frame if frame[2] else (frame[0], got[1], None, frame[3])
                      for frame, got in zip(wanted, chain + [(None,) * 4] * len(wanted))]
            if wanted[-1][0] in aliases:
                self.assertEqual(starts[chain[-1][0]][0], starts[wanted[-1][0]][0], label)
                wanted[-1] = (chain[-1][0], *wanted[-1][1:])
            self.assertEqual(chain, wanted, label)
            self.assertEqual((file, line, symbol), (*wanted[0][1:3], chains[address][-1][4]), label)
        self.assertGreater(sum(line is not None for _, _, line, *_ in rows), len(rows) // 2)
        return max(map(len, expected))

    def test_c_in_each_form_of_dwarf(self):
        for flags in (["-gdwarf-4"], ["-gdwarf-5"], ["-gz=zlib"], ["-gz=zlib-gnu"], ["-fuse-ld=lld"],
                      ["-ffunction-sections"]):
            with self.subTest(flags):
                self.assertGreaterEqual(self.compare(self.library(*flags)), 4)

    def test_relative_compilation_directory_appears_once(self):
        for version in ("-gdwarf-4", "-gdwarf-5"):
            self.record_at(self.library(version, f"-fdebug-prefix-map={WORKLOADS}=./src"), [0])
            self.assertEqual(self.rows("SELECT DISTINCT source_file FROM line ORDER BY 1"),
                             [("./src/inlining.c",), ("./src/inlining.h",)])

    def test_dwarf_compressed_with_zstd(self):
        plain = self.library(name="plain")
        run(self.require("llvm-objcopy-19"), "--compress-debug-sections=zstd", plain, self.symfs / "program")
        self.assertGreaterEqual(self.compare(self.symfs / "program", reference=plain), 4)

    def test_split_dwarf_in_files_and_in_a_package(self):
        other = put(self.folder / "other.c",
                    "static int sq(int x) { return x * x; }\nint f(int x) { return sq(x) + 1; }")
        clang = ("--target=aarch64-linux-gnu", "-nostdlib", "-fuse-ld=lld")
        for compiler, flags, version in ((GCC, (), 4), (GCC, (), 5), ("clang", clang, 4), ("clang", clang, 5)):
            with self.subTest(compiler=compiler, version=version):
                flags = (*flags, "-O2", "-fPIC", f"-gdwarf-{version}", "-ffunction-sections")
                parts = [self.folder / "first.o", self.folder / "second.o"]
                for source, part in zip((other, WORKLOADS / "inlining.c"), parts):
                    run(compiler, "-c", "-gsplit-dwarf", *flags, source, "-o", part)
                split = self.compile(parts[0], parts[1], "-shared", *flags, compiler=compiler)
                whole = self.compile(other, WORKLOADS / "inlining.c", "-shared", *flags, compiler=compiler,
                                     name="whole")
                addresses = self.instructions(split)
                shift = section_of(whole, ".text")[0] - section_of(split, ".text")[0]
                chains = llvm_frames(whole, [at + shift for at in addresses], "--no-demangle")
                expected = [(depth, frame[0]) for frames in chains for depth, frame in enumerate(frames[:-1])]
                self.assertGreater(len(expected), 20)
                self.record_at(split, addresses)
                sql = ("SELECT depth, f.mangled_name FROM sample s, inline_frame(s.binary, s.elf_address) f "
                       "WHERE inlined ORDER BY s.id, depth")
                self.assertRows(self.rows(sql), expected)
                files = [part.with_suffix(".dwo") for part in parts]
                package = self.symfs / "program.dwp"
                if (compiler, version) != (GCC, 5):  # which neither packager reads
                    run(self.require("llvm-dwp"), *files, "-o", package)
                for file in files:
                    file.unlink()
                self.assertRows(self.rows(sql), expected if package.exists() else [])
                package.unlink(missing_ok=True)

    def test_stripped_go_program(self):
        source = put(self.folder / "main.go", "package main\n\nfunc main() {\n\tprintln(len(\"a\"))\n}\n")
        whole, stripped = self.folder / "whole", self.symfs / "program"
        environment = os.environ | {"GOARCH": "arm64", "GOCACHE": str(self.folder / "cache"), "GOFLAGS": "",
                                    "HOME": str(self.home), "GOPROXY": "off"}
        run(self.require("go"), "build", "-o", whole, source, env=environment)
        run("aarch64-linux-gnu-strip", whole, "-o", stripped)
        functions = {name: at for name, (at, size) in symbols_of(whole).items()
                     if re.fullmatch(r"main\.main|runtime\.(gc|malloc)[A-Za-z]*", name) and size > 64}
        start, _, size = section_of(whole, ".text")
        functions = {name: at + 40 for name, at in functions.items() if start <= at < start + size}
        self.assertGreater(len(functions), 20)
        self.record_at(stripped, functions.values())
        lines = [frames[0][1:3] for frames in llvm_frames(whole, functions.values())]
        self.assertRows(self.rows("SELECT symbol, source_file, source_line FROM sample ORDER BY id"),
                        [(name, *line) for name, line in zip(functions, lines)])

    def test_c_from_clang(self):
        binary = self.library("--target=aarch64-linux-gnu", "-nostdlib", "-fuse-ld=lld", compiler="clang")
        self.assertGreaterEqual(self.compare(binary), 4)

    def test_thumb(self):
        binary = self.library("-mthumb", "-nostdlib", compiler=ARM_GCC)
        self.assertGreaterEqual(self.compare(binary, self.instructions(binary, 2), arch="armv7l"), 4)

    def test_cxx_and_its_demangled_names(self):
        binary = self.compile(WORKLOADS / "templates.cc", "-O2", "-g", compiler=GXX)
        self.assertGreaterEqual(self.compare(binary), 6)
        self.assertLessEqual({"shop::Cart<long>::operator+=(long)", "shop::Cart<long>::dearest(int)"},
                             {name.split(" [clone")[0] for name in self.names()})
        pairs = self.rows("SELECT mangled_name, name FROM symbol WHERE mangled_name GLOB '_Z*'")
        self.assertEqual([name for _, name in pairs],
                         run("aarch64-linux-gnu-c++filt", "-i", input="\n".join(m for m, _ in pairs)).splitlines())

    def test_rust_names(self):
        binary = self.library()
        self.record_at(binary, [address for name, (address, _) in sorted(symbols_of(binary).items())
                                if "shop" in name and "." not in name])
        self.assertEqual(self.names(), ["shop::cart::checkout", "shop::cart::total"])

    def test_rust_from_rustc(self):
        source = put(self.folder / "shop.rs", "fn main() { let n = std::env::args().count() as u64;\n"
                     "println!(\"{}\", (0..n).map(|x| x * x).filter(|x| x % 3 == 1).sum::<u64>()); }\n")
        run(self.require("rustc"), "-g", "-O", source, "-o", self.symfs / "shop")
        chosen = random.Random(1).sample(self.instructions(self.symfs / "shop", 16), 2000)
        self.assertGreater(self.compare(self.symfs / "shop", chosen, arch=platform.machine()), 5)

    def test_stripped_library_with_its_debug_file(self):
        binary = self.library("-fuse-ld=lld")
        whole = put(self.folder / "whole", binary.read_bytes())
        run("aarch64-linux-gnu-objcopy", "--only-keep-debug", binary, f"{binary}.debug")
        run("aarch64-linux-gnu-objcopy", "--strip-all", binary)
        self.compare(binary, reference=whole)

    def test_dwarf_shared_through_dwz(self):
        binary, other = self.library("-gdwarf-4"), self.library("-gdwarf-4", "-O1", name="other")
        whole = put(self.folder / "whole", binary.read_bytes())
        run(self.require("dwz"), "-m", "shared.dwz", "-r", binary, other, cwd=self.symfs)
        self.compare(binary, reference=whole)

    def test_large_debian_binary(self):
        if not LARGE_BINARY.exists():
            self.skipTest("python3.11-dbg is not installed")
        chosen = random.Random(1).sample(self.instructions(LARGE_BINARY, 16), 5000)
        self.assertGreater(self.compare(LARGE_BINARY, chosen, arch=platform.machine()), 2)

    def test_line_table(self):
        binary = self.library()
        self.record_at(binary, [0])
        dump = re.findall(r"^0x(\w{16}) +(\d+) +(\d+) +\d+ +\d+ +(\d+) (.*)$",
                          run("llvm-dwarfdump", "--debug-line", binary), re.M)
        expected = [(int(address, 16), int(after[0], 16), int(line), int(column) or None, int(block),
                     int("is_stmt" in flags))
                    for (address, line, column, block, flags), after in zip(dump, dump[1:])
                    if "end_sequence" not in flags and not (address == after[0] and "end_seq" in after[4])]
        self.assertGreater(len(expected), 50)
        self.assertCountEqual(self.rows("SELECT elf_address, end_address, source_line, source_column, "
                                        "discriminator, is_statement FROM line"), expected)

    def test_lines_of_a_discarded_function_never_name_kept_code(self):
        """The linker moves them to address 0, from where they reach over the code of a small PIE."""
        source = put(self.folder / "kept.c", "volatile int v;\nvoid _start(void) {\n" + "v++;\n" * 400 +
                     "}\nvoid discarded(void) {\n" + "v = v * 3 + 1;\n" * 100 + "}\n")
        for version in ("-gdwarf-4", "-gdwarf-5"):
            flags = ("-O1", version, "-nostdlib", "-ffunction-sections")
            whole = self.compile(source, *flags, name="whole")
            binary = self.compile(source, *flags, "-Wl,--gc-sections")
            self.record_at(binary, range(symbols_of(binary)["_start"][0], sum(symbols_of(binary)["_start"]),
                                         4))
            start, size = symbols_of(whole)["_start"]
            expected = [frames[0][2] for frames in llvm_frames(whole, range(start, start + size, 4))]
            self.assertRows([line for line, in self.rows("SELECT source_line FROM sample ORDER BY id")],
                            expected)


class Laziness(TestCase):
    """The binary is deleted between two queries: the second fails only if it needs a part not yet read."""

    def after_deleting(self, first, second):
        binary = self.library()
        address = symbols_of(binary)["main"][0]
        self.record_at(binary, [address])
        return support.shell(f"{support.open_sql(self.trace, symfs=self.symfs)}\nSELECT {first} FROM "
                             "sample;\n"
                             f".system rm {binary}\nSELECT {second} FROM sample;", env=self.env)

    def test_no_name_no_symbol_table(self):
        self.assertIn("No such file", self.after_deleting("elf_address, source_line", "symbol").stderr)

    def test_no_line_no_dwarf(self):
        self.assertIn("No such file", self.after_deleting("symbol", "source_line").stderr)

    def test_no_elf_address_no_file(self):
        done = self.after_deleting("pc, binary, mapping_id", "symbol IS NULL")
        self.assertEqual((done.stderr, done.stdout.split()[-1]), ("", "1"))

    def test_500_processes_load_a_library_once(self):
        binary = self.library()
        address, pids = symbols_of(binary)["main"][0], range(PID, PID + 500)
        mapping, = mappings_of(binary, "/nowhere/program")
        self.record(*(mapping._replace(body=u32(pid, pid) + mapping.body[8:]) for pid in pids),
                    *(sample(BASE + address, pid) for pid in pids))
        done = support.shell(
            f"{support.open_sql(self.trace, symfs=self.symfs)}\n"
            f"SELECT symbol, source_line > 0 FROM armtrace_symbolize({PID}, {BASE + address});\n"
            f".system rm {binary}\n"
            "SELECT symbol, count(source_line), count(DISTINCT pid) FROM sample GROUP BY 1;", env=self.env)
        self.assertEqual((done.stderr, done.stdout), ("", "main|1\nmain|500|500\n"))
