"""The documentation's SQL runs, and its generated page is current."""

import re

from fixtures.generator import sampling
from fixtures.generator.program.random_program import RandomProgram
from fixtures.generator.program.schedule import schedule
from fixtures.generator.spe import recording as spe
from tests import support
from tests.support import ROOT

EXAMPLE = re.compile(r"^```sql\n(.*?)^```", re.MULTILINE | re.DOTALL)


def write_stand_in(folder):
    """The reader's own perf.data and sysroot: SPE, and ordinary samples too."""
    execution = RandomProgram(1).execute(2000)
    execution.process.install(folder / "sysroot")
    slices = schedule([execution])
    recording, _ = spe.record(slices, spe.Options(monotonic=True, data_mappings=True))
    recording.add(*sampling.samples(slices, 100), event=1)
    recording.write(folder / "perf.data")


class DocsTest(support.TestCase):
    def test_every_sql_example_runs(self):
        """A page is one shell session."""
        examples = 0
        for page in [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/*.md"))]:
            blocks = EXAMPLE.findall(page.read_text())
            examples += len(blocks)
            folder = self.scratch()
            (folder / "fixtures").symlink_to(ROOT / "fixtures")
            write_stand_in(folder)
            script = re.sub(r"(?m)^\.load .*$", "", "".join(blocks))
            if blocks:
                with self.subTest(page.name):
                    process = support.shell(script, cwd=folder)
                    self.assertEqual((process.returncode, process.stderr), (0, ""))
        self.assertGreater(examples, 10)

    def test_every_cookbook_query_finds_something(self):
        folder = self.scratch()
        (folder / "fixtures").symlink_to(ROOT / "fixtures")
        script = "".join(EXAMPLE.findall((ROOT / "docs/cookbook.md").read_text()))
        marked = re.sub(r"(?ms)^(SELECT .*?;)$", r".print <<\n\1\n.print >>", script)
        answers = re.findall(r"(?ms)^<<\n(.*?)^>>", support.shell(marked, cwd=folder).stdout)
        self.assertEqual(len(answers), marked.count(".print <<"))
        self.assertTrue(all(answer.strip() for answer in answers), answers)

    def test_schema_page_is_current(self):
        page = support.shell((ROOT / "docs/schema.sql").read_text()).stdout
        self.assertTrue(page == (ROOT / "docs/schema.md").read_text(), "run `make schema-page`")

    def test_schema_table_matches_what_sqlite_sees(self):
        described, declared = support.results([
            "SELECT table_name, position, column_name, type, hidden FROM armtrace_schema"
            " WHERE description <> '' ORDER BY 1, 2",
            "SELECT m.name, c.cid, c.name, c.type, c.hidden"
            " FROM pragma_module_list m, pragma_table_xinfo(m.name) c"
            " WHERE 'armtrace_' || m.name IN (SELECT name FROM pragma_module_list)"
            " OR m.name LIKE 'armtrace%' AND substr(m.name, 10) NOT IN (SELECT name FROM pragma_module_list)"
            " ORDER BY 1, 2"])
        self.assertGreater(len(declared), 500)
        self.assertRows(described, declared)
