"""Databases and recordings from strangers, locked connections, and files that change."""

import os
import shutil
import socket
import sqlite3

from fixtures.generator.container import records
from fixtures.generator.container.event import Who

from . import support
from .support import RECORDINGS, open_sql, quote
from .symbol_support import BASE, PID, TestCase, put, recording, sample, tiny_elf

TRACE = quote(RECORDINGS / "before-spe.data")
CALLS = [f"armtrace_open({TRACE})", "armtrace_close()", "armtrace_lock()",
         f"armtrace_read(1, 1, 1, 1, {TRACE})",
         f"armtrace_disassemble('lookup', 0, {TRACE})", f"armtrace_wall_time(1, {TRACE})"]


class UntrustedDatabase(support.TestCase):
    def attempt(self, schema, sql):
        """The schema is written without the extension, and read both before and after loading it."""
        database = self.scratch() / "stranger.db"
        connection = sqlite3.connect(database)
        for call in CALLS:
            connection.create_function(call.split("(")[0], -1, lambda *_: 1, deterministic=True)
        connection.executescript(f"PRAGMA synchronous=OFF; {schema}")
        connection.close()
        load = f".load {quote(support.EXTENSION)}"
        early = support.shell(f"{load}\nPRAGMA trusted_schema=ON;\n{sql};", database)
        late = support.shell(f".open {database}\nPRAGMA trusted_schema=ON;\n"
                             f"SELECT 1 FROM sqlite_schema LIMIT 0;\n{load}\n{sql};")
        for done in (early, late):
            self.assertRegex(done.stderr, "unsafe use of", schema)
            self.assertEqual(done.stdout, "")

    def test_functions_in_the_schema(self):
        for call in CALLS:
            self.attempt(f"CREATE VIEW v AS SELECT {call}", "SELECT * FROM v")
            self.attempt(f"CREATE TABLE t(a); CREATE TRIGGER g AFTER INSERT ON t BEGIN SELECT {call}; END",
                         "INSERT INTO t VALUES (1)")
        for definition in ("b AS ({})", "CHECK ({} NOT NULL)", "b DEFAULT ({})"):
            self.attempt(f"CREATE TABLE t(a, {definition.format(CALLS[0])})",
                         "INSERT INTO t(a) VALUES (1); SELECT * FROM t")
        self.attempt(f"CREATE TABLE t(a); CREATE INDEX i ON t(a || {CALLS[0]})", "INSERT INTO t VALUES (1)")

    def test_no_table_that_reads_files_is_open_to_a_stored_view(self):
        names = [name for name, in support.results(
            ["SELECT name FROM pragma_module_list WHERE name GLOB 'armtrace_*' AND name <> 'armtrace_schema'"])[0]]
        self.assertGreater(len(names), 20)
        done = support.shell("PRAGMA trusted_schema=ON;\n" + "".join(
            f"CREATE VIEW v{name} AS SELECT * FROM {name}; SELECT * FROM v{name};\n" for name in names),
                             bail=False)
        self.assertEqual([name for name in names
                          if f'unsafe use of virtual table "{name}"' not in done.stderr], [])

    def test_tables_behind_triggers_and_temporary_views(self):
        self.attempt(f"CREATE VIEW v AS SELECT * FROM spe_record({TRACE})",
                     "CREATE TEMP VIEW mine AS SELECT * FROM v; SELECT * FROM mine")
        self.attempt("CREATE TABLE t(a); CREATE TRIGGER g AFTER INSERT ON t BEGIN "
                     f"SELECT * FROM mapping({TRACE}); END", "INSERT INTO t VALUES (1)")

    def test_stored_virtual_table_cannot_wrap_one(self):
        done = support.shell("CREATE VIRTUAL TABLE t USING spe_record;")
        self.assertIn("no such module", done.stderr)

    def test_stored_tables_cannot_change_what_reports_and_exports_read(self):
        modules = [name for name, in support.results(["SELECT name FROM pragma_module_list"])[0]]
        decoys = "".join(f'CREATE TABLE "{name}"(decoy);\n' for name in modules)
        needs = {"annotate": "('main')", "struct_layout": "('node')",
                 "trace_diff": f"({quote(RECORDINGS / 'after-spe.data')})"}
        reports = [path.stem for path in sorted((support.ROOT / "sql").glob("*.sql"))]
        asked = [f"SELECT count(*) FROM temp.armtrace_{name}{needs.get(name, '')}" for name in reports]
        asked += [f"SELECT length(armtrace_export('{name}', 'binary=faults'))"
                  for name in ("llvm", "autofdo", "bolt", "lcov", "folded", "pprof", "chrome")]
        answered = set()
        for trace in "faults-etm.data", "faults-spe.data", "lab/kept-spe/perf.data":
            script = open_sql(RECORDINGS / trace, symfs=support.SYSROOT) + "".join(
                f"\nSELECT {number}, ({sql});" for number, sql in enumerate(asked))
            plain, shadowed = (support.shell(start + script, bail=False).stdout for start in ("", decoys))
            self.assertEqual(shadowed, plain)
            answered |= {int(line.split("|")[0]) for line in shadowed.splitlines()}
        self.assertEqual([sql for number, sql in enumerate(asked) if number not in answered], [])

    def test_own_temporary_view_works(self):
        view = f"CREATE TEMP VIEW v AS SELECT DISTINCT binary FROM spe_record({TRACE})"
        self.assertEqual(support.results([view, "SELECT * FROM v"])[1], [("/opt/before/lookup",)])


