"""The setuptools hook that compiles the extension and the launcher, and puts them in the wheel.

`make wheel` sets ARMTRACE_BUNDLE_CC and ARMTRACE_BUNDLE_LINKED to get a self-contained wheel. Without them, as
when pip builds one only to install it, the wheel uses the libraries and the shell of the machine it is built on.
"""

import os
import re
import runpy
import shutil
import subprocess
import sysconfig
from pathlib import Path

from setuptools.command.build_py import build_py

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
VERSION = re.findall(r"^VERSION := (\S+)", (ROOT / "Makefile").read_text(), re.MULTILINE)[0]


def compile_into(package: Path) -> None:
    folder = Path(os.environ.get("BUILD", "build"), "wheel")
    programs = [folder / "armtrace.so", folder / "launcher"]
    if subprocess.run(["make", "-s", f"-j{os.cpu_count()}", *programs], cwd=ROOT).returncode:
        raise SystemExit("armtrace did not compile; `make deps` in its checkout installs what it needs")
    for program in programs:
        shutil.copy(ROOT / program, package)


def settle_platform(package: Path) -> str:
    if "ARMTRACE_BUNDLE_CC" not in os.environ:
        return sysconfig.get_platform()
    # setuptools loads this file by its path, so its neighbours cannot be imported.
    bundler = runpy.run_path(str(HERE / "bundle.py"))
    toolchain = bundler["Toolchain"](os.environ["ARMTRACE_BUNDLE_CC"], os.environ["ARMTRACE_BUNDLE_LINKED"])
    return str(bundler["bundle"](package, toolchain))


class BuildWithExtension(build_py):
    def run(self) -> None:
        package = Path(self.build_lib, "armtrace")
        shutil.rmtree(package, ignore_errors=True)  # it may hold another platform's libraries
        super().run()
        compile_into(package)
        # The wheel suits one platform, but any Python.
        vars(self.get_finalized_command("bdist_wheel")).update(plat_name=settle_platform(package),
                                                               plat_name_supplied=True)
