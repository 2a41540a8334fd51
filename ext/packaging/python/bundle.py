"""Makes a package folder self-contained: adds the sqlite3 shell, the shared libraries, and their licences."""

import hashlib
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

GLIBC = re.compile(r"(libc|libm|libdl|libpthread|librt|libutil|ld-linux[\w-]*)\.so\.\d+")
# A process must have only one copy of each, so the system's is used where it has one; see _runtime.py.
RUNTIME = {"libstdc++.so.6", "libgcc_s.so.1"}
# The manylinux policy, by glibc's minor version, that first promises each version of the C++ library.
POLICY_OF_GLIBCXX = {28: 31, 29: 34, 30: 35}

NOTICE = """armtrace is under the Apache License 2.0. This wheel also holds the programs and libraries below, as
Debian built them; only the names and search paths of the shared libraries were changed. The folder of this
file has each one's copyright and licence, and the full texts that those refer to.

The libraries under the LGPL that are separate files can be replaced. GNU Readline, under the GPL, is used
only by the sqlite3 program. `apt-get source NAME=VERSION` fetches the source of each package, and whoever
passes this wheel on must offer those sources, and armtrace's, with it.

"""


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def needed_by(binary: Path) -> list[str]:
    return [name for name in output_of("patchelf", "--print-needed", binary).split() if not GLIBC.fullmatch(name)]


@dataclass(frozen=True)
class Toolchain:
    """Where the build found its libraries."""

    compiler: str
    linked: str  # the linker's arguments

    def ask(self, question: str) -> str:
        return output_of(*shlex.split(self.compiler), question)

    @property
    def root(self) -> Path:
        given = re.search(r"--sysroot=(\S+)", self.compiler)
        return Path(given[1] if given else "/").resolve()

    @property
    def machine(self) -> str:
        return self.ask("-dumpmachine").split("-")[0]

    def find(self, name: str) -> Path | None:
        """The root's own folders come first, since a cross compiler carries other builds of its runtime."""
        multiarch = self.ask("-print-multiarch")
        candidates = [self.root / "usr/lib" / multiarch / name, self.root / "lib" / multiarch / name,
                      Path(self.ask(f"-print-file-name={name}"))]
        return next((path.resolve() for path in candidates if path.is_absolute() and path.exists()), None)

    def static_libraries(self) -> list[Path]:
        names = re.findall(r"(?:^| )-l(\S+)", self.linked)
        archives = [self.find(f"lib{name}.a") for name in names if not self.find(f"lib{name}.so")]
        return [archive for archive in archives if archive and archive.stem not in ("libdl", "libpthread", "librt")]

    def package_of(self, path: Path) -> tuple[str, str]:
        """The Debian package that holds a file, and its source as NAME=VERSION."""
        query = ["dpkg-query", f"--admindir={self.root / 'var/lib/dpkg'}"]
        # The pattern also matches the name that dpkg knows where /lib is a link to /usr/lib.
        pattern = "*/" + str(path.relative_to(self.root)).removeprefix("usr/")
        package = output_of(*query, "--search", pattern).split(": ")[0]
        source = output_of(*query, "--show", "--showformat=${source:Package}=${source:Version}", package)
        return package.split(":")[0], source


def find_libraries(toolchain: Toolchain, programs: list[Path]) -> dict[str, Path]:
    """All that the programs need, directly or not, by name."""
    found: dict[str, Path] = {}
    pending = [name for program in programs for name in needed_by(program)]
    while pending:
        name = pending.pop()
        if name in found:
            continue
        path = toolchain.find(name)
        if not path:
            raise SystemExit(f"cannot find {name} to put in the wheel")
        found[name] = path
        pending += needed_by(path)
    return found


def private_name(name: str, path: Path) -> str:
    """The loader shares libraries by name, and other packages may bring other versions."""
    return name.replace(".so", f"-{hashlib.sha256(path.read_bytes()).hexdigest()[:8]}.so", 1)


def relink(binary: Path, new_names: dict[str, str], search_path: str) -> None:
    for name in needed_by(binary):
        if name in new_names:
            output_of("patchelf", "--replace-needed", name, new_names[name], binary)
    output_of("patchelf", "--set-rpath", search_path, binary)


def copy_libraries(libraries: dict[str, Path], programs: list[Path], package: Path) -> None:
    new_names = {name: private_name(name, path) for name, path in libraries.items() if name not in RUNTIME}
    (package / "libraries").mkdir()
    (package / "runtime").mkdir()
    for name, path in libraries.items():
        if name in RUNTIME:
            shutil.copyfile(path, package / "runtime" / name)
            continue
        copy = shutil.copyfile(path, package / "libraries" / new_names[name])
        output_of("patchelf", "--set-soname", copy.name, copy)
        relink(copy, new_names, "$ORIGIN")
    for program in programs:
        relink(program, new_names, "$ORIGIN/libraries")


def copy_licences(toolchain: Toolchain, files: list[Path], folder: Path) -> None:
    folder.mkdir()
    lines = []
    for path in sorted(files, key=lambda path: path.name):
        package, source = toolchain.package_of(path)
        copy = shutil.copyfile(toolchain.root / "usr/share/doc" / package / "copyright", folder / f"{package}.txt")
        for name in re.findall(r"common-licenses/([\w.-]*\w)", copy.read_text()):
            text = Path("/usr/share/common-licenses", name)
            if text.exists():
                shutil.copyfile(text, folder / name)
        lines.append(f"{path.name:32} {copy.name:24} {source}\n")
    (folder / "README.txt").write_text(NOTICE + "".join(lines))


def required_versions(binaries: list[Path], prefix: str) -> list[int]:
    """The last numbers of the symbol versions that start with `prefix`."""
    needs = "".join(output_of("readelf", "--version-info", binary).partition("Version needs")[2]
                    for binary in binaries)
    return [int(number) for number in re.findall(rf"Name: {re.escape(prefix)}(\d+)", needs)]


def oldest_glibc(package: Path) -> int:
    """The minor version of the oldest manylinux policy that the package meets."""
    binaries = [package / "armtrace.so", package / "launcher", package / "sqlite3", *package.glob("libraries/*")]
    glibcxx = max(*required_versions(binaries, "GLIBCXX_3.4."), min(POLICY_OF_GLIBCXX))
    if glibcxx not in POLICY_OF_GLIBCXX:
        return max(required_versions([*binaries, *package.glob("runtime/*")], "GLIBC_2."))
    return max(*required_versions(binaries, "GLIBC_2."), POLICY_OF_GLIBCXX[glibcxx])


def bundle(package: Path, toolchain: Toolchain) -> str:
    """Returns the wheel's platform tag."""
    shell = toolchain.root / "usr/bin/sqlite3"
    programs = [package / "armtrace.so", Path(shutil.copy(shell, package))]
    libraries = find_libraries(toolchain, programs)
    copy_libraries(libraries, programs, package)
    copy_licences(toolchain, [shell, *libraries.values(), *toolchain.static_libraries()], package / "licences")
    return f"manylinux_2_{oldest_glibc(package)}_{toolchain.machine}"