class Lock(TestCase):
    def locked(self, sql):
        shutil.copy(RECORDINGS / "after-spe.data", self.folder / "perf.data")
        opening = open_sql(RECORDINGS / "before-spe.data", name="mine", symfs=support.SYSROOT)
        return support.shell(f"{opening}\nSELECT 1 WHERE armtrace_lock() = 0;\n{sql};", cwd=self.folder)

    def test_open_traces_stay_readable(self):
        for name in ("'mine'", TRACE):
            self.assertEqual(self.locked(f"SELECT DISTINCT symbol FROM spe_record({name}) "
                                         "WHERE symbol = 'find_key'").stdout, "find_key\n")

    def test_nothing_else_can_be_opened(self):
        for sql in ("SELECT armtrace_open('perf.data')", f"SELECT armtrace_open({TRACE}, 'index=written')",
                    "SELECT * FROM spe_record('perf.data')", "SELECT * FROM mapping('*.data')",
                    "SELECT * FROM mapping('absent')", "SELECT armtrace_read(1, 1, 1, 1, 'perf.data')",
                    "SELECT * FROM armtrace_symbolize(1, 1, 1, 'perf.data')",
                    "SELECT armtrace_close('mine')"):
            done = self.locked(sql)
            self.assertIn("locked", done.stderr, sql)
            self.assertEqual(done.stdout, "")
        self.assertIn("no trace is open", self.locked("SELECT * FROM mapping").stderr)
        self.assertFalse((self.folder / "written").exists())

    def test_loading_the_extension_again_does_not_unlock(self):
        done = self.locked(f".load {quote(support.EXTENSION)}\nSELECT armtrace_open('perf.data')")
        self.assertIn("locked", done.stderr)

    def test_glob_takes_in_no_new_file(self):
        shutil.copy(RECORDINGS / "before-spe.data", self.beside / "1.data")
        done = support.shell(f"{open_sql('*.data')}\nSELECT armtrace_lock();\n.system cp 1.data 2.data\n"
                             "SELECT count(DISTINCT file) FROM mapping;\n.system touch -d 2000-01-01 1.data\n"
                             "SELECT count(DISTINCT file) FROM mapping;", cwd=self.beside)
        self.assertEqual(done.stdout, "1\n1\n")
        self.assertIn("locked", done.stderr)


