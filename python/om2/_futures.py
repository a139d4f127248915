"""The futures of a stream's work, and the thread that completes them."""

from __future__ import annotations

import atexit
import math
import os
import queue
import threading
import weakref
from collections.abc import Callable
from concurrent import futures
from contextlib import suppress
from typing import Any, TypeVar

from om2 import _native
from om2._errors import ArgumentError, CancelledError, Error, explained

T = TypeVar("T")

_PATIENCE_AT_EXIT = 2.0  # Seconds. A callback that never returns must not hold up the exit.


def seconds(timeout: float | None) -> float:
    return math.inf if timeout is None else timeout


def _refuse_waiting_on(thread: threading.Thread | None) -> None:
    if threading.current_thread() is thread:
        raise ArgumentError(
            explained(
                "a stream's own callback waits for that stream, which would hang",
                "wait from another thread, or queue another callback",
            )
        )


class Queued(futures.Future[T]):
    courier_thread: threading.Thread | None = None

    def result(self, timeout: float | None = None) -> T:
        self._await(timeout)
        return super().result(timeout)

    def exception(self, timeout: float | None = None) -> BaseException | None:
        self._await(timeout)
        return super().exception(timeout)

    def _await(self, timeout: float | None) -> None:
        if not self.done():
            _refuse_waiting_on(self.courier_thread)
        self._wait(timeout)

    def _wait(self, timeout: float | None) -> None:
        """For work that the waiting thread may complete itself."""

    def serve(self) -> None:
        """The courier calls this in stream order. It returns when the work has ended."""
        raise NotImplementedError

    def orphan(self) -> None:
        """In the child of a fork, where a thread that is gone may have held the future's lock."""
        futures.Future.__init__(self)
        self.set_exception(
            CancelledError(
                explained(
                    "the work was queued before a fork, and is the parent's to do",
                    "wait for the stream before you fork, or queue the work again in the child",
                )
            )
        )


class RunFuture(Queued[T]):
    """Whichever thread first sees that the run has ended completes this.

    To its base class it stays pending until then, so that a run under way can be cancelled.
    """

    def __init__(
        self, run: _native.QueuedRun, outputs_of: Callable[[_native.QueuedRun], T]
    ) -> None:
        super().__init__()
        self._run: _native.QueuedRun | None = run
        self._outputs_of = outputs_of
        self._completing = threading.Lock()  # Taken once, and never released.

    def cancel(self) -> bool:
        """Waits for the end of the task under way. False if the run got to its own end first."""
        if run := self._run:
            run.cancel()
        self._wait(None)
        return self.cancelled()

    def running(self) -> bool:
        return (run := self._run) is not None and run.running()

    def cancelled(self) -> bool:
        return self.done() and super().cancelled()

    def done(self) -> bool:
        if (run := self._run) and not run.ended():
            return False
        self._wait(None)
        return True

    def serve(self) -> None:
        self._wait(None)

    def orphan(self) -> None:
        self._run = None
        super().orphan()

    def _wait(self, timeout: float | None) -> None:
        if run := self._run:
            run.wait(seconds(timeout))
            if self._completing.acquire(blocking=False):
                self._complete(run)
        with suppress(futures.CancelledError):
            futures.Future.exception(self)

    def _complete(self, run: _native.QueuedRun) -> None:
        try:
            self._run = None  # Lets go of the inputs.
            outputs = self._outputs_of(run)
        except CancelledError:
            super().cancel()
            self.set_running_or_notify_cancel()  # For concurrent.futures.wait.
        except BaseException as error:
            self.set_exception(error)
        else:
            self.set_result(outputs)


class CallFuture(Queued[T]):
    """A function that the courier calls while the stream stands still."""

    def __init__(self, stream: _native.Stream, function: Callable[[], T], strict: bool) -> None:
        super().__init__()
        self._function = function
        self._strict = strict
        self._turn = _native.Event()
        stream.record(self._turn)
        self._gate = _native.Gate(stream)

    def serve(self) -> None:
        with suppress(Error):
            self._turn.wait(math.inf)
        failure = ""
        if self.set_running_or_notify_cancel():
            try:
                if self._strict:
                    self._turn.wait(0)  # Raises the failure that the stream remembers.
                value = self._function()
            except BaseException as error:
                failure = ascii(error)
                self.set_exception(error)
            else:
                self.set_result(value)
        self._gate.open(failure)


class Courier:
    """A stream's Python thread. It starts with the first future, and sleeps when there is none."""

    _thread: threading.Thread | None

    def __init__(self, stream: _native.Stream) -> None:
        self.stream = stream
        self._reset()
        _couriers.add(self)

    def submit(self, enqueue: Callable[[], Queued[T]]) -> futures.Future[T]:
        with self._order:  # The stream and the inbox must agree on it.
            if self._thread is None:
                thread = threading.Thread(target=self._serve, name="om2-courier", daemon=True)
                thread.start()
                self._thread = thread
            future = enqueue()
            future.courier_thread = self._thread
            self._pending.add(future)
            future.add_done_callback(self._pending.discard)
            self._inbox.put(future)
        return future

    def wait(self, timeout: float | None) -> None:
        _refuse_waiting_on(self._thread)
        try:
            self.stream.wait(seconds(timeout))
        finally:
            for future in self._pending.copy():
                future.done()  # Completes those that the thread has not yet come to.

    def cancel(self) -> None:
        for future in self._pending.copy():
            if isinstance(future, CallFuture):
                future.cancel()
        self.stream.cancel()

    def close(self) -> None:
        self._inbox.put(None)

    def after_fork(self) -> None:
        orphans = self._pending
        self._reset()
        for future in orphans:
            future.orphan()

    def _reset(self) -> None:
        self._order = threading.RLock()
        self._inbox: queue.SimpleQueue[Queued[Any] | None] = queue.SimpleQueue()
        self._pending: set[Queued[Any]] = set()
        self._thread = None

    def _serve(self) -> None:
        while future := self._inbox.get():
            future.serve()
            del future  # Or it would keep its outputs for as long as the stream is idle.


_couriers: weakref.WeakSet[Courier] = weakref.WeakSet()


@atexit.register
def _before_exit() -> None:
    """No run may still be reading arrays when the interpreter frees them."""
    couriers = list(_couriers)
    for courier in couriers:
        courier.cancel()
    for courier in couriers:
        with suppress(Error):
            courier.stream.wait(_PATIENCE_AT_EXIT)


def _after_fork() -> None:
    for courier in _couriers:
        courier.after_fork()


os.register_at_fork(after_in_child=_after_fork)
