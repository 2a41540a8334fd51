"""The flame graph and the page, in a browser."""

import collections
import os
import re
from unittest import mock
from xml.etree import ElementTree

from selenium.webdriver import ActionChains
from selenium.webdriver.common.keys import Keys

from fixtures.generator import sampling, truth_files
from fixtures.generator.program import elf_writer
from fixtures.generator.program.elf import Elf, Symbol
from fixtures.generator.program.execution import Execution, Image, Process
from fixtures.generator.program.schedule import schedule
from tests import support
from tests.browser import BrowserCase
from tests.support import RECORDINGS, SYSROOT, quote

SVG = "{http://www.w3.org/2000/svg}"
STACKS = [("a;c", 10), ("a-b", 50), ("a", 20), ("a;b;c", 5), ("a;c", 15), ("z", 0)]
LAYOUT = {"all (100, 100.00%)": (0, 100), "a (50, 50.00%)": (0, 50), "b (5, 5.00%)": (20, 5),
          "c (5, 5.00%)": (20, 5), "c (25, 25.00%)": (25, 25), "a-b (50, 50.00%)": (50, 50)}
HOSTILE = "</script><img src=x onerror=alert(1)>]]><!--<script>&amp\"'\\ @filters( $&\u2028"


def draw(rows, arguments="column1, column2"):
    values = ", ".join(f"({', '.join(map(quote, row[:1]))}, {', '.join(map(str, row[1:]))})" for row in rows)
    return support.results([f"SELECT armtrace_flamegraph({arguments}) FROM (VALUES {values})"])[0][0][0]


def page(trace, *options, **open_options):
    arguments = "".join(f", {quote(option)}" for option in options)
    statements = [support.open_sql(trace, **open_options), f"SELECT armtrace_export('html'{arguments})"]
    return support.results(statements, cwd=support.ROOT)[1][0][0]  # the fixtures' source paths start there


class GraphCase(BrowserCase):
    def frames(self):
        """The start and width of each frame in percent, by its tooltip."""
        frames = self.each(".flame > svg", "[node.firstChild.textContent, parseFloat(node.getAttribute('x')), "
                                           "parseFloat(node.getAttribute('width'))]")
        return {title: (round(start), round(width)) for title, start, width in frames}

    def frame(self, start):
        """The rectangle of the frame whose tooltip starts so."""
        shapes = self.each(".flame > svg", "[node.firstChild.textContent, node.querySelector('rect')]")
        return next(shape for title, shape in shapes if title.startswith(start))

    def click(self, start):
        ActionChains(self.browser).click(self.frame(start)).perform()

    def colour(self, start):
        return tuple(map(int, re.findall(r"\d+", self.frame(start).value_of_css_property("fill"))))

    def search(self, text):
        actions = ActionChains(self.browser).click(self.find("input[type=search]"))
        actions.key_down(Keys.CONTROL).send_keys("a").key_up(Keys.CONTROL).send_keys(text).perform()
        return self.each(".matched")[0]


