"""Times whole processes beside their peers, in turns, so that both see the same machine."""

import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

from tests.support import EXTENSION, SHELL, open_sql, quote

COLUMNS = ["Work", "Time", "Peak", "Against", "Time", "Ratio", "Target"]
SLOW_SECONDS = 5


@dataclass
class Command:
    label: str
    arguments: list
    stdin: Path = None
    cwd: Path = None
    env: dict = None
    before: object = None  # called before each run, untimed


@dataclass
class Result:
    seconds: float
    peak_mb: float
    output: str  # of the last run, up to a limit

    def rows(self):
        return [line.split("\t") for line in self.output.splitlines()]


@dataclass
class Bench:
    """`inputs` holds what `python3 -m fixtures.generator bench` wrote."""

    inputs: Path
    scratch: Path
    runs: int = 3
    misses: list = field(default_factory=list)
    peers: dict = field(default_factory=dict)

    @property
    def sysroot(self):
        return self.inputs / "sysroot"

    @property
    def totals(self):
        return json.loads((self.inputs / "totals.json").read_text())

    def sql(self, trace, *statements, database=":memory:", label="armtrace", **options):
        """The sqlite3 shell with `trace`, a name in `inputs` or a path, open; output is tab-separated."""
        options.setdefault("symfs", self.sysroot)
        return Command(label, [*SHELL, "-init", "/dev/null", "-bail", "-tabs", str(database),
                               f".load {quote(EXTENSION)}", open_sql(self.inputs / trace, **options),
                               *statements])

    def perf(self, tool, trace, *arguments):
        return Command(" ".join(["perf", tool, *arguments]),
                       ["perf", tool, "-i", self.inputs / trace, "--symfs", self.sysroot, *arguments,
                        *(["--stdio"] if tool == "report" else [])])

    def once(self, command):
        if command.before:
            command.before()
        # A child's peak memory would count this process's, so a small parent measures it.
        peak = self.scratch / "peak"
        arguments = ["time", "-f", "%M", "-o", peak, *command.arguments]
        with tempfile.TemporaryFile(dir=self.scratch) as errors, open(command.stdin or os.devnull) as stdin:
            started = time.perf_counter()
            with subprocess.Popen(list(map(str, arguments)), stdin=stdin, stdout=subprocess.PIPE,
                                  stderr=errors, cwd=command.cwd, env=command.env) as process:
                output = process.stdout.read(8 << 20)
                while process.stdout.read(1 << 20):
                    pass
            seconds = time.perf_counter() - started
            errors.seek(0)
            if process.returncode:
                raise RuntimeError(f"{command.label} failed:\n{errors.read().decode(errors='replace')}")
        return Result(seconds, int(peak.read_text()) / 1024, output.decode(errors="replace"))

    def time(self, *commands):
        """Each command's median run. A slow one runs only once."""
        runs = [[] for _ in commands]
        for _ in range(self.runs):
            for command, done in zip(commands, runs):
                if not done or done[0].seconds < SLOW_SECONDS:
                    done.append(self.once(command))
        return [Result(statistics.median(run.seconds for run in done), max(run.peak_mb for run in done),
                       done[-1].output) for done in runs]

    def compare(self, work, ours, peer=None, target=None):
        """Prints a row, and returns both results. `target` is the least ratio; a slow peer is timed only once."""
        key = peer and (str(peer.arguments), peer.stdin)
        if peer and not shutil.which(str(peer.arguments[0])):
            print(f"({peer.arguments[0]} is not installed)")
            peer = None
        if peer and (key not in self.peers or self.peers[key].seconds < SLOW_SECONDS):
            mine, self.peers[key] = self.time(ours, peer)
        else:
            mine, = self.time(ours)
        theirs = self.peers[key] if peer else None
        row = f"| {work} | {mine.seconds:.3f} s | {mine.peak_mb:.0f} MB |"
        if theirs:
            ratio = theirs.seconds / mine.seconds
            missed = target and ratio < target
            self.misses += [work] if missed else []
            digits = 1 if ratio >= 2 else 2 if ratio >= 0.2 else 3
            row += (f" {peer.label} | {theirs.seconds:.3f} s | {ratio:.{digits}f}× |"
                    f" {f'{target:.3g}×' if target else ''}{', missed' if missed else ''} |")
        print(row if theirs else row + " | | | |", flush=True)
        return mine, theirs

    def section(self, title, columns):
        print(f"\n### {title}\n\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|")

    def check(self, what, actual, expected):
        if actual != expected:
            raise AssertionError(f"answers differ for {what}: {str(actual)[:300]} and {str(expected)[:300]}")
