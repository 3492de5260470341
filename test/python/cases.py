"""The cases of test/python.bats. They run in a directory that it has prepared."""

import csv
import os
import subprocess
import unittest
import warnings
from datetime import timedelta
from pathlib import Path
from typing import Callable, Iterable
from unittest import mock

import pandas as pd

import ompi_timed

START_NS = 1_800_000_000_000_000_000
TABLES = ("ranks", "fragments", "messages", "calls", "gaps", "links", "profile")


def fake_rank(job: str, *words: str) -> list[str]:
    """The command that writes a ring for rank 0 of a job: see test/fake/rank.c."""
    return [os.environ["FAKE_RANK"], os.environ["RINGS"], job, "0", *words]


def make_job(job: str, *words: str) -> None:
    subprocess.run(fake_rank(job, *words, "keep"), check=True)


def cells(frame: pd.DataFrame) -> list[list[str]]:
    columns = [["" if cell is pd.NA else str(cell) for cell in frame[name]] for name in frame]
    return [list(frame.columns), *(list(row) for row in zip(*columns))]


def children() -> str:
    return Path(f"/proc/self/task/{os.getpid()}/children").read_text().strip()


class Cases(unittest.TestCase):
    def setUp(self) -> None:
        warnings.simplefilter("error")

    def test_every_cell_of_a_real_run_is_that_of_the_csv(self) -> None:
        for table in TABLES:
            with self.subTest(table):
                text = subprocess.check_output(
                    ["ompi-timed", table, "run", "--format", "csv", "--quiet"], text=True)
                frame = ompi_timed.read(table, Path("run"))
                self.assertEqual(cells(frame), list(csv.reader(text.splitlines())))
                self.assertGreater(len(frame), 0)
                self.assertEqual(set(map(str, frame.dtypes)), {"Int64", "string"})

    def test_instants_beside_empty_cells_are_not_rounded(self) -> None:
        make_job("exact", "send=1", "post=1", "at=1000001", "recv=1")
        frame = ompi_timed.read("fragments", job="exact")
        expected = [START_NS + 500, pd.NA, START_NS + 1_000_001_000]
        self.assertEqual(list(map(str, frame.complete_ns)), list(map(str, expected)))
        self.assertNotEqual(int(float(expected[0])), expected[0])
        self.assertEqual((frame.complete_ns - frame.posted_ns)[0], 500)
        self.assertEqual(frame.acked_ns.dtype, "Int64")

    def test_the_largest_count_is_exact(self) -> None:
        make_job("huge", "capacity=65536", "bytes=9007199254740993", "send=50000",
                 f"bytes={2**64 - 1}", "send=1")
        frame = ompi_timed.read("fragments", job="huge", columns="bytes")
        self.assertEqual(list(map(int, frame.bytes[-2:])), [2**53 + 1, 2**64 - 1])

    def test_text_stays_text(self) -> None:
        for index, host in enumerate(["NA", "007", "=1+1", 'a,"b"\n', 'x,"pid":', "nœud"]):
            make_job(f"text{index}", f"host={host}")
            self.assertEqual(list(ompi_timed.read("ranks", job=f"text{index}").host), [host])

    def test_chunks_add_up_to_the_table(self) -> None:
        whole = ompi_timed.read("messages", "run")
        parts = list(ompi_timed.chunks("messages", "run", rows=len(whole) // 2 - 1))
        self.assertEqual(list(map(len, parts[:-1])), [len(whole) // 2 - 1] * 2)
        self.assertEqual(cells(pd.concat(parts)), cells(whole))
        self.assertEqual(list(pd.concat(parts).index), list(range(len(whole))))

    def test_an_empty_table_has_its_columns(self) -> None:
        empty = ompi_timed.read("messages", "run", rank=99)
        self.assertEqual(len(empty), 0)
        self.assertEqual(dict(empty.dtypes), dict(ompi_timed.read("messages", "run").dtypes))

    def test_options_are_the_commands(self) -> None:
        make_job("options", "send=2", "peer=5", "control=2", "send=1")
        instant = ompi_timed.read("fragments", job="options").posted_ns[3]
        cases: Iterable[tuple[dict[str, ompi_timed.Option], list[int]]] = (
            ({"peer": range(2), "class_": None}, [0, 10_000]),
            ({"class_": "control"}, [20_000, 30_000]),
            ({"since": instant}, [30_000, 40_000]),
            ({"until": timedelta(microseconds=10)}, [0, 10_000]),
            ({"since": pd.Timedelta(30_001, "ns")}, [40_000]),
        )
        for options, expected in cases:
            frame = ompi_timed.read(
                "fragments", job="options", relative=True, columns=["Posted", "op"], **options)
            self.assertEqual(list(frame.columns), ["posted_ns", "op"])
            self.assertEqual(list(frame.posted_ns), expected)

    def test_a_live_job_gives_rows_before_it_ends(self) -> None:
        frames = ompi_timed.follow("fragments", job="live", seconds=0.01)
        with subprocess.Popen(fake_rank("live", "send=1", "await=go", "send=2", "keep")):
            try:
                self.assertEqual(list(next(frames).posted_ns), [START_NS])
            finally:
                Path("go").touch()
            self.assertEqual(list(pd.concat(frames).index), [1, 2])

    def test_closing_ends_the_command_and_still_tells_of_loss(self) -> None:
        words = fake_rank("left", "capacity=16", "send=100", "touch=full", "await=left", "keep")
        with subprocess.Popen(words) as job:
            try:
                subprocess.run(["sh", "-c", "until [ -e full ]; do sleep 0.01; done"], timeout=30)
                frames = ompi_timed.follow("fragments", job="left", rows=1)
                next(frames)
                with self.assertWarnsRegex(ompi_timed.IncompleteWarning, "^84 records lost"):
                    frames.close()
                self.assertEqual(children(), str(job.pid))
            finally:
                Path("left").touch()

    def test_loss_is_a_warning_at_the_users_line(self) -> None:
        make_job("lossy", "capacity=16", "send=100")
        with self.assertWarnsRegex(ompi_timed.IncompleteWarning, "^84 records lost") as caught:
            self.assertEqual(len(ompi_timed.read("fragments", job="lossy")), 16)
        self.assertEqual(caught.filename, __file__)
        with self.assertWarnsRegex(ompi_timed.IncompleteWarning, "records lost"):
            self.assertIn("lost", " ".join(ompi_timed.findings(job="lossy").attrs["caveats"]))

    def test_a_failure_has_the_commands_words_and_status(self) -> None:
        cases: Iterable[tuple[Callable[[], object], str, int]] = (
            (lambda: ompi_timed.read("messages", "--nowhere"), "--nowhere: No such file", 1),
            (lambda: ompi_timed.read("mesages", "run"), "no command 'mesages'", 2),
            (lambda: ompi_timed.read("calls", "run", rnak=1), "no option '--rnak=1'", 2),
            (lambda: ompi_timed.read("calls", "run", since=15), "with its unit", 2),
            (lambda: ompi_timed.findings("nowhere"), "nowhere: No such file", 1),
            (lambda: next(ompi_timed.follow("calls", job="none", timeout="1ms")), "time-out", 124),
        )
        for call, words, status in cases:
            with self.assertRaisesRegex(ompi_timed.Error, words) as caught:
                call()
            self.assertEqual(caught.exception.status, status)
        with mock.patch.dict(os.environ, PATH="/nowhere"):
            self.assertRaisesRegex(ompi_timed.Error, "PATH", ompi_timed.read, "ranks")
        self.assertRaises(TypeError, ompi_timed.read, "ranks", format="csv")
        self.assertRaises(ValueError, ompi_timed.chunks, "ranks", rows=0)
        self.assertRaises(ValueError, ompi_timed.follow, "ranks", seconds=-1)

    def test_findings_name_the_rank_that_died(self) -> None:
        subprocess.run(fake_rank("dead", "ranks=1", "send=1"), check=True)
        crash = ompi_timed.findings(job="dead").iloc[0]
        self.assertEqual((crash.kind, crash.severity), ("crash", "problem"))
        self.assertEqual((crash.ranks, crash.hosts, crash.rails), ([0], ["node1"], []))
        self.assertIs(crash.site, pd.NA)

    def test_no_findings_still_have_columns(self) -> None:
        make_job("sound", "ranks=1", "send=1")
        frame = ompi_timed.findings(job="sound")
        self.assertEqual((len(frame), frame.cost_ns.dtype), (0, "Int64"))
        self.assertEqual(" ".join(frame),
                         "kind severity cost_ns headline ranks hosts rails site evidence advice")


if __name__ == "__main__":
    unittest.main()
