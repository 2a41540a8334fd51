"""The setuptools hook that compiles the extension and puts it in the wheel."""

import os
import re
import subprocess
import sysconfig
from pathlib import Path

from setuptools.command.build_py import build_py

ROOT = Path(__file__).resolve().parents[3]
VERSION = re.findall(r"^VERSION := (\S+)", (ROOT / "Makefile").read_text(), re.MULTILINE)[0]


class BuildWithExtension(build_py):
    def run(self) -> None:
        super().run()
        library = Path(os.environ.get("BUILD", "build"), "armtrace.so")
        if subprocess.run(["make", "-s", f"-j{os.cpu_count()}", str(library)], cwd=ROOT).returncode:
            raise SystemExit("armtrace did not compile; `make deps` in its checkout installs what it needs")
        subprocess.run(["strip", "--strip-unneeded", "-o", Path(self.build_lib, "armtrace/armtrace.so"),
                        ROOT / library], check=True)
        # The wheel suits one platform, but any Python.
        vars(self.get_finalized_command("bdist_wheel")).update(plat_name=sysconfig.get_platform(),
                                                               plat_name_supplied=True)
