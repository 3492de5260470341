#!/usr/bin/env python3
"""Plots a run: when each rank was in which MPI function, and how long its messages took.

    plot_run.py RECORDING PICTURE
"""

import sys

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

import ompi_timed

NAMED_FUNCTIONS = 7


def plot_calls(axes: Axes, calls: pd.DataFrame) -> None:
    calls = calls.dropna(subset="end_ns")
    times = (calls.end_ns - calls.begin_ns).groupby(calls.api).sum()
    costliest = times.sort_values(ascending=False).index[:NAMED_FUNCTIONS]
    names = calls.api.where(calls.api.isin(costliest), "other")

    for colour, (name, rows) in enumerate(calls.groupby(names)):
        spans = [
            [(begin / 1e9, rank), (end / 1e9, rank)]
            for rank, begin, end in zip(rows["rank"], rows.begin_ns, rows.end_ns)
        ]
        axes.add_collection(LineCollection(spans, color=f"C{colour}", linewidth=8, label=name))
    axes.autoscale()
    axes.margins(y=0.2)
    axes.locator_params(axis="y", integer=True)
    axes.set(ylabel="rank", title="Time in MPI")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))


def plot_messages(axes: Axes, messages: pd.DataFrame) -> None:
    # Subtract first: the instants are exact, and a float of one may not be.
    messages = messages.assign(took_ns=messages.delivered_ns - messages.issued_ns)

    for purpose, rows in messages.dropna(subset="took_ns").groupby("purpose"):
        axes.plot(
            rows.issued_ns.astype(float) / 1e9, rows.took_ns.astype(float) / 1e3, ".",
            markersize=3, label=purpose,
        )
    axes.set(xlabel="seconds from the job's start", ylabel="µs", yscale="log")
    axes.set_title("Each message, from its send call to its delivery")
    if axes.lines:
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))


def main(recording: str, picture: str) -> None:
    figure = Figure(figsize=(10, 6), layout="constrained")
    above = figure.add_subplot(2, 1, 1)
    below = figure.add_subplot(2, 1, 2, sharex=above)

    plot_calls(above, ompi_timed.read(
        "calls", recording, relative=True, columns=["rank", "api", "begin", "end"]))
    plot_messages(below, ompi_timed.read(
        "messages", recording, relative=True, columns=["purpose", "issued", "delivered"]))
    figure.savefig(picture)
    for headline in ompi_timed.findings(recording).headline:
        print(headline)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    try:
        main(*sys.argv[1:])
    except (ompi_timed.Error, OSError) as error:
        sys.exit(str(error))