class RecordedPaths(TestCase):
    def map(self, path):
        self.record(records.mmap2(Who(PID, PID), BASE, 0x2000, str(path)), sample(BASE + 0x1000))

    def test_only_regular_files_are_opened(self):
        os.mkfifo(self.folder / "fifo")
        listener = socket.socket(socket.AF_UNIX)
        self.addCleanup(listener.close)
        listener.bind(str(self.folder / "socket"))
        terminal = os.openpty()
        for descriptor in terminal:
            self.addCleanup(os.close, descriptor)
        for path in (self.folder / "fifo", self.folder / "socket", os.ttyname(terminal[1]), self.home):
            self.map(path)
            self.assertEqual(self.rows("SELECT symbol, rejected FROM sample JOIN binary USING (binary)"),
                             [(None, f"{path}: not a regular file")])

    def test_fifos_in_place_of_text_files(self):
        (self.beside / "binary_cache").mkdir()
        for name in (f"perf-{PID}.map", "kallsyms", "binary_cache/build_id_list"):
            os.mkfifo(self.beside / name)
        self.record(records.kernel_mmap(-0x10000 % 2**64, 0x1000), records.mmap2(Who(PID, PID), BASE, 64, "//anon"),
                    records.mmap2(Who(PID, PID), 2 * BASE, 64, "/opt/app", build_id=b"x" * 20))
        self.assertEqual(self.rows("SELECT kind, status FROM binary ORDER BY 1"),
                         [("jit", "rejected"), ("kernel", "rejected"), ("program", "missing")])

    def test_dots_do_not_climb_out(self):
        put(self.folder / "private/app", tiny_elf("secret", build_id=b"x" * 20))
        put(self.beside / "binary_cache/build_id_list", f"0x{'78' * 20}=../../private/app\n")
        (self.symfs / "opt").mkdir()
        for path in ("../private/app", "/../private/app", "/opt/../../private/app", "/../../private/app"):
            self.record(records.mmap2(Who(PID, PID), BASE, 0x2000, path, build_id=b"x" * 20),
                        sample(BASE + 0x1000))
            self.assertEqual(self.names(), [None], path)

    def test_messages_carry_no_control_characters(self):
        name = "/opt/\x1b]0;title\x07\x9b2J\rapp"
        put(self.symfs / name[1:], "not ELF")
        self.trace = self.beside / "\x1b[2J.data"
        self.map(name)
        messages = [text for rows in self.ask(f"SELECT armtrace_open({quote(self.trace)}, "
                                              f"'symfs={self.symfs}')",
                                              "SELECT rejected FROM binary", "SELECT * FROM diagnostic")
                    for row in rows for text in row if isinstance(text, str) and text != str(self.trace)]
        with self.assertRaises(support.QueryError) as caught:
            self.rows("SELECT * FROM etm_branch")
        messages.append(str(caught.exception).strip())
        self.assertGreaterEqual(sum("?" in text for text in messages), 3)
        for text in messages:
            self.assertNotRegex(text, "[\x00-\x1f\x7f-\x9f]")


class ChangingFiles(TestCase):
    COUNT = "SELECT count(*), sum(pc) FROM sample;"

    def write(self, path, count, pc=1):
        return recording(*(sample(pc, time=time + 1) for time in range(count))).write(path)

    def run_script(self, script):
        return support.shell(f"{open_sql(self.trace, symfs=self.symfs, threads=1)}\n{script}", bail=False,
                             cwd=self.beside, env=self.env)

    def test_next_statement_reads_the_new_file(self):
        for command in ("mv", "cp"):
            for count, pc in ((5, 2), (10, 2), (20, 1)):
                os.utime(self.write(self.trace, 10), (1, 1))
                self.write(self.beside / "new", count, pc)
                done = self.run_script(f"{self.COUNT}\n.system {command} new perf.data\n{self.COUNT}")
                self.assertEqual((done.stdout, done.stderr), (f"10|10\n{count}|{count * pc}\n", ""))

    def test_deleted_file_is_an_error(self):
        self.write(self.trace, 10)
        done = self.run_script(f".system rm perf.data\n{self.COUNT}")
        self.assertEqual(done.stdout, "")
        self.assertIn("No such file", done.stderr)

    def test_change_in_mid_query_is_an_error(self):
        for count in (10, 41_000):
            self.write(self.trace, 40_000)
            self.write(self.beside / "new", count, 2)
            done = self.run_script("SELECT sum(pc) FROM sample WHERE CASE WHEN time_ns = 1 "
                                   f"THEN writefile('perf.data', readfile('new')) ELSE 1 END;\n{self.COUNT}")
            self.assertIn("changed while it was being read", done.stderr)
            self.assertEqual(done.stdout, f"{count}|{2 * count}\n")

    def test_rebuilt_binary_is_never_mixed_with_the_old(self):
        """Half read, it gives one error; after that the trace is opened anew, and the file checked again."""
        put(self.symfs / "app", tiny_elf("old", build_id=b"x" * 20))
        put(self.beside / "new", tiny_elf("the_new_one", build_id=b"y" * 20))
        self.record(records.mmap2(Who(PID, PID), BASE, 0x2000, "/app", build_id=b"x" * 20),
                    sample(BASE + 0x1000))
        done = self.run_script(f"SELECT elf_address FROM sample;\n.system cp new {self.symfs}/app\n"
                               "SELECT symbol FROM sample;\nSELECT status FROM binary WHERE rejected NOT "
                               "NULL;\n"
                               "SELECT symbol IS NULL FROM sample;")
        self.assertIn("changed while it was being read; run the query again", done.stderr)
        self.assertEqual(done.stdout, "4096\nrejected\n1\n")
