"""How this package compiles its inner loops with Numba."""

import gc
import hashlib
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.signedinteger[Any]]
Flags = NDArray[np.bool_]
# A structured array. Kernels read its fields as attributes, which no annotation can express.
Records = Any
WORK_PER_THREAD = 150_000
KERNEL_LAYERS = "mdp", "learning", "inference", "planning"


def records(shape: int | tuple[int, ...], **fields: Any) -> Records:
    """Returns a structured array of zeros. One of these is far cheaper to pass around than many plain ones."""
    return np.zeros(shape, np.dtype(list(fields.items()), align=True))


def cores() -> int:
    """Returns the number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def on_all_cores(function: Callable[..., None], items: int, work: int, *arguments: Any) -> None:
    """Calls a kernel as `function(start, end, *arguments)` on parts of a range, in threads if there is enough work."""
    if work < 2 * WORK_PER_THREAD:
        function(0, items, *arguments)
        return
    parts = min(cores(), work // WORK_PER_THREAD)
    first, *rest = ((items * part // parts, items * (part + 1) // parts) for part in range(parts))
    others = [_threads(os.getpid()).submit(function, *span, *arguments) for span in rest]
    function(*first, *arguments)
    for other in others:
        other.result()


@cache
def _threads(process: int) -> ThreadPoolExecutor:
    """One pool a process, because a forked child inherits the pool but not its threads."""
    return ThreadPoolExecutor(cores())


@cache
def sources_digest(layer: str = KERNEL_LAYERS[-1]) -> str:
    """Returns a digest of the code that a layer's kernels may hold."""
    # Numba checks only the file that defines a kernel, not those of the kernels that it calls, and would run stale
    # code after an edit. A folder named after the kernel's layer and all below it rules that out.
    package = Path(__file__).parent
    layers = KERNEL_LAYERS[: KERNEL_LAYERS.index(layer) + 1] if layer in KERNEL_LAYERS else KERNEL_LAYERS
    sources = [Path(__file__), *sorted(file for each in layers for file in (package / each).rglob("*.py"))]
    return hashlib.sha256(b"".join(file.read_bytes() for file in sources)).hexdigest()[:12]


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Compiling makes millions of objects, and Python's searches among them for cycles take a sixth of its time."""
    was_running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_running:
            gc.enable()


def kernel[Function: Callable[..., Any]](function: Function, keep: bool = True, layer: str | None = None) -> Function:
    """Compiles a function that Python calls. It releases the GIL, and its machine code is kept on disk if `keep`.

    A kernel cannot allocate: the caller passes every array. That turns reference counting off, which otherwise costs
    more than an update rule does. `layer` is the highest whose code it calls, if that is not its own.
    """
    import numba  # Not at the top, since the types of arrays above are needed where nothing is compiled.

    compiled = numba.njit(function, nogil=True, error_model="numpy", _nrt=False, no_cfunc_wrapper=True)
    compiled.compile = _collector_paused()(compiled.compile)
    digest = sources_digest(layer or function.__module__.removeprefix("dynallm.").partition(".")[0])
    users_folder = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(Path(users_folder or Path(__file__).with_name("__pycache__")) / f"kernels-{digest}")
    try:
        if keep:
            compiled.enable_caching()
    except RuntimeError:  # No folder is writable, so each process compiles for itself.
        pass
    finally:
        numba.config.CACHE_DIR = users_folder
    return cast(Function, compiled)


def inner[Function: Callable[..., Any]](function: Function) -> Function:
    """Marks a function that kernels call. Called from Python, it runs as plain Python."""
    from numba.extending import register_jitable

    return cast(Function, register_jitable(error_model="numpy", _nrt=False)(function))


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Like `inner`, for a small function in a hot loop, where passing its arrays would cost more than its work."""
    from numba.extending import register_jitable

    return cast(Function, register_jitable(error_model="numpy", _nrt=False, forceinline=True)(function))


# Widens an index from a table. A function is compiled once for each width of its arguments.
wide: Callable[[Any], int] = cast(Any, np.int64)
