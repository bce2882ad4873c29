"""How kernels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from multimorbid.progress import log

Function = TypeVar("Function", bound=Callable[..., Any])

# Enough for loops to vectorise. Full fast-math would assume away the NaN and infinity that mean "unknown" and "never".
_VECTORISING = {"reassoc", "contract", "arcp", "nsz"}


def kernel(*, vectorise: bool = False, inline: bool = False, allocates: bool = True) -> Callable[[Function], Function]:
    """Compile a function of arrays on first use, free of the GIL, and keep the result where the disk allows.

    `vectorise` lets sums be reordered, which a loop needs only if it adds up floats. Such a loop must write to no
    array. If it did, LLVM would choose between a vector and a scalar version by how close the arrays lie in memory,
    and the rounding would change from run to run. Write in one loop and add in the next, or call `compute.sums`.

    One that `allocates` no array is spared Numba's counting of references, which can make a loop ten times slower.
    """

    def compile_lazily(function: Function) -> Function:
        private: dict[str, Any] = {"_nrt": allocates}  # Numba's type hints leave it out.
        compiled = numba.njit(
            nogil=True,
            error_model="numpy",
            fastmath=_VECTORISING if vectorise else False,
            forceinline=inline,
            **private,
        )(function)
        with suppress(RuntimeError):  # A read-only install with a read-only home has nowhere to keep it.
            compiled.enable_caching()
        return cast(Function, compiled)

    return compile_lazily


@cache
def _announce() -> None:
    log.info("Compiling for this processor. Later runs skip this, where the result can be kept.")


class _Announcer(event.Listener):
    def on_start(self, compilation: Any) -> None:
        if compilation.data["dispatcher"].py_func.__module__.startswith("multimorbid"):
            _announce()

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