class FlameGraph(GraphCase):
    def test_the_layout_is_the_same_with_and_without_scripts(self):
        svg = draw(STACKS)
        still = {frame.find(SVG + "title").text: tuple(round(float(frame.get(key)[:-1])) for key in ("x", "width"))
                 for frame in ElementTree.fromstring(svg).findall(SVG + "svg")}
        self.assertEqual(still, LAYOUT)
        self.show("flame.svg", svg)
        self.assertEqual(self.frames(), LAYOUT)

    def test_no_weight_gives_null(self):
        self.assertIsNone(draw([("a", 0), ("b", "NULL")]))

    def test_zoom(self):
        self.show("flame.svg", draw(STACKS))
        self.click("a (")
        self.assertEqual(self.frames(), {"all (100, 100.00%)": (0, 100), "a (50, 50.00%)": (0, 100),
                                         "b (5, 5.00%)": (40, 10), "c (5, 5.00%)": (40, 10),
                                         "c (25, 25.00%)": (50, 50)})
        self.click("all")
        self.assertEqual(self.frames(), LAYOUT)
        self.click("b (")
        self.find("button").click()
        self.assertEqual(self.frames(), LAYOUT)

    def test_search_counts_a_stack_once(self):
        self.show("flame.svg", draw(STACKS))
        before = self.colour("b (")
        for text, share in ("C", 30), ("^(a|c)$", 50), ("(", 0), ("b", 55):
            self.assertEqual(self.search(text), f"Matched: {share}.00%")
        self.assertNotEqual(self.colour("b ("), before)

    def test_inverted(self):
        self.show("flame.svg", draw(STACKS))
        self.find("[name=inverted]").click()
        self.assertEqual(self.frames(), {
            "all (100, 100.00%)": (0, 100), "a-b (50, 50.00%)": (0, 50), "c (30, 30.00%)": (50, 30),
            "a (20, 20.00%)": (80, 20), "a (25, 25.00%)": (50, 25), "b (5, 5.00%)": (75, 5), "a (5, 5.00%)": (75, 5)})

    def test_kinds_have_their_own_colours(self):
        self.show("flame.svg", draw([("f", 1), ("f_[k]", 2), ("f_[j]", 3), ("f_[i]", 4)]))
        self.assertEqual(len({self.colour(f"f ({weight},") for weight in range(1, 5)}), 4)
        self.assertEqual(self.each(".key"), ["user", "kernel", "jit", "inlined"])

    def test_difference(self):
        self.show("flame.svg", draw([("up", 60, 30), ("down", 40, 50), ("gone", 0, 120)],
                                    "column1, column2, 'New against old', column3"))
        self.assertEqual((self.browser.title, self.each(".heading")), ("New against old", ["New against old"]))
        self.assertEqual(self.frames()["up (60, 60.00%; baseline 30, 15.00%; +100.00%)"], (40, 60))
        red, _, blue = self.colour("up")
        self.assertGreater(red, blue)
        red, _, blue = self.colour("down")
        self.assertLess(red, blue)
        self.find("[name=byShare]").click()
        self.assertIn("down (40, 40.00%; baseline 50, 25.00%; +60.00%)", self.frames())
        self.find("[name=byBaseline]").click()
        self.assertEqual(self.frames()["gone (0, 0.00%; baseline 120, 60.00%; -100.00%)"], (25, 60))

    def test_a_deep_graph_starts_on_the_first_screen(self):
        svg = draw([("main" + ";descend" * 20_000, 0.5), ("main;other", 1.5)])
        self.assertLess(len(svg), 200_000)
        self.show("flame.svg", svg)
        for start in "all (2,", "other (1.5, 75.00%)":
            self.assertLess(self.frame(start).rect["y"], 200)

    def test_a_huge_tree_is_bounded_and_keeps_its_weights(self):
        (svg,), = support.results(["SELECT armtrace_flamegraph('main;f' || (value % 2) || ';callee_' || value, 1)"
                                   " FROM generate_series(1, 200000)"])[0]
        self.assertLess(len(svg), 2_500_000)
        self.show("flame.svg", svg)
        self.assertEqual(self.frames()["f1 (100000, 50.00%)"], (50, 50))
        self.assertEqual(self.search("f1"), "Matched: at least 50.00%")

    def test_hostile_names_stay_text(self):
        self.show("flame.svg", draw([(HOSTILE, 1)], f"column1, column2, {quote(HOSTILE)}"))
        self.assertIn(HOSTILE + " (1, 100.00%)", self.frames())
        self.assertEqual(self.each(".heading"), [HOSTILE])
        self.assertEqual(len(self.each("script, img")), 1)


