"""Spreading the work of reading over threads."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice

_SPARE_TASKS = 3


def in_threads[Task, Result](work: Callable[[Task], Result], tasks: Iterable[Task], threads: int) -> Iterator[Result]:
    """Yield the results in order. One task alone is not worth a thread."""
    later = iter(tasks)
    first = list(islice(later, 2))
    every = chain(first, later)
    return ahead(work, every, threads) if threads > 1 and len(first) > 1 else map(work, every)


def ahead[Task, Result](work: Callable[[Task], Result], tasks: Iterable[Task], helpers: int) -> Iterator[Result]:
    """Yield the results in order, while `helpers` other threads work on the next few tasks."""
    with ThreadPoolExecutor(helpers, "chebycf-read") as pool:
        begun = (pool.submit(work, task) for task in tasks)
        waiting = deque(islice(begun, helpers + _SPARE_TASKS))
        while waiting:
            result = waiting.popleft().result()
            waiting.extend(islice(begun, 1))
            yield result
