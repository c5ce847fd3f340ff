import html
import re
import subprocess
import sys
from pathlib import Path

import matplotlib
import numpy as np
import pytest
import scipy.sparse as sp
from graphs import chain, clustered, log
from matplotlib.figure import Figure
from released.write_files import learned

import chebycf
from chebycf.methods.registry import METHODS
from chebycf.report import Report, pages, plots
from chebycf.report.curves import tuning_curves
from chebycf.report.response import response_of

MEASURED = ["accuracy", "activity", "tail", "popularity"]


def images(page):
    return re.findall(r'<img id="(\w+)"', page)


@pytest.fixture
def blank_images(monkeypatch):
    """Laying figures out is most of a page's cost, and the first test and the browser's cover it."""
    monkeypatch.setitem(pages._TEMPLATES.filters, "data_url", lambda figure: "data:,")


def test_the_command_writes_a_page_with_every_part(run, tmp_path, parts):
    model = chebycf.fit(parts.train)
    model.save(tmp_path / "shop")
    parts.test.to_table().to_pandas().to_csv(tmp_path / "test.csv", index=False)
    model.recommend(parts.test.users.ids[1:], n=10).to_csv(tmp_path / "<same>.csv", index=False)
    options = "-o", tmp_path / "r.html", "-n", 10, "--user", 77, "--lists", tmp_path / "<same>.csv"
    printed = run("report", tmp_path / "shop", tmp_path / "test.csv", *options)
    page = (tmp_path / "r.html").read_text()
    assert (printed.out, "Wrote" in printed.err) == ("", True)
    assert images(page) == [*MEASURED, "validation", "signals", "response", "tuning"]
    assert f"{chebycf.evaluate(model, parts.test, n=10)['ndcg@10']:.4f}" in page
    assert re.findall(r"User <bdi>(\d+)", page) == ["77"]
    ours, theirs = chebycf.compare({1: model, 2: chebycf.fit(parts.train, chebycf.Popular())}, parts.test)["recall@10"]
    assert f"This model finds {ours / theirs - 1:.0%} more of the next choices than a bestseller list." in page
    assert re.search("no clear difference between this model and “.*&lt;same&gt;.csv”", page)
    assert "has no list for 1 of the users" in page
    assert not re.search(r"<script|<link|https?:|src=\"(?!data:)", page)


@pytest.mark.usefixtures("blank_images")
def test_a_ranker_without_test_events_has_every_figure():
    model = chebycf.fit(clustered(400, 240), chebycf.Ranker(rank=32))
    report, losses = Report(model), model.validation["signals"]
    assert set(images(page := report.html())) == {*MEASURED, "validation", "signals", "response", "tuning"}
    [axes] = report.figure("signals").axes
    assert [label.get_text().replace("\n", " ") for label in axes.get_yticklabels()] == list(losses)
    assert [bar.get_width() for bar in axes.patches] == [max(loss, 0) for loss in losses.values()]
    assert list(report.figure("tuning").axes[0].lines[0].get_xdata()) == [16, 32]
    assert f"measured it on {model.validation['users']:,} users" in page


@pytest.mark.usefixtures("blank_images")
def test_a_filter_that_the_first_release_chose_shows_its_contenders():
    page = Report(chebycf.load(Path(__file__).parents[1] / "released/files/chosen.chebycf"), tuning=False).html()
    assert images(page) == [*MEASURED, "response", "validation"]


def example_of(kind):
    needed = {
        "learned": learned(),
        "ranker": chebycf.Ranker(rank=20),
        "chebyshev": chebycf.ChebyshevFilter(coefficients=(1, -1)),
    }
    return needed.get(kind.name) or kind(**{"eta": 6} if hasattr(kind, "eta") else {})


@pytest.mark.parametrize("name", METHODS)
def test_every_method_has_a_response_and_curves(parts, name):
    model = chebycf.fit(parts.train, example_of(METHODS[name]))
    response, curves = response_of(model), tuning_curves(model, 10)
    assert response.counts.sum() == min(model.events.matrix.shape)
    assert bool(response.branches) == (name not in ("popular", "trending", "ranker"))
    for line in response.branches:
        assert np.isfinite(line.weights).all()
        assert np.abs(line.frequencies).max() <= 1 + 1e-4
    assert (curves is None) == (name == "popular")
    if curves is not None:
        assert curves.is_own == (name not in ("learned", "chebyshev"))
        assert (curves.points.groupby("setting")["is_own"].sum() == 1).all()
        assert len(plots.tuning(curves.points, 10).figure().axes) == curves.points["setting"].nunique()


