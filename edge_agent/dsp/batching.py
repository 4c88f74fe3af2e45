"""Lets machines share their FFTs and inferences, which saves a third of the cost of scoring them.

Work is written as a generator that yields each heavy `Call` and is sent its result. `run` serves one such
generator and `run_together` many, with the same results.
"""

import itertools
from collections.abc import Callable, Generator, Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np

from edge_agent.signal import Floats

# Larger batches take more memory, and are no quicker.
BATCH_SAMPLES = 160_000


class Call(NamedTuple):
    """`function(rows, *arguments)` gives a result for each row, which no other row affects."""

    function: Callable[..., Any]
    rows: Floats
    arguments: tuple[Hashable, ...] = ()


type Steps[T] = Generator[Call, Any, T]


def run[T](steps: Steps[T]) -> T:
    result = None
    try:
        while True:
            function, rows, arguments = steps.send(result)
            result = function(rows, *arguments)
    except StopIteration as end:
        return end.value  # type: ignore[no-any-return]


def run_together(works: Iterable[Steps[None]]) -> None:
    """The error of a call is raised in each generator that waits for it."""
    answers: list[tuple[Steps[None], Any]] = [(steps, None) for steps in works]
    while answers:
        alike: dict[Hashable, list[tuple[Steps[None], Call]]] = {}
        for steps, answer in answers:
            try:
                call = steps.throw(answer) if isinstance(answer, Exception) else steps.send(answer)
            except StopIteration:
                continue
            alike.setdefault((call.function, call.arguments, call.rows.shape), []).append((steps, call))
        answers = []
        for waiting in alike.values():
            most = max(BATCH_SAMPLES // max(waiting[0][1].rows.size, 1), 1)
            for batch in itertools.batched(waiting, most, strict=False):
                callers, calls = zip(*batch, strict=True)
                answers += zip(callers, _answers(calls), strict=True)


def _answers(calls: tuple[Call, ...]) -> list[Any]:
    function, rows, arguments = calls[0]
    try:
        results = function(np.concatenate([call.rows for call in calls]) if calls[1:] else rows, *arguments)
    except Exception as error:
        return [error] * len(calls)
    return [results[at * len(rows) : (at + 1) * len(rows)] for at in range(len(calls))]