class Page(GraphCase):
    def open(self, trace, *options, symfs=SYSROOT):
        self.show("page.html", page(trace, *options, symfs=symfs))
        self.assertEqual(self.each(".failure"), [])

    def table(self, title):
        number = self.each("h2").index(title)
        names = self.each(f"#section-{number} th")
        rows = self.each(f"#section-{number} tbody tr", "[...node.cells].map(cell => cell.textContent)")
        return [dict(zip(names, row)) for row in rows]

    def hot_functions(self):
        return {row["symbol"]: int(row["weight"].replace(",", "")) for row in self.table("Hot functions")}

    def check_sql_runs(self, trace, symfs=SYSROOT):
        statements = self.each(".sql")
        self.assertEqual(len(statements), len(self.each("section")))
        return support.results([support.open_sql(trace, symfs=symfs), *statements], cwd=self.scratch())[1:]

    def test_spe(self):
        records = truth_files.read(RECORDINGS / "spe.data", "records")
        counts = collections.Counter(row["symbol"] for row in records)
        self.open(RECORDINGS / "spe.data")
        self.assertEqual(self.each("nav a"), [
            "Recording", "Problems", "Hot functions", "Flame graph", "Timeline", "Memory levels", "Load latency",
            "Hot fields", "Contended lines", "Source"])
        self.assertEqual(self.hot_functions(), counts)
        self.assertEqual(sum(int(row["samples"]) for row in self.table("Memory levels")),
                         sum(row["operation"] == "load" for row in records))
        self.assertEqual(self.each(".source-view summary.name"), [name for name, _ in counts.most_common(5)])
        self.assertEqual(self.search("sort_prices"), f"Matched: {counts['sort_prices'] / len(records):.2%}")
        self.check_sql_runs(RECORDINGS / "spe.data")

    def test_the_timeline_has_each_threads_share(self):
        records = truth_files.read(RECORDINGS / "sharing-spe.data", "records")
        self.open(RECORDINGS / "sharing-spe.data")
        lanes = dict(zip((name.split()[-1] for name in self.each(".lane .name")), self.each(".lane .number")))
        counts = collections.Counter(row["tid"] for row in records)
        self.assertEqual(lanes, {tid: f"{count / len(records):.1%}" for tid, count in counts.items()})
        self.assertIn("false", [row["sharing"] for row in self.table("Contended lines")])

    def test_etm(self):
        counts = collections.Counter()
        for row in truth_files.read(RECORDINGS / "etm.data", "ranges"):
            counts[row["symbol"]] += int(row["instructions"])
        self.open(RECORDINGS / "etm.data")
        self.assertEqual(self.hot_functions(), counts)
        self.assertNotIn("Memory levels", self.each("h2"))
        self.click("main (")
        self.assertIn((0, 100), [place for title, place in self.frames().items() if title.startswith("main (")])
        file, line = self.each(".source summary .place")[1].split(":")
        source = (support.ROOT / "fixtures/workloads" / file).read_text().splitlines()
        self.assertEqual(self.each(".source summary code")[1], source[int(line) - 1])
        self.assertTrue(any(text.startswith("ldr") for text in self.each(".instruction code")))
        self.check_sql_runs(RECORDINGS / "etm.data")

    def test_source_is_shown_without_llvm(self):
        with mock.patch.dict(os.environ, ARMTRACE_LLVM="absent"):
            self.open(RECORDINGS / "etm.data")
        self.assertTrue(any("for (" in text for text in self.each(".source summary code")))
        self.assertIn("install LLVM", self.each(".source-view .note")[0])

    def test_filters_apply_to_the_rows_and_show_in_the_sql(self):
        records = truth_files.read(RECORDINGS / "sharing-spe.data", "records")
        tid = records[-1]["tid"]
        counts = collections.Counter(row["symbol"] for row in records if row["tid"] == tid)
        self.open(RECORDINGS / "etm.data", f"trace={RECORDINGS / 'sharing-spe.data'}", f"tid={tid}", "binary=*",
                  "since_ns=1")
        self.assertEqual(self.hot_functions(), counts)
        self.assertEqual(len(self.each(".lane .name")), 1)
        self.assertIn(f"all ({counts.total()}, 100.00%)", self.frames())
        answers = self.check_sql_runs(RECORDINGS / "etm.data")
        self.assertEqual({row[0]: row[2] for row in answers[2]}, counts)

    def test_a_part_with_nothing_in_it(self):
        self.open(RECORDINGS / "spe.data", "until_ns=1")
        self.assertEqual(self.each(".flame"), [])
        self.assertIn("None found.", self.each(".empty"))

    def test_missing_binaries_are_a_problem_on_the_page(self):
        self.open(RECORDINGS / "spe.data", symfs=self.scratch())
        self.assertIn("/usr/bin/server", self.each(".problems")[0])
        self.assertEqual(set(self.hot_functions()), {"[unknown]"})

    def test_samples_under_hostile_names(self):
        folder = self.scratch()
        address, nop = 0x400000, (0xD503201F).to_bytes(4, "little")
        name = re.sub("[;@]", "", HOSTILE)
        process = Process(7, [Image("/<b>", Elf(elf_writer.executable(address, nop * 8, [Symbol(address, 32, name)])))])
        process.install(folder)
        execution = Execution(process, 7, list(range(address, address + 32, 4)))
        trace = folder / HOSTILE.replace("/", "|")
        sampling.record(schedule([execution]), period=2)[0].write(trace)
        self.open(trace, symfs=folder)
        self.assertEqual(self.each("h1"), [str(trace)])
        self.assertEqual(self.each("td.name, summary.name", "node.title"), [name, name])
        self.assertIn(f"{name} (8, 100.00%)", self.frames())
        self.assertEqual(len(self.each("script, img, b")), 1)
        self.check_sql_runs(trace, symfs=folder)

    def test_more_rows_and_instructions_open_on_a_click(self):
        self.open(RECORDINGS / "etm.data")
        closed = self.find(".source details:not([open])")
        closed.click()
        self.assertTrue(closed.get_property("open"))
        self.assertEqual(len(self.each("tbody tr:not([hidden])")), 10)
        self.find(".table-view .more").click()
        self.assertEqual(self.each("tr[hidden]"), [])
