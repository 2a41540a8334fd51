"""Small recordings built by hand, for the tests of containers, samples and SPE."""

from fixtures.generator.container import records
from fixtures.generator.container.event import Event, Who
from fixtures.generator.container.perf_data import PerfData
from fixtures.generator.program import elf_writer
from fixtures.generator.program.elf import Symbol
from fixtures.generator.program.random_program import RandomProgram
from fixtures.generator.program.schedule import schedule
from fixtures.generator.spe import recording as spe
from tests import support

TEXT = 0x400000
TASK = Who(10, 10, 100, 0)
# Without what is said about rows that have no names.
LOSSES = "diagnostic WHERE unit IS NOT 'rows'"
DIAGNOSTICS = f"SELECT kind, amount FROM {LOSSES} AND severity != 'info' ORDER BY 1"


def spe_recording(*others, midrs=None, config=1, **event):
    """An SPE recording that has no trace yet. Its counter runs in nanoseconds."""
    recording = PerfData(Event("arm_spe_0", spe.PMU_TYPE, config, ids=(7,), **event), *others)
    recording.add(records.time_conv(0, 1, 0), spe.auxtrace_info(midrs))
    return recording


class TestCase(support.TestCase):
    def setUp(self):
        self.folder = self.scratch()
        self.path = self.folder / "perf.data"

    def program(self, name, *functions, who=TASK):
        """Writes a program of 16-byte functions, and returns the record that maps it at TEXT."""
        symbols = [Symbol(TEXT + 16 * index, 16, function) for index, function in enumerate(functions)]
        (self.folder / name).write_bytes(elf_writer.executable(TEXT, bytes(16 * len(symbols)), symbols))
        return records.mmap2(who, TEXT, elf_writer.PAGE, f"/{name}", elf_writer.PAGE)

    def slices(self, instructions=4000, cpus=(2, 5), threads=1):
        """Random programs that move between CPUs, with their binaries in the test's folder."""
        executions = [RandomProgram(seed, path=f"/random{seed}").execute(instructions, pid=1000 + seed)
                      for seed in range(1, threads + 1)]
        for execution in executions:
            execution.process.install(self.folder)
        slices = schedule(executions, cpus=cpus, quantum=200, migrate=True)
        self.assertEqual({piece.cpu for piece in slices}, set(cpus))
        return slices

    def query(self, recording, sql, **options):
        """`recording` is a path, or a PerfData to write first."""
        return self.queries(recording, [sql], **options)[0]

    def queries(self, recording, statements, **options):
        path = recording.write(self.path) if isinstance(recording, PerfData) else recording
        return support.queries(path, statements, symfs=self.folder, **options)

    def assertRefused(self, path, *phrases, sql="SELECT count(*) FROM mapping", **options):
        with self.assertRaises(support.QueryError) as caught:
            self.query(path, sql, **options)
        for phrase in phrases:
            self.assertIn(phrase, str(caught.exception))
