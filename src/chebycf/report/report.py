"""The report that users hold. Each part is measured once, when it is first asked for."""

import os
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any, Unpack

from matplotlib.figure import Figure

from chebycf.atomic import check_writable, replacing
from chebycf.checks import whole_number
from chebycf.comparison.compare import read_contenders
from chebycf.data.lists import RankedLists
from chebycf.data.options import ReadOptions
from chebycf.data.reading import Source
from chebycf.errors import OutputError, SettingError
from chebycf.evaluation.evaluate import read_test
from chebycf.model.model import Model
from chebycf.model.requests import known_indices
from chebycf.progress import Reporter
from chebycf.report import plots
from chebycf.report.accuracy import BUILT_IN, Comparison, compare
from chebycf.report.charts import Chart
from chebycf.report.curves import Curves, tuning_curves
from chebycf.report.examples import examples_of, typical_users
from chebycf.report.headlines import headlines
from chebycf.report.pages import render
from chebycf.report.questions import Questions, questions_of
from chebycf.report.response import Response, response_of

_LARGEST_CUTOFF = 1000
_MOST_EXAMPLES = 100


class Report:
    """What a model does and how well, as one HTML page or as Matplotlib figures.

    Parameters
    ----------
    model : Model
    test : anything that `read_events` takes, optional
        Held-out events, read as `evaluate` reads them; further keywords go to the reader. Left out, the model's
        settings are refitted without some of its own events, and measured on those.
    lists : mapping from name to lists or a Model, optional
        Other recommenders to set beside the model, as `compare` takes them. They need test events.
    n : int, default 20
        The cut-off of the metrics.
    examples : int or user ids, default 3
        The users whose histories and lists the page shows, or how many typical ones. 0 keeps all ids off the page.
    tuning : bool, default True
        False leaves out the tuning curves, which take most of the time.
    title : str, optional
        The page's heading.
    progress : bool, optional
        Whether to show bars and remarks on standard error. Left out, they show on a terminal.
    """

    def __init__(
        self,
        model: Model,
        test: Source | None = None,
        *,
        lists: Mapping[str, Model | RankedLists | Source] | None = None,
        n: int = 20,
        examples: int | Iterable[Any] = 3,
        tuning: bool = True,
        title: str = "Model report",
        progress: bool | None = None,
        **options: Unpack[ReadOptions],
    ) -> None:
        if not isinstance(model, Model):
            raise SettingError(f"model must be a Model, from chebycf.fit or chebycf.load, not {model!r}.")
        if test is None and (stray := sorted(options.keys() - {"threads"})):
            raise SettingError(f"{stray[0]} is for reading test events, and none were given.")
        self._others = read_contenders({} if lists is None else lists)
        if self._others and test is None:
            raise SettingError("Other lists need test events, which neither they nor the model have seen.")
        if taken := sorted(self._others.keys() & BUILT_IN):
            raise SettingError(f"The report has its own row called {taken[0]!r}. Give the lists another name.")
        self._model, self._tuning, self._title, self._reporter = model, tuning, title, Reporter(progress)
        self._n = whole_number("n", n, 1, _LARGEST_CUTOFF)
        self._test = None if test is None else read_test(model.events, test, self._reporter, **options)
        if isinstance(examples, Iterable):
            self._users = list(model.user_ids[known_indices(model.events.users, "user", examples)])
        else:
            count = whole_number("examples", examples, 0, _MOST_EXAMPLES)
            self._users = typical_users(model.events, self._test, count)

    def figure(self, name: str) -> Figure:
        """Draw "response", "tuning", "validation", "signals", "accuracy", "activity", "tail" or "popularity"."""
        if name not in self._drawings:
            raise SettingError(f"There is no figure {name!r}. The figures are {', '.join(self._drawings)}.")
        if (chart := self._drawings[name]()) is None:
            raise SettingError(f"This report has no {name} figure. `figures()` gives those that it has.")
        return chart.figure()

    def figures(self) -> dict[str, Figure]:
        """Draw every figure that the model and its events allow, by name."""
        return {name: chart.figure() for name, chart in self._charts().items()}

    def html(self) -> str:
        """Return the page. It runs no script and loads nothing."""
        model, comparison = self._model, self._comparison  # First, as it may refuse the test events.
        return render(
            "report.html",
            title=self._title,
            n=self._n,
            model=model,
            info=model.info(),
            charts=self._charts(),
            headlines=comparison and headlines(comparison, model.events),
            questions=self._questions,
            response=self._response,
            tuning=self._tuning,
            curves=self._curves,
            comparison=comparison,
            counts=comparison and comparison.counts,
            examples=examples_of(model, self._test, self._users),
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page. An earlier file there is replaced only once the new one is complete."""
        check_page_path(path)
        page = self.html()
        with replacing(path) as scratch:
            scratch.write_text(page, encoding="utf-8")

    def _charts(self) -> dict[str, Chart]:
        return {name: chart for name, draw in self._drawings.items() if (chart := draw()) is not None}

    @property
    def _drawings(self) -> dict[str, Callable[[], Chart | None]]:
        def compared(draw: Callable[[Comparison], Chart]) -> Callable[[], Chart | None]:
            return lambda: None if self._comparison is None else draw(self._comparison)

        evidence, n = self._model.validation, self._n
        return {
            "response": lambda: plots.response(self._response),
            "tuning": lambda: None if self._curves is None else plots.tuning(self._curves.points, n),
            "validation": lambda: None if evidence is None else plots.validation(evidence),
            "signals": lambda: plots.signals(evidence["signals"]) if evidence and evidence.get("signals") else None,
            "accuracy": compared(lambda comparison: plots.accuracy(comparison.accuracy(), n)),
            "activity": compared(lambda comparison: plots.activity(comparison.by_activity(), n)),
            "tail": compared(lambda comparison: plots.tail(comparison.by_tier(), n)),
            "popularity": compared(lambda comparison: plots.popularity(comparison.exposure())),
        }

    @cached_property
    def _response(self) -> Response:
        with self._reporter.stage("Measuring the spectrum"):
            return response_of(self._model)

    @cached_property
    def _curves(self) -> Curves | None:
        with self._reporter.stage("Varying the settings"):
            return tuning_curves(self._model, self._n) if self._tuning else None

    @cached_property
    def _comparison(self) -> Comparison | None:
        with self._reporter.stage("Measuring the lists"):
            return compare(self._model, self._test, self._n, self._others)

    @cached_property
    def _questions(self) -> Questions | None:
        if (comparison := self._comparison) is None:
            return None
        with self._reporter.stage("Asking the other questions"):
            baseline = comparison.baseline
            return questions_of(self._model, self._test, self._n, baseline, comparison.shared[baseline])


def check_page_path(path: str | os.PathLike[str]) -> None:
    """The ending keeps a slip of the hand from replacing a model or a log."""
    if check_writable(path).suffix.lower() not in (".html", ".htm"):
        raise OutputError(f"Cannot write {path}: a report's name must end in .html.")
