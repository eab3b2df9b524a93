"""The other cores, for work in numpy, scipy, ITK and VTK, which release the GIL. No result depends on their number."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

CORES = os.cpu_count() or 1


def begun[Result](work: Callable[[], Result]) -> Callable[[], Result]:
    """Start work that changes nothing, and return a function that waits for its result or its error."""
    beside = ThreadPoolExecutor(1)
    future = beside.submit(work)
    beside.shutdown(wait=False)
    return future.result


def on_cores[Item, Result](work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """As `map`. No thread outlives the call, even if it fails."""
    if len(items := list(items)) < 2:
        return list(map(work, items))
    with ThreadPoolExecutor(CORES) as pool:
        return list(pool.map(work, items))


def blocks(count: int, most: float) -> list[slice]:
    """Cut so many rows into even blocks of at `most` so many, to keep temporaries small. There is always one."""
    parts = max(-(-count // max(int(most), 1)), 1)
    return [slice(*ends) for ends in pairwise(count * part // parts for part in range(parts + 1))]
