"""Getting a model to each executor once, as its file. The workers there map it, and so share its pages."""

import weakref
from contextlib import ExitStack
from functools import lru_cache
from uuid import uuid4

from pyspark import SparkContext, SparkFiles

from chebycf.atomic import scratch_folder
from chebycf.model.model import Model, load
from chebycf.spark.jobs import task_machine

_SHIPPED: weakref.WeakKeyDictionary[SparkContext, weakref.WeakKeyDictionary[Model, str]] = weakref.WeakKeyDictionary()


def ship(context: SparkContext, model: Model) -> str:
    """Return the name under which `shipped` finds the model. A broadcast would pass through Java's heap whole."""
    names = _SHIPPED.setdefault(context, weakref.WeakKeyDictionary())
    if model not in names:
        # An executor that joins later fetches the file too, so it stays for as long as the context does.
        weakref.finalize(context, (cleanup := ExitStack()).close)
        model.save(path := cleanup.enter_context(scratch_folder()) / f"{uuid4().hex}.chebycf")
        context.addFile(str(path))
        names[model] = path.name
    return names[model]


@lru_cache(2)
def shipped(name: str) -> Model:
    return load(SparkFiles.get(name), threads=task_machine().threads, mapped=True)
