"""Ordinary samples and SPE packets, beside perf."""

from tests.support import RECORDINGS

BY_TYPE = "SELECT type, count(*) FROM spe_packet GROUP BY 1"
HOT_FUNCTIONS = "SELECT symbol, count(*) FROM sample GROUP BY 1"


def check_counts(bench, trace, found):
    """Only the hottest by name, because the generator may pick another of a function's aliases."""
    expected = bench.totals[trace]["samples_by_symbol"]
    bench.check(f"the samples of {trace}", sum(found.values()), bench.totals[trace]["samples"])
    hottest = sorted(expected, key=expected.get)[-5:]
    bench.check(trace, [found.get(name) for name in hottest], [expected[name] for name in hottest])


def run(bench):
    for trace, label in (("samples.data", "plain"), ("samples-zstd.data", "compressed")):
        report = bench.perf("report", trace, "--sort", "sym", "--no-children", "-g", "none")
        ours, _ = bench.compare(f"`sample`, hot functions, {label}", bench.sql(trace, HOT_FUNCTIONS), report,
                                2)
        check_counts(bench, trace, {name: int(count) for name, count in ours.rows()})
    bench.compare("`sample_frame`, frames by function",
                  bench.sql("samples.data", "SELECT symbol, count(*) FROM sample_frame GROUP BY 1"),
                  bench.perf("report", "samples.data", "--sort", "sym", "--children", "-g", "none"))
    bench.compare("`spe_packet`, packets by type", bench.sql("spe.data", BY_TYPE))
    small = RECORDINGS / "spe.data"
    bench.compare("`spe_packet`, all of the demo's",
                  bench.sql(small, "SELECT file_offset, hex(bytes), fields FROM spe_packet"),
                  bench.perf("report", small, "-D"))
