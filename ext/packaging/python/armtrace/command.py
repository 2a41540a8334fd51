"""The `armtrace` command that pip installs. It hands over to the compiled launcher."""

import os
import signal
import sys
from typing import NoReturn

from armtrace import _runtime


def main() -> NoReturn:
    if _runtime.provide():
        folders = [os.environ.get("LD_LIBRARY_PATH"), str(_runtime.FOLDER)]
        os.environ["LD_LIBRARY_PATH"] = ":".join(filter(None, folders))
    # Python ignores these, and the launcher would inherit that.
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    launcher = str(_runtime.PACKAGE / "launcher")
    os.execv(launcher, [launcher, *sys.argv[1:]])
