"""The hottest functions, beside perf report, on the tuning workload and on others."""

import re

BY_SYMBOL = {
    "etm_branch": "SELECT from_symbol, count(*) FROM etm_branch GROUP BY 1",
    "etm_edge": "SELECT from_symbol, sum(count) FROM etm_edge GROUP BY 1",
    "spe_record": "SELECT symbol, count(*) FROM spe_record GROUP BY 1",
    "spe_hotspot": "SELECT symbol, sum(samples) FROM spe_hotspot GROUP BY 1",
}
TARGETS = {"etm_branch": 10, "etm_edge": 30, "spe_record": 4, "spe_hotspot": 10}
REPORT_TARGETS = {"etm": 30, "spe": 10}


def counts(result):
    return {name: int(count) for name, count in result.rows()}


def check_against_perf(bench, trace, ours, report):
    """perf adds rows around each system call and drops some at a ring's end, so shares are compared."""
    total = sum(ours.values())
    rows = re.findall(r"^ +([\d.]+)% +\[.\] (\S+)", report.output, re.MULTILINE)
    starts = sum(float(share) for share, name in rows if not name.strip("0"))  # of trace, from address 0
    shares = [(100 * float(share) / (100 - starts), name) for share, name in rows if name.strip("0")][:5]
    bench.check(f"perf's rows for {trace}", len(shares), 5)
    for share, name in shares:
        bench.check(f"{name} in {trace}", abs(100 * ours.get(name, 0) / total - share) < 0.2, True)


def check_against_truth(bench, trace):
    sql = (BY_SYMBOL["spe_record"] if trace.startswith("spe") else
           "SELECT from_symbol, count(*) FROM etm_branch WHERE kind NOT IN ('gap', 'exception') GROUP BY 1")
    expected = next(value for key, value in bench.totals[trace].items() if key.endswith("by_symbol"))
    found = counts(bench.once(bench.sql(trace, sql)))
    bench.check(f"the total of {trace}", sum(found.values()), sum(expected.values()))
    for name in sorted(expected, key=expected.get)[-5:]:
        bench.check(f"{name} in {trace}", found.get(name), expected[name])


def target_for(table, trace):
    """A wide input has nearly as many places as rows, so counting by place saves nothing there."""
    is_counted = table in ("etm_edge", "spe_hotspot")
    return None if trace.endswith("small") or (is_counted and trace.endswith("wide")) else TARGETS[table]


def run(bench):
    for trace in "etm", "spe", "etm-wide", "spe-wide", "etm-dense", "etm-small":
        file, is_etm = f"{trace}.data", trace.startswith("etm")
        perf = bench.perf("report", file, "--itrace=b" if is_etm else "--itrace=i1i", "--sort", "sym")
        check_against_truth(bench, file)
        answers = []
        for table in (name for name in BY_SYMBOL if name[:3] == trace[:3]):
            ours, report = bench.compare(f"`{table}` by symbol, {trace}", bench.sql(file, BY_SYMBOL[table]),
                                         perf, target_for(table, trace))
            answers.append(counts(ours))
        bench.check(f"the plain and the counted table of {file}", *answers)
        bench.compare(f"`hot_function`, {trace}", bench.sql(file, "SELECT * FROM hot_function"), perf,
                      None if trace == "etm-small" else REPORT_TARGETS[trace[:3]])
        if report and trace != "etm-small":
            check_against_perf(bench, file, answers[0], report)
