"""What the tests of reports and exports share."""

from collections import Counter

from fixtures.generator import truth_files
from tests import support


def recording(name):
    return support.RECORDINGS / f"{name}.data"


def ask(name, sql):
    return support.query(recording(name), sql, symfs=support.SYSROOT)


def truth(name, table):
    """Rows as dictionaries, with numbers as numbers and None for an absent value."""
    return [{key: int(value) if value.isdigit() else value or None for key, value in row.items()}
            for row in truth_files.read(recording(name), table)]


def tally(pairs):
    sums = Counter()
    for key, amount in pairs:
        sums[key] += amount
    return dict(sums)


def executions(name):
    """How often the emulator ran each address."""
    runs = Counter((row["pc"], row["last_pc"]) for row in truth(name, "ranges"))
    return tally((pc, count) for (first, last), count in runs.items() for pc in range(first, last + 4, 4))


def line_of(workload, text):
    lines = (support.ROOT / "fixtures/workloads" / workload).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)
