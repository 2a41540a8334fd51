"""Recordings that Linux perf wrote in the lab, against what its emulated hardware counted."""

from fixtures.lab import scenarios
from fixtures.lab.check import Checker
from tests import support


def query(recording, statements):
    return support.queries(recording, statements, symfs=support.SYSROOT)[-1]


class KeptRecordingsTest(support.TestCase):
    def test_each_is_read_exactly(self):
        for scenario in scenarios.KEPT:
            with self.subTest(scenario.name):
                checker = Checker(scenario, support.RECORDINGS / "lab" / scenario.name, query)
                self.assertEqual(list(checker.faults()), [])

    def test_the_docs_have_commands_for_the_lab(self):
        commands = [scenario.command for scenario in scenarios.documented()]
        for event in ("arm_spe", "cs_etm"):
            self.assertTrue(any(event in command for command in commands), event)
