"""The list of rows, and the stopwatch. Times are CPU seconds, child processes included."""

import contextlib
import io
import re
import resource
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

ROWS = {}
SHORT = 2.0  # seconds, below which a call is warmed up and repeated


class Race(NamedTuple):
    """Two calls that do the same job, and a check of their results."""

    ours: Callable
    theirs: Callable
    check: Callable


def row(feature, peer, cases):
    """List a function that prepares a `Race`, once for each of `{label: arguments}`."""

    def register(prepare):
        for label, arguments in cases.items():
            ROWS[feature, label, peer] = partial(prepare, *arguments)
        return prepare

    return register


def close(ours, theirs, tolerance=1e-5):
    ours, theirs = np.ravel(ours), np.ravel(theirs)
    np.testing.assert_allclose(ours, theirs, atol=tolerance * np.abs(theirs).max(), rtol=0)


def same_length(ours, theirs):
    assert len(ours) == len(theirs) > 0, (len(ours), len(theirs))


def clock():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def timed(call):
    """Return the median seconds of a call, and its first result."""
    start, result = clock(), call()
    seconds, repeats = clock() - start, []
    while seconds < SHORT and sum(repeats) < 0.3 and len(repeats) < 500:
        start = clock()
        call()
        repeats.append(clock() - start)
    return np.median(repeats or [seconds]), result


def run_all(pattern=""):
    warnings.simplefilter("ignore")
    print("| Feature | Input | Peer | plancast, ms | Peer, ms | Ratio |\n" + "|---" * 6 + "|")
    for names, prepare in ROWS.items():
        if not re.search(pattern, " ".join(names)):
            continue
        with (
            tempfile.TemporaryDirectory() as folder,
            contextlib.chdir(folder),
            contextlib.redirect_stdout(io.StringIO()),
            contextlib.redirect_stderr(io.StringIO()),
        ):
            race = prepare()
            (ours, our_result), (theirs, their_result) = timed(race.ours), timed(race.theirs)
            race.check(our_result, their_result)
        figures = [
            *(_rounded(1e3 * each) for each in (ours, theirs)),
            _rounded(theirs / ours) + "×",
        ]
        print("|", " | ".join([*names, *figures]), "|", flush=True)


def _rounded(number):
    return f"{number:,.0f}" if number >= 10 else f"{number:.2g}"
