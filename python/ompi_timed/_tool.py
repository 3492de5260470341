"""Runs ompi-timed, and turns what it says on standard error into exceptions and warnings."""

from __future__ import annotations

import inspect
import os
import selectors
import subprocess
import tempfile
import time
import warnings
from contextlib import contextmanager
from datetime import timedelta
from numbers import Integral
from typing import IO, Generator, Iterable, Iterator, Mapping, Sequence, Union

Source = Union[str, "os.PathLike[str]"]
Option = Union[None, bool, int, timedelta, Source, Iterable[Union[int, str]]]

_PROGRAM = "ompi-timed"
_OWN_OPTIONS = ("follow", "format", "help", "list-columns", "output")
_READ_BYTES = 1 << 20


class Error(Exception):
    """ompi-timed failed. `status` is its exit status, or None if it could not be started."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class IncompleteWarning(UserWarning):
    """ompi-timed succeeded, and says that something is missing or amiss, such as lost records."""


def _text(value: object) -> str:
    if isinstance(value, (str, os.PathLike)):
        return os.fsdecode(value)
    if isinstance(value, timedelta):
        # pandas' Timedelta is one too, and has nanoseconds beyond its microseconds.
        return f"{value // timedelta(microseconds=1) * 1000 + getattr(value, 'nanoseconds', 0)}ns"
    if isinstance(value, Integral):
        return str(int(value))
    if isinstance(value, Iterable):
        return ",".join(map(_text, value))
    return str(value)


def _arguments(options: Mapping[str, Option]) -> Iterator[str]:
    for keyword, value in options.items():
        name = keyword.rstrip("_").replace("_", "-")
        if any(own.startswith(name) for own in _OWN_OPTIONS):
            raise TypeError(f"{keyword!r} is not an option here: ompi_timed chooses the output")
        if value is True:
            yield f"--{name}"
        elif value is not None and value is not False:
            yield f"--{name}={_text(value)}"


def _warn(message: str) -> None:
    """Warns in the name of the user's own line."""
    level, frame = 1, inspect.currentframe()
    while frame is not None and (
        frame.f_globals.get("__package__") == __package__
        or frame.f_globals.get("__name__") == "contextlib"
    ):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, IncompleteWarning, stacklevel=level)


def _said(errors: IO[bytes]) -> list[str]:
    errors.seek(0)
    return [
        line.removeprefix(f"{_PROGRAM}: ")
        for line in errors.read().decode(errors="replace").splitlines()
    ]


def _batches(
    output: IO[bytes], rows: int, seconds: float | None
) -> Generator[list[bytes], None, None]:
    """Yields whole lines: `rows` at a time, or fewer once the first has waited `seconds`."""
    lines: list[bytes] = []
    rest = b""
    due: float | None = None
    with selectors.DefaultSelector() as selector:
        selector.register(output, selectors.EVENT_READ)
        while True:
            if selector.select(None if due is None else due - time.monotonic()):
                data = os.read(output.fileno(), _READ_BYTES)
                if not data:
                    break
                *whole, rest = (rest + data).split(b"\n")
                lines += whole
            overdue = due is not None and time.monotonic() >= due
            while len(lines) >= rows or (overdue and lines):
                yield lines[:rows]
                del lines[:rows]
                due = None
            if lines and due is None and seconds is not None:
                due = time.monotonic() + seconds
    if lines:
        yield lines


class Command:
    """One of ompi-timed's commands, with the user's sources and options."""

    def __init__(
        self,
        name: str,
        sources: Sequence[Source],
        options: Mapping[str, Option],
        follows: bool = False,
    ) -> None:
        self._start = [_PROGRAM, name, *_arguments(options), *(["--follow"] if follows else [])]
        self._sources = [os.fsdecode(source) for source in sources]

    def columns(self) -> dict[str, str]:
        """The names of its columns, in order, each with the tool's word for its type."""
        with self._running("--list-columns") as output:
            lines = output.read().decode().splitlines()
        return {name: kind for name, kind in map(str.split, lines)}

    def output(self, option: str) -> bytes:
        with self._running(option, "--quiet", "--", *self._sources) as output:
            return output.read()

    def lines(
        self, option: str, rows: int, seconds: float | None
    ) -> Generator[list[bytes], None, None]:
        with self._running(option, "--quiet", "--", *self._sources) as output:
            yield from _batches(output, rows, seconds)

    @contextmanager
    def _running(self, *arguments: str) -> Iterator[IO[bytes]]:
        # A second pipe could fill while we wait on the first.
        with tempfile.TemporaryFile() as errors:
            try:
                process = subprocess.Popen(
                    [*self._start, *arguments],
                    stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors,
                )
            except OSError as error:
                raise Error(
                    f"cannot run {_PROGRAM}: {error.strerror}. Put its directory on the PATH."
                ) from error
            assert process.stdout is not None
            with process:
                try:
                    yield process.stdout
                except BaseException:
                    # A command that follows ends in order on SIGTERM, and says what it lost.
                    process.terminate()
                    while process.stdout.read(_READ_BYTES):
                        pass
                    process.wait()
                    for line in _said(errors):
                        _warn(line)
                    raise
            said, status = _said(errors), process.returncode
        if status < 0:
            said.append(f"{_PROGRAM} was ended by signal {-status}.")
        if status != 0:
            raise Error("\n".join(said) or f"{_PROGRAM} exited with status {status}.", status)
        for line in said:
            _warn(line)
