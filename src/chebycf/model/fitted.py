"""All that a fit produces, which is all that a model file holds."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from chebycf.data.catalogue import Catalogue
from chebycf.data.events import Events, ReadReport
from chebycf.data.ids import Vocabulary
from chebycf.data.options import Rules
from chebycf.errors import DataError, SettingError
from chebycf.kernels.arrays import Longs
from chebycf.methods.base import Engine, Method, Training
from chebycf.methods.filters import FilterMethod
from chebycf.model.coverage import report_coverage
from chebycf.model.machine import Machine
from chebycf.progress import Reporter
from chebycf.scoring.evidence import evidence_lines


@dataclass(frozen=True, eq=False, kw_only=True)
class Fitted:
    """The first four are those of its log. A fit on Spark keeps them, but not the `events`."""

    items: Vocabulary
    rules: Rules
    report: ReadReport
    kinds: tuple[str, ...] = ()
    events: Events | None = None
    catalogue: Catalogue | None = None
    method: Method
    tolerance: float
    seed: int = 0
    engine: Engine
    remarks: tuple[str, ...] = ()
    validation: dict[str, Any] | None = None

    @classmethod
    def of(cls, method: Method, training: Training, build: Callable[[Training], Engine] | None = None) -> Self:
        """Fit the method, unless `build` gives its engine."""
        events, reporter, earlier_remarks = training.events, training.reporter, len(training.reporter.remarks)
        if not events.report.n_pairs:
            raise DataError(f"There are no events to fit. {events.report}")
        report_coverage(training.catalogue, events.items, reporter)
        engine = (build or method.fit)(training)
        told = evidence_lines(engine.validation) if engine.validation else []  # `validation` keeps that.
        return cls(
            items=events.items,
            rules=events.rules,
            report=events.report,
            kinds=events.kinds,
            events=events,
            catalogue=training.catalogue,
            method=method,
            tolerance=training.tolerance,
            seed=training.seed,
            engine=engine,
            remarks=tuple(remark for remark in reporter.remarks[earlier_remarks:] if remark not in told),
            validation=engine.validation,
        )

    @cached_property
    def every_item(self) -> Vocabulary:
        """The ids of the engine's indices: the log's `items`, and then those that only the catalogue has."""
        return self.method.every_item(self.items, self.catalogue)

    def with_catalogue(self, catalogue: Catalogue | None, machine: Machine, reporter: Reporter) -> Self:
        report_coverage(catalogue, self.items, reporter)
        with machine.backend() as backend:
            engine = self.method.with_catalogue(self.engine, self.items, self.catalogue, catalogue, backend)
        return replace(self, catalogue=catalogue, engine=engine)

    def required_events(self) -> Events:
        if self.events is None:
            raise SettingError(
                "This model was fitted on Spark, so it holds no users and no events, which this needs. Give it a "
                "history with recommend_for, explain_for or --history, or a log with chebycf.spark.recommend or "
                "--spark. To update or evaluate it, fit on Spark again or score its lists there."
            )
        return self.events

    def updated(
        self,
        events: Events,
        catalogue: Catalogue | None,
        new_indices: Longs | None,
        machine: Machine,
        reporter: Reporter,
    ) -> Self:
        """Bring the same settings to a changed log, as `Method.update` does."""
        with machine.backend() as backend:
            training = Training(events, catalogue, self.tolerance, self.seed, None, backend, reporter)
            fitted = self.of(self.method, training, lambda given: self.method.update(self.engine, given, new_indices))
        # A filter's evidence is for its settings, which stay.
        return fitted if self.engine.validation else replace(fitted, validation=fitted.validation or self.validation)

    def compiled(self, neighbours: int | None, machine: Machine, reporter: Reporter) -> Self:
        if self.events is None:
            if neighbours is None or not isinstance(self.method, FilterMethod):
                return self
            raise SettingError("This model has no graph to build another table from. Fit it on Spark with neighbours.")
        with machine.backend() as backend:
            training = Training(self.events, self.catalogue, self.tolerance, self.seed, True, backend, reporter)
            return replace(self, engine=self.method.compile(self.engine, training, neighbours))
