"""What diagnosis and whatif share: the programs, and running, keeping and reading their jobs."""

from __future__ import annotations

import argparse
import csv
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

TOP = Path(__file__).resolve().parents[2]
TRIES = 3

# A run's truth.json: how it was staged, and its `run_ns`.
Truth = dict[str, Any]


@dataclass(frozen=True)
class Program:
    """`{size}` in the command changes the messages and not the work. `rate` is a sound link's."""

    name: str
    command: str
    size: float
    held_out: bool = False
    ranks: int = 2
    rails: int = 1
    rate: str = "1gbit"


PROGRAMS = {program.name: program for program in (
    Program("lammps", "lmp -in {top}/contrib/bench/rod.lammps -log none -var cells {size}", 72),
    Program("halo", "{build}/test/mpi/troubles halo 200 {size} 5", 20_000),
    Program("halo-rails", "{build}/test/mpi/troubles halo 50 {size} 20", 250_000, rails=2),
    Program("ring-4", "{build}/test/faults/ring 100 {size} 10", 10_000, ranks=4),
    # hpcc sends 1.6 GB whatever its input. Filling so fast a link would take iperf3 a whole core.
    Program("hpcc", "hpcc", 0, held_out=True, rate="10gbit"),
    Program("hpcc-2gbit", "hpcc", 0, held_out=True, rate="2gbit"),
    Program("phases", "{build}/test/mpi/phases 60 {size} 10,25,15 10", 100_000, held_out=True),
    Program("phases-rails", "{build}/test/mpi/phases 40 {size} 20,30 10", 300_000, held_out=True,
            rails=2),
    Program("phases-4", "{build}/test/mpi/phases 50 {size} 15,25 10", 30_000, held_out=True,
            ranks=4),
)}


def fail(message: str) -> NoReturn:
    print(message, file=sys.stderr)
    sys.exit(2)


def add_list(parser: argparse.ArgumentParser, option: str, known: Collection[str]) -> None:
    """Adds an option that chooses among `known`, by default all."""
    def parse(text: str) -> list[str]:
        names = [name.strip().lower() for name in text.split(",")]
        for name in set(names) - set(known):
            raise argparse.ArgumentTypeError(f"'{name}' is none of {', '.join(known)}")
        return names

    parser.add_argument(option, type=parse, default=list(known), metavar="LIST",
                        help=f"only these of {', '.join(known)}")