@pytest.mark.usefixtures("blank_images")
def test_a_compiled_model_without_test_events_or_ids(timed_model):
    page = Report(timed_model.compile(), examples=0, tuning=False).html()
    assert images(page) == [*MEASURED, "response"]
    assert "item table" in page
    assert "No test events were given" in page
    assert "<article" not in page


@pytest.mark.parametrize(
    ("events", "test"),
    [(log(u0="a"), None), (log(u0="ab", u1="ab"), None), (chain(), log(u0="c")), (sp.eye_array(3, 4), None)],
    ids=["one event", "everyone has everything", "one test user", "no links"],
)
def test_a_tiny_log_gives_a_page_without_undefined_figures(events, test):
    page = Report(chebycf.fit(events), test).html()
    assert "response" in images(page)
    assert not re.search(r"\b(nan|inf|None)\b", re.sub(r"base64,[^\"]*|<code>.*</code>", "", page))


def test_figures_come_by_name_and_leave_matplotlibs_settings_alone(timed_model, parts):
    before, report = dict(matplotlib.rcParams), Report(timed_model, parts.test, tuning=False)
    figures = report.figures()
    assert list(figures) == ["response", *MEASURED]
    assert all(isinstance(figure, Figure) for figure in figures.values())
    assert (
        report.figure("accuracy").axes[0].patches[0].get_width()
        == chebycf.evaluate(timed_model, parts.test)["recall@20"]
    )
    assert figures["response"]._repr_png_().startswith(b"\x89PNG")
    assert dict(matplotlib.rcParams) == before
    for name, message in {"tuning": "has no tuning figure", "pie": "The figures are"}.items():
        with pytest.raises(chebycf.SettingError, match=message):
            report.figure(name)


@pytest.mark.usefixtures("blank_images")
def test_ids_and_titles_stay_text(marked_up):
    model, user, texts = marked_up
    page = Report(model, examples=[user], title="<u>\x1b", tuning=False).html()
    assert not re.search("<(script|b>untitled|i>|u>|img src)|\x1b", page)
    assert all(text in html.unescape(page) for text in texts)


def test_dollar_signs_in_a_figures_labels_are_not_mathematics():
    name = r"$\frac{$"
    figure = plots.validation({"scores": {name: {"ndcg@20": 0.1, "standard_error": 0.01}}, "chosen": name}).figure()
    figure.draw_without_rendering()
    assert [label.get_text() for label in figure.axes[0].get_yticklabels()] == [name]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "shop"], "reads that file"),
        (["-o", "other.csv"], "must end in .html"),
        (["-o", "missing/r.html"], "does not exist"),
        (["absent.csv"], "absent.csv"),
        (["other.csv"], "No user or item of the test set"),
        (["--user", "nobody"], "does not know the user"),
        (["--user", "u0", "--examples", 2], "not both"),
        (["--user-column", "who"], "none were given"),
        (["--lists", "other.csv"], "no rank or score column"),
        (["-n", 0], "n must be"),
    ],
)
def test_a_mistake_is_one_line_and_damages_nothing(run, tmp_path, monkeypatch, chain_model, arguments, message):
    monkeypatch.chdir(tmp_path)
    chain_model.save("shop")
    log(x="yz").to_csv("other.csv", index=False)
    (tmp_path / "report.html").write_text("earlier")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    assert message in run("report", "shop", "-q", *arguments, fails=True).err
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_without_the_extra_a_fit_works_and_the_command_says_how_to_install_it():
    program = (
        "import sys; sys.modules['matplotlib'] = sys.modules['jinja2'] = None\n"
        "from chebycf import *; from chebycf.cli import main\n"
        "fit([('u', 'a')], Popular()); sys.argv = ['chebycf', 'report', 'shop']; main()"
    )
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert ended.returncode == 1
    assert re.fullmatch(r'Error: .*extra `plot`.*pip install "\.\[plot\]"\n', ended.stderr)
