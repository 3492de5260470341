"""Makes rows of JSON into DataFrames. No integer passes through a float on the way."""

from __future__ import annotations

from itertools import chain
from typing import Any, Mapping, Sequence

import numpy as np
import pandas as pd


def _integers(values: list[int | None]) -> pd.arrays.IntegerArray:
    numbers = np.array(values, dtype=object)
    empty = pd.isna(numbers)
    numbers[empty] = 0
    # Counts are signed too, as pandas makes floats of signed and unsigned integers together.
    try:
        return pd.arrays.IntegerArray(numbers.astype(np.int64), empty)
    except OverflowError:
        return pd.arrays.IntegerArray(numbers.astype(np.uint64), empty)


def _column(values: list[Any], kind: str) -> Any:
    if kind == "text":
        # A few words fill most of a column, and are stored once.
        words: dict[str | None, str | None] = {}
        return pd.array(list(map(words.setdefault, values, values)), dtype="string")
    if kind == "list":
        return pd.Series(values, dtype=object).to_numpy()
    return _integers(values)


def frame_of(
    rows: Sequence[Mapping[str, Any]], columns: Mapping[str, str], first: int = 0
) -> pd.DataFrame:
    """Each row has the columns in their order. Their types are the words of --list-columns."""
    cells = list(chain.from_iterable(row.values() for row in rows))
    width = len(columns)
    return pd.DataFrame(
        {name: _column(cells[i::width], kind) for i, (name, kind) in enumerate(columns.items())},
        index=pd.RangeIndex(first, first + len(rows)),
    )


def join(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Joins a table's chunks. A count that needs all 64 bits in one is unsigned in all."""
    unsigned = {
        name: "UInt64" for frame in frames for name in frame if frame[name].dtype == "UInt64"
    }
    return pd.concat([frame.astype(unsigned) if unsigned else frame for frame in frames])