def make_parser(description: str | None, programs: Collection[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("-b", dest="build", help="the build directory, as for test/run")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--keep", type=Path, metavar="DIR",
                       help="keep the recordings here; runs that it has already are not repeated")
    where.add_argument("--score", type=Path, metavar="DIR",
                       help="score the recordings kept here, and run no job")
    parser.add_argument("--seconds", type=float, default=float("inf"),
                        help="with --keep: start no job after this long, and score nothing")
    parser.add_argument("-v", dest="verbose", action="store_true", help="print every run's result")
    add_list(parser, "--programs", programs)
    return parser


@contextmanager
def workplace(options: argparse.Namespace) -> Iterator[Path]:
    """Enters the tests' surroundings, and gives the directory for the runs."""
    if options.seconds != float("inf") and not options.keep:
        fail("--seconds needs --keep.")
    if options.score and not any(options.score.glob("*/truth.json")):
        fail(f"{options.score} has no runs that --keep has left there.")
    if "STAGED_BINDIR" not in os.environ:
        install = ["bash", "-c", '. "$0"; install_packages bench', f"{TOP}/contrib/common.bash"]
        if not options.score and subprocess.call(install):
            fail("The packages of [bench] in contrib/packages could not be installed.")
        build = ["-b", options.build] if options.build else []
        os.execv(TOP / "test/run", ["test/run", *build, "-x", sys.executable, "-B", *sys.argv])
    with tempfile.TemporaryDirectory() as temporary:
        yield Path(options.keep or options.score or temporary).resolve()


def output_of(*command: str | Path) -> str:
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        fail(f"{' '.join(map(str, command))} failed:\n{result.stderr}")
    return result.stdout


def table(*arguments: str | Path) -> list[dict[str, str]]:
    return list(csv.DictReader(output_of("ompi-timed", *arguments, "--format", "csv").splitlines()))


def run_ns(recording: Path) -> int:
    """From when the last rank left MPI_Init until the last called MPI_Finalize."""
    calls = table("calls", recording, "--call", "MPI_Init,MPI_Finalize")
    return (max(int(call["begin_ns"]) for call in calls if call["api"] == "MPI_Finalize")
            - max(int(call["end_ns"]) for call in calls if call["api"] == "MPI_Init"))


@dataclass(frozen=True)
class Job:
    """`hosts` are the arguments of two-hosts, and `wrapper` comes before each rank's program."""

    name: str
    program: Program
    size: float
    hosts: Sequence[str]
    wrapper: Sequence[str]
    truth: Truth
    best_of: int = 1

    def setting(self) -> str:
        return " ".join([*self.hosts, *self.wrapper, f"size={self.size}"])

    def is_kept(self, directory: Path) -> bool:
        file = directory / self.name / "truth.json"
        if file.exists() and json.loads(file.read_text())["setting"] != self.setting():
            fail(f"{file.parent} was staged with other options. Remove it, or keep runs elsewhere.")
        return file.exists()

    def command(self, recording: Path) -> list[str]:
        """Two ranks have a core each and spin, as on a cluster. More must share, and yield."""
        cores = sorted(os.sched_getaffinity(0))
        if len(cores) < 2:
            fail("The benchmark needs two cores.")
        slots = self.program.ranks // 2
        bind = f'exec taskset -c $((OMPI_COMM_WORLD_RANK ? {cores[-1]} : {cores[0]})) "$@"'
        parameters = {"btl": "timed,self", "btl_timed_print": "none", "btl_timed_record": recording,
                      "mpi_yield_when_idle": int(slots > 1)}
        return [
            "two-hosts", *self.hosts, "mpi", "-H", f"hostA:{slots},hostB:{slots}",
            *(word for name, value in parameters.items() for word in ("--mca", name, str(value))),
            *(["sh", "-c", bind, "sh"] if slots == 1 else []), *self.wrapper,
            *(word.format(top=TOP, build=os.environ["TIMED_BUILD"], size=self.size)
              for word in self.program.command.split())]

    def run(self, directory: Path) -> str:
        """Returns what the job printed."""
        shutil.rmtree(directory, ignore_errors=True)
        directory.mkdir(parents=True)
        with tempfile.TemporaryDirectory() as scratch:
            write_hpcc_input(Path(scratch))
            command = self.command(directory / "run")
            result = subprocess.run(
                command, cwd=scratch, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT, text=True, env={
                    **os.environ, "OMP_NUM_THREADS": "1",
                    "FAULT_STEP": "wait" if self.program.name == "lammps" else ""})
        if result.returncode:
            fail(f"{self.name} could not be staged:\n{' '.join(command)}\n{result.stdout}")
        return result.stdout

    def had_uneven_cores(self, output: str) -> bool:
        """A virtual machine can slow one core unasked. LAMMPS times its ranks' equal forces."""
        times = re.search(r"(?m)^Pair +\| (\S+) +\| \S+ +\| (\S+)", output)
        return (times is not None and float(times[2]) > 1.15 * float(times[1])
                and not any(word.startswith("cpu-") for word in self.wrapper))

    def measure(self, directory: Path) -> int:
        for _ in range(TRIES):
            if not self.had_uneven_cores(self.run(directory)):
                break
            print(f"{self.name:44} ran on cores of different speeds", file=sys.stderr)
        return run_ns(directory / "run")

    def record(self, directory: Path) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            tries = [Path(scratch, str(index)) for index in range(self.best_of)]
            length_ns, best = min((self.measure(path), path) for path in tries)
            shutil.rmtree(directory, ignore_errors=True)
            directory.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(best, directory)
        truth = {"program": self.program.name, "setting": self.setting(), **self.truth,
                 "run_ns": length_ns}
        (directory / "truth.json").write_text(json.dumps(truth) + "\n")
        print(f"{self.name:44} {length_ns / 1e9:5.2f} s", file=sys.stderr)


def write_hpcc_input(directory: Path) -> None:
    text = (TOP / "test/mpi/hpccinf.txt").read_text()
    (directory / "hpccinf.txt").write_text(re.sub(r"(?m)^200 ", "400 ", text))


def record(jobs: Sequence[Job], directory: Path, seconds: float) -> None:
    """Runs those that are not there yet. With a limit on the time, it ends the benchmark."""
    start = time.monotonic()
    left = [job for job in jobs if not job.is_kept(directory)]
    while left and time.monotonic() - start < seconds:
        job = left.pop(0)
        job.record(directory / job.name)
    if seconds != float("inf"):
        print(f"{len(left)} of {len(jobs)} runs are left.")
        sys.exit(0)


def kept(directory: Path, programs: Collection[str]) -> dict[Path, Truth]:
    """Each recording of these programs, with its truth."""
    truths = {file.parent / "run": json.loads(file.read_text())
              for file in sorted(directory.glob("*/truth.json"))}
    return {path: truth for path, truth in truths.items() if truth["program"] in programs}
