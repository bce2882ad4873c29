"""Map a function over shards and add the results, on threads or on Dask, always in the same order."""

import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial, reduce
from itertools import count
from typing import Any, Generic, Protocol, TypeVar
from uuid import uuid4

from multimorbid import progress
from multimorbid.compute.resources import current, one_blas_thread

Loaded = TypeVar("Loaded", covariant=True)
Item = TypeVar("Item")
Result = TypeVar("Result")

_thread = threading.local()
_sizes_held: weakref.WeakKeyDictionary["_Derived[Any]", int] = weakref.WeakKeyDictionary()
_sizes_lock = threading.Lock()
_calls = count()


class Part(Protocol[Loaded]):
    """A shard, or something made from one, that is loaded where it is used."""

    def load(self) -> Loaded: ...


def sum_over_shards(
    function: Callable[..., Result], parts: Sequence[Part[Any]], *arguments: Any, label: str | None = None
) -> Result:
    """Add up `function(shard, *arguments)`: a fresh array or number, or a tuple or dict of them."""
    return reduce(_add, map_shards(function, parts, *arguments, label=label))


def map_shards(
    function: Callable[..., Result], parts: Sequence[Part[Any]], *arguments: Any, label: str | None = None
) -> Iterator[Result]:
    """Yield `function(shard, *arguments)` in order, holding only a few at a time. `label` shows a progress bar."""
    client = current().client
    if client is None or _inside_task():
        return map_tasks(partial(_apply, function, arguments), parts, label=label)
    return _with_bar(_on_dask(client, function, arguments, parts), label, len(parts))


def map_tasks(
    function: Callable[[Item], Result], items: Sequence[Item], *, label: str | None = None, tiny: bool = False
) -> Iterator[Result]:
    """Yield `function(item)` in order, on this machine's threads.

    Tasks inside a task run one after another. So do `tiny` ones, which would only fight over the GIL.
    """
    threads = 1 if tiny else current().threads
    if threads == 1 or len(items) == 1 or _inside_task():
        return _with_bar(map(function, items), label, len(items))
    results = _in_order(lambda item: _pool(threads).submit(function, item), items, 2 * threads)
    return _with_bar(results, label, len(items))


def derive(
    function: Callable[..., Result], parts: Sequence[Part[Any]], *arguments: Any, keep: bool = False
) -> list[Part[Result]]:
    """Parts that load as `function(shard, *arguments)`.

    With `keep`, each is held after its first load while a share of the memory lasts, and made afresh beyond that.
    Those of an earlier call make way, since a fit works through its latest parts, which may be made from those.
    """
    budget, family = current().memory // 2 if keep else 0, next(_calls)
    return [_Derived(partial(_apply, function, arguments, part), budget, family) for part in parts]


class _Derived(Generic[Result]):
    def __init__(self, make: Callable[[], Result], budget: int, family: int) -> None:
        self._make, self._budget, self._family = make, budget, family
        self._held: Result | None = None

    def load(self) -> Result:
        if (held := self._held) is not None:
            return held
        made = self._make()
        if self._budget:
            size = _size(made)
            with _sizes_lock:
                older = [part for part in _sizes_held if part._family < self._family]
                while older and sum(_sizes_held.values()) + size > self._budget:
                    older[-1]._held = None
                    del _sizes_held[older.pop()]
                if sum(_sizes_held.values()) + size <= self._budget:
                    self._held, _sizes_held[self] = made, size
        return made

    def __reduce__(self) -> tuple[Any, ...]:
        return _Derived, (self._make, 0, 0)  # A Dask worker is sent the recipe, never the data.


def _size(value: Any) -> int:
    if hasattr(value, "nbytes"):
        return int(value.nbytes)
    members = value if isinstance(value, tuple | list) else getattr(value, "__dict__", {}).values()
    return sum(map(_size, members))


def _apply(function: Callable[..., Result], arguments: tuple[Any, ...], part: Part[Any]) -> Result:
    return function(part.load(), *arguments)


def _apply_on_worker(function: Callable[..., Result], shared: "_Arguments", part: Part[Any]) -> Result:
    _thread.inside_task = True
    with one_blas_thread():
        return _apply(function, shared.values, part)


class _Arguments:
    """Hides a call's arguments from Dask, which would otherwise search them for tasks."""

    def __init__(self, values: tuple[Any, ...]) -> None:
        self.values = values


def _on_dask(
    client: Any, function: Callable[..., Result], arguments: tuple[Any, ...], parts: Sequence[Part[Any]]
) -> Iterator[Result]:
    # As a task and not by scatter, so that Dask can make it again when the worker that holds it dies.
    shared = client.submit(partial(_Arguments, arguments), key=f"arguments-{uuid4()}")
    submit = partial(client.submit, _apply_on_worker, function, shared, pure=False)
    return _in_order(submit, parts, 2 * max(sum(client.nthreads().values()), 1))


def _in_order(submit: Callable[[Item], Any], items: Iterable[Item], ahead: int) -> Iterator[Any]:
    running: deque[Any] = deque()
    try:
        for item in items:
            running.append(submit(item))
            if len(running) >= ahead:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        for future in running:
            future.cancel()


def _with_bar(results: Iterator[Result], label: str | None, total: int) -> Iterator[Result]:
    with progress.bar(label, total) as advance:
        for result in results:
            yield result
            advance(1)


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, initializer=setattr, initargs=(_thread, "inside_task", True))


def _inside_task() -> bool:
    return getattr(_thread, "inside_task", False)


def _add(total: Any, term: Any) -> Any:
    if isinstance(total, dict):
        return total | {key: _add(total[key], value) if key in total else value for key, value in term.items()}
    if isinstance(total, tuple):
        return getattr(type(total), "_make", tuple)(_add(*pair) for pair in zip(total, term, strict=True))
    return total + term
