"""Each summary table must equal the same GROUP BY on a plain copy of the table that it adds up."""

from random import Random

from fixtures.generator import sampling
from fixtures.generator.etm import recording as etm
from fixtures.generator.spe import recording as spe
from tests.support import QueryError, TestCase, queries, query, quote
from tests.test_queries import QUERIES, SEED, make_slices

WIDTH = 700
BUCKET = f"time_ns - time_ns % {WIDTH}"
PLACES = {"data_page": "data_address & -4096", "cache_line": "data_address & -64", "bucket": BUCKET}


def literal(value):
    return "NULL" if value is None else quote(value) if isinstance(value, str) else str(value)


class Summary(TestCase):
    def check(self, trace, summary, base, measures, derived):
        """`measures` and `derived` give, for the summary's own columns, their meaning in the plain table."""
        options = {"symfs": trace.parent, "threads": 3}
        names = [name for name, in query(trace, f"SELECT name FROM pragma_table_info('{summary}')")] + ["bucket"]
        self.assertLessEqual(set(measures), set(names))
        dimensions = [name for name in names if name not in measures]
        plain = ", ".join(f"{derived.get(name, name)} AS \"{name}\"" for name in [*dimensions, "time_ns"])
        added = ", ".join(f"{meaning} AS {name}" for name, meaning in measures.items())
        copy = f"CREATE TABLE plain AS SELECT {plain}, {added} FROM {base}"
        random = Random(f"{SEED} {summary}")
        rows = query(trace, f"SELECT {plain} FROM {base}", **options)
        written = [self.write_query(random, dimensions, list(measures), rows) for _ in range(2 * QUERIES)]
        statements = [sql.replace("{t}", table) for sql in written for table in (f"{summary}(NULL, {WIDTH})", "plain")]
        _, *answers = queries(trace, [copy, *statements], **options)
        for sql, found, expected in zip(written, answers[::2], answers[1::2]):
            self.assertRows(sorted(found, key=repr), sorted(expected, key=repr), sql)
        self.assertGreater(sum(map(bool, answers)), len(written), "most queries should find rows")

    def write_query(self, random, dimensions, measures, rows):
        row = dict(zip([*dimensions, "time_ns"], random.choice(rows)))
        groups = random.sample(dimensions, random.randint(0, 3))
        sums = [f"sum({name})" for name in random.sample(measures, random.randint(1, min(4, len(measures))))]
        operators = ["IS", "=", "<=", "IS NOT"]
        tests = [f"{random.choice(['', '', '+'])}{name} {random.choice(operators)} {literal(row[name])}"
                 for name in random.sample(dimensions, random.randint(0, 2))]
        if random.random() < 0.3:
            tests.append(f"time_ns {random.choice(['<', '>='])} {literal(row['time_ns'])}")
        return (f"SELECT {', '.join(groups + sums)} FROM {{t}} WHERE {' AND '.join(tests) or 1}"
                + (f" GROUP BY {', '.join(groups)}" if groups else ""))

    def test_spe(self):
        folder = self.scratch()
        trace = spe.record(make_slices(folder, 8000), spe.Options())[0].write(folder / "perf.data")
        events = [name.removesuffix("_estimate") for name, in query(
            trace, "SELECT name FROM pragma_table_info('spe_summary') WHERE name GLOB '*_estimate'")]
        measures = {"samples": "1", "operations": "period", "estimated_latency": "total_latency * period",
                    **{f"{part}_latency": f"{part}_latency" for part in ("total", "issue", "translation")},
                    **{f"{event}_samples": event for event in events},
                    **{f"{event}_estimate": f"{event} * period" for event in events}}
        self.check(trace, "spe_summary", "spe_record", measures, {**PLACES, "latency": "total_latency"})

    def test_etm(self):
        folder = self.scratch()
        options = etm.Options(etm.Unit(cycle_threshold=8, timestamp_ticks=300), "shared", fragment_bytes=200)
        trace = etm.record(make_slices(folder, 2000), options).write(folder / "perf.data")
        is_branch = "coalesce(kind IN ('jump', 'conditional', 'call', 'return'), 0)"
        measures = {"instructions": "instructions", "ranges": "1", "cycles": "cycles", "branches": is_branch,
                    "taken_branches": "coalesce(taken, 0)"}
        indirect = f"iif({is_branch}, coalesce((SELECT indirect FROM etm_branch WHERE id = r.id + r.instructions - 1 " \
                   "AND kind = r.kind), 0), NULL)"
        self.check(trace, "etm_summary", "etm_range r", measures, {"bucket": BUCKET, "indirect": indirect})

    def test_samples(self):
        folder = self.scratch()
        trace = sampling.record(make_slices(folder, 3000), 20)[0].write(folder / "perf.data")
        self.check(trace, "sample_summary", "sample", {"samples": "1", "period": "period", "weight": "weight"}, PLACES)

    def test_plain_tables_have_buckets(self):
        folder = self.scratch()
        trace = spe.record(make_slices(folder, 2000), spe.Options())[0].write(folder / "perf.data")
        rows = query(trace, f"SELECT time_ns, bucket FROM spe_record WHERE bucket_ns = {WIDTH}")
        self.assertGreater(len({bucket for _, bucket in rows}), 1)
        self.assertEqual([bucket for _, bucket in rows], [time // WIDTH * WIDTH for time, _ in rows])
        for sql, message in [("SELECT bucket FROM spe_summary", "bucket_ns = "),
                             ("SELECT bucket FROM spe_record WHERE bucket_ns = 0", "at least 1"),
                             ("SELECT time_ns, samples FROM spe_summary", "no one time_ns")]:
            with self.subTest(sql), self.assertRaisesRegex(QueryError, message):
                query(trace, sql)
