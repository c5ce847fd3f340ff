"""The examples of the manual, run on a small shop log."""

import re
import shlex
from pathlib import Path

import pytest
from graphs import drifting

ROOT = Path(__file__).parent.parent
PAGES = ["README.md", *(f"docs/{name}.md" for name in ("usage", "implicit", "method", "evaluation", "tuning"))]


@pytest.fixture(autouse=True)
def shop(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    log = drifting(120, 60, 1200).astype({"user_id": str, "item_id": str})
    items = {"0": "teapot", "6": "mug", "12": "saucer", "18": "spoon"}
    log = log.replace({"user_id": {"0": "ann", "1": "bo"}, "item_id": items})
    log[50:].to_csv("orders.csv", index=False)
    log[:50].to_csv("today.csv", index=False)
    Path("in-stock.txt").write_text("mug\nsaucer\n")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def examples(page, language):
    return "\n".join(blocks(page, language))


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_run(run, page):
    program = examples(page, "python")
    assert "chebycf.fit" in program
    exec(program, {})
    for command in re.findall(r"^chebycf (.*)", examples(page, "sh"), re.M):
        run(*shlex.split(command, comments=True))


@pytest.mark.parametrize("library", ["rectools", "lenskit"])
def test_an_adapters_example_runs(library):
    pytest.importorskip(library, reason=f"`make test-{library}` builds its environment")
    [program] = [block for block in blocks("docs/adapters.md", "python") if f"chebycf.adapters.{library}" in block]
    exec(program, {})


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
