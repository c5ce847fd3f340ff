"""Fitting the ranker: whole on one executor, or from the driver over shards."""

from dataclasses import replace
from functools import partial

from pyspark import RDD

from chebycf.data.catalogue import Catalogue
from chebycf.data.events import Events
from chebycf.methods.base import Training
from chebycf.methods.ranker import Ranker
from chebycf.model.fitted import Fitted
from chebycf.model.intake import doubtful_ids, remark_on_reading
from chebycf.model.machine import Machine
from chebycf.progress import Reporter
from chebycf.spark.jobs import Holdings, executor_cores, fetched
from chebycf.spark.log import SparkLog


def fit_gathered(
    log: RDD[Events],
    method: Ranker,
    catalogue: Catalogue | None,
    tolerance: float,
    seed: int,
    holdings: Holdings,
    reporter: Reporter,
) -> Fitted:
    """Fit to a log of one partition as one machine would, and bring back all but the events."""
    cores = executor_cores(log.context)

    def fit(events: Events) -> tuple[Fitted, list[str]]:
        silent = Reporter(False)
        remark_on_reading(events.required().report, doubtful_ids(events), silent)
        with Machine.choose("cpu", cores).backend() as backend:
            fitted = Fitted.of(method, Training(events, catalogue, tolerance, seed, None, backend, silent))
        return replace(fitted, events=None), silent.remarks

    with reporter.stage("Fitting on an executor"):
        result: tuple[Fitted, list[str]] = fetched(log.map(fit), holdings)
    fitted, remarks = result
    for remark in remarks:
        reporter.remark(remark)
    return fitted


def fit_sharded(shards: RDD[Events], method: Ranker, training: Training, holdings: Holdings) -> Fitted:
    """The `training` has the log without its users."""
    log = SparkLog.of(shards, training.events, training.backend, holdings)
    return replace(Fitted.of(method, training, partial(method.fit_log, log)), events=None)
