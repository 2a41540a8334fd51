"""Builds binaries, maps them into recordings, and asks LLVM's tools what is in them."""

import json
import re
import shutil
import subprocess
from pathlib import Path

from fixtures.generator.container import records
from fixtures.generator.container.event import Who
from fixtures.generator.container.perf_data import PerfData
from fixtures.generator.container.sample import Sample
from fixtures.generator.program import elf_writer
from fixtures.generator.program.elf import Symbol

from . import support

WORKLOADS = support.ROOT / "fixtures/workloads"
GCC, GXX, ARM_GCC = "aarch64-linux-gnu-gcc", "aarch64-linux-gnu-g++", "arm-linux-gnueabihf-gcc"
PID = 4_100_001
BASE = 0x5500_0000
NOP = bytes.fromhex("1f2003d5")


def run(*command, **keywords):
    process = subprocess.run([str(word) for word in command], capture_output=True, text=True,
                             errors="surrogateescape", **keywords)
    if process.returncode:
        raise AssertionError(f"{command}: {process.stderr}")
    return process.stdout


def put(path, contents):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    return path


def tiny_elf(name, **keywords):
    """One function at 0x1000, which is also its file offset."""
    return elf_writer.executable(0x1000, NOP * 16, [Symbol(name=name, address=0x1000, size=64)], **keywords)


def build_id_of(binary):
    found = re.search(r"Build ID: (\w+)", run("llvm-readelf", "-n", binary))
    return bytes.fromhex(found[1]) if found else b""


def code_segments(binary):
    """(file offset, address, size) of each."""
    found = re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R.E", run("llvm-readelf", "-lW", binary))
    return [tuple(int(field, 16) for field in segment) for segment in found]


def section_of(binary, name):
    """(address, file offset, size)."""
    found = re.search(rf" {re.escape(name)} +\w+ +(\w+) (\w+) (\w+)", run("llvm-readelf", "-SW", binary))
    return tuple(int(field, 16) for field in found.groups())


def symbols_of(binary):
    """{name: (address, size)} by llvm-nm."""
    lines = (line.rsplit(maxsplit=3) for line in run("llvm-nm", "--defined-only", "-P", binary).splitlines())
    return {name: (int(address, 16), int(size, 16)) for name, _, address, size in lines}


def mappings_of(binary, path, pid=PID, file_start=0):
    """What the kernel reports when the binary is loaded BASE above its own addresses."""
    identifier = build_id_of(binary)
    return [records.mmap2(Who(pid, pid), BASE + address - offset % 4096, size + offset % 4096, str(path),
                          file_start + offset - offset % 4096, build_id=identifier)
            for offset, address, size in code_segments(binary)]


def sample(pc, pid=PID, time=1000):
    return Sample(Who(pid, pid, time), pc, mode=records.KERNEL if pc >> 63 else records.USER)


def recording(*items, arch="aarch64"):
    data = PerfData(arch=arch)
    data.add(*items)
    return data


def llvm_frames(binary, addresses, *flags):
    """For each address, llvm-symbolizer's (function, file, line, column) from the innermost frame out."""
    output = run("llvm-symbolizer", "--output-style=JSON", f"--obj={binary}", *flags,
                 input="".join(f"{address:#x}\n" for address in addresses), env={"PATH": "/usr/bin:/bin"})
    return [[(frame["FunctionName"] or None, frame["FileName"] or None, frame["Line"] or None,
              frame["Column"] or None) for frame in json.loads(line)["Symbol"]]
            for line in output.splitlines()]


class TestCase(support.TestCase):
    """The recording, the symfs and the home folder are apart, so each search is tested alone."""

    def setUp(self):
        self.folder = self.scratch()
        self.symfs, self.home, self.beside = (self.folder / name for name in ("symfs", "home", "recorded"))
        for folder in (self.symfs, self.home, self.beside):
            folder.mkdir()
        self.trace = self.beside / "perf.data"
        self.env = {"HOME": str(self.home)}

    def record(self, *items, **keywords):
        return recording(*items, **keywords).write(self.trace)

    def ask(self, *statements, **options):
        opening = support.open_sql(self.trace, **{"symfs": self.symfs, **options})
        return support.results([opening, *statements], env=self.env, cwd=self.folder)[1:]

    def rows(self, sql, **options):
        return self.ask(sql, **options)[0]

    def names(self, **options):
        return [name for name, in self.rows("SELECT symbol FROM sample ORDER BY id", **options)]

    def compile(self, source, *flags, compiler=GCC, name="program"):
        """`source` is a path, or assembly text."""
        for program in (compiler, "llvm-readelf", *(["ld.lld"] if "-fuse-ld=lld" in flags else [])):
            self.require(program)
        if not isinstance(source, Path):
            source = put(self.folder / "source.s", source)
        if "-fuse-ld=lld" in flags:  # a cross gcc looks for it only among its own programs
            (self.folder / "ld.lld").unlink(missing_ok=True)
            (self.folder / "ld.lld").symlink_to(shutil.which("ld.lld"))
        run(compiler, source.name, "-o", self.symfs / name, f"-B{self.folder}", "-Wl,--build-id=sha1", *flags,
            cwd=source.parent)
        return self.symfs / name

    def library(self, *flags, **keywords):
        return self.compile(WORKLOADS / "inlining.c", "-O2", "-g", "-shared", "-fPIC", *flags, **keywords)

    def record_at(self, binary, addresses, path="/nowhere/program", **keywords):
        self.record(*mappings_of(binary, path), *(sample(BASE + address) for address in addresses),
                    **keywords)
