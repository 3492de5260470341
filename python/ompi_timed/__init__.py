"""The tables and findings of ``ompi-timed`` as pandas DataFrames, with exact instants.

    messages = ompi_timed.read("messages", "run1", rank=[0, 1], call="MPI_Send")
    messages.wire_ns - messages.issued_ns

Each function runs the ``ompi-timed`` on the PATH. Sources are recordings; without one it reads this
host's job. Keywords are the command's options: ``relative=True`` is ``--relative``, ``rank=[0, 1]``
is ``--rank 0,1`` and ``class_="data"`` is ``--class data``.

If the command fails, `Error` is raised. What it says is missing comes as an `IncompleteWarning`.
"""

from __future__ import annotations

import json
from contextlib import closing
from typing import Generator

import pandas as pd

from ._frames import frame_of, join
from ._tool import Command, Error, IncompleteWarning, Option, Source

__all__ = [
    "Error", "IncompleteWarning", "Option", "Source", "chunks", "findings", "follow", "read",
]

_ROWS = 50_000


def read(table: str, /, *sources: Source, **options: Option) -> pd.DataFrame:
    """Returns a whole table, such as "messages", "calls", "fragments", "links" or "ranks"."""
    return join(list(_frames(Command(table, sources, options), _ROWS, None)))


def chunks(
    table: str, /, *sources: Source, rows: int = _ROWS, **options: Option
) -> Generator[pd.DataFrame, None, None]:
    """Yields a table in frames of that many rows, and then the rest. The index counts on.

    A table without rows gives one empty frame.
    """
    return _frames(Command(table, sources, options), _checked(rows), None)


def follow(
    table: str, /, *sources: Source, rows: int = _ROWS, seconds: float = 0.5, **options: Option
) -> Generator[pd.DataFrame, None, None]:
    """Waits for a job, and yields its rows until it ends or the generator is closed.

    A frame comes when it has that many rows, or when its first row has waited that many seconds.
    """
    if not 0 <= seconds < float("inf"):
        raise ValueError(f"seconds must be 0 or more, and finite, not {seconds!r}")
    return _frames(Command(table, sources, options, follows=True), _checked(rows), seconds)


def findings(*sources: Source, **options: Option) -> pd.DataFrame:
    """Returns the report's findings, the main one first. The rest of its JSON is in ``attrs``."""
    command = Command("report", sources, options)
    columns = command.columns()
    report = json.loads(command.output("--format=json"))
    frame = frame_of(report.pop("findings"), columns)
    frame.attrs.update(report)
    return frame


def _checked(rows: int) -> int:
    if rows < 1 or rows != int(rows):
        raise ValueError(f"rows must be a whole number of 1 or more, not {rows!r}")
    return int(rows)


def _frames(
    command: Command, rows: int, seconds: float | None
) -> Generator[pd.DataFrame, None, None]:
    columns = command.columns()
    count = 0
    with closing(command.lines("--format=jsonl", rows, seconds)) as batches:
        for lines in batches:
            yield frame_of(json.loads(b"[%b]" % b",".join(lines)), columns, count)
            count += len(lines)
    if count == 0:
        yield frame_of([], columns)
