"""Streams and events."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any, TypeVar

from om2 import _native
from om2._futures import CallFuture, Courier, seconds

T = TypeVar("T")


class Event:
    """A place in a stream, set by `Stream.record`. Until then it counts as reached."""

    def __init__(self) -> None:
        self._native = _native.Event()

    @property
    def reached(self) -> bool:
        return self._native.reached()

    def wait(self, timeout: float | None = None) -> None:
        """Raises WaitTimeoutError, or the failure that the stream remembered at this place."""
        self._native.wait(seconds(timeout))

    def seconds_since(self, start: Event) -> float:
        """Both must have been recorded and reached."""
        return self._native.since(start._native)


class Stream:
    """A queue of runs and callbacks that are done in order. Its work goes on if it is dropped.

    priority: from -7 to 7. The higher gets the CPUs first; `Model.run` has 0.
    stop_on_failure: after a failure, work fails without starting until `wait` has raised it.
    """

    def __init__(self, priority: int = 0, *, stop_on_failure: bool = False) -> None:
        self._adopt(_native.Stream(priority, bool(stop_on_failure)), stop_on_failure)

    def _adopt(self, native: _native.Stream, stop_on_failure: bool) -> None:
        self._native = native
        self._stop_on_failure = stop_on_failure
        self._courier = Courier(native)
        weakref.finalize(self, self._courier.close).atexit = False

    @property
    def idle(self) -> bool:
        return self._native.idle()

    def wait(self, timeout: float | None = None) -> None:
        """Waits for all that has been queued so far, or raises WaitTimeoutError.

        A stream remembers its first failure until this raises it.
        """
        self._courier.wait(timeout)

    def cancel(self) -> None:
        """Drops what is queued, and stops the run under way before its next task."""
        self._courier.cancel()

    def call(self, function: Callable[..., T], /, *arguments: Any) -> Future[T]:
        """Calls the function in its turn, on another thread. Later work waits for it."""
        bound = partial(function, *arguments)
        return self._courier.submit(lambda: CallFuture(self._native, bound, self._stop_on_failure))

    def record(self, event: Event | None = None) -> Event:
        """Moves the event, or a new one, to the present end of the stream."""
        event = event or Event()
        self._native.record(event._native)
        return event

    def wait_event(self, event: Event) -> None:
        """Holds back later work, not the caller, until the event's present place is reached."""
        self._native.wait_event(event._native)


_default = Stream.__new__(Stream)
_default._adopt(_native.Stream.process_default(), stop_on_failure=False)


def default_stream() -> Stream:
    """The one that `Model.run_async` uses when it is given none."""
    return _default
