"""Bringing an executor's error back as the error that it was."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from py4j.protocol import Py4JError
from pyspark.errors import PySparkException

import chebycf
from chebycf.errors import SettingError
from chebycf.kernels.memory import NotEnoughMemoryError

_OURS = re.compile(r"^chebycf\.(?:errors|kernels\.memory)\.(\w+): (.*)", re.MULTILINE)
_NO_PACKAGE = re.compile(r"No module named '[\w.]+'|\[PYTHON_VERSION_MISMATCH\]|Cannot run program \"[^\"]*\"")
_NO_HEAP = re.compile(r"java\.lang\.OutOfMemoryError|bigger than spark\.driver\.maxResultSize")


@contextmanager
def plain_errors() -> Iterator[None]:
    """Spark hands on only the text of a task's traceback, inside its own."""
    try:
        yield
    except (Py4JError, PySparkException) as error:
        text = str(error)
        if ours := _OURS.search(text):
            raise getattr(chebycf, ours[1])(ours[2]) from None
        if missing := _NO_PACKAGE.search(text):
            raise SettingError(
                f"The executors' Python cannot run chebycf ({missing[0]}). Set PYSPARK_PYTHON to one that has the "
                "driver's version of Python and of chebycf."
            ) from error
        if _NO_HEAP.search(text):
            way_out = "Raise spark.driver.memory, spark.driver.maxResultSize or spark.executor.memory."
            raise NotEnoughMemoryError("Spark's Java heap is too small for this catalogue.", way_out) from error
        raise
