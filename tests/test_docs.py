"""Every example and every link of the manual."""

import re
import shutil
import sys

import pytest
from manual import PAGES, Reader, examples, write_shop

import chebycf

SMALL_SPARK = "--master local[2] -c spark.sql.shuffle.partitions=2 -c spark.ui.enabled=false pyspark-shell"
MARKS = {"torch": pytest.mark.gpu, "sentence_transformers": pytest.mark.embeddings}
# A page runs once for each library that its examples need, each time with those that need none.
READINGS = [
    pytest.param(page, library, id=f"{page.stem}-{library or 'plain'}", marks=MARKS.get(library, ()))
    for page in PAGES
    for library in dict.fromkeys(example.library for example in examples(page))
]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """The shop's folder, and the names that the manual's first pages introduce."""
    write_shop(folder := tmp_path_factory.mktemp("shop"))
    train, test = chebycf.split(folder / "orders.csv")
    model = chebycf.fit(train)
    model.save(folder / "shop.chebycf")
    return folder, {"chebycf": chebycf, "model": model, "train": train, "test": test}


@pytest.mark.parametrize(("page", "library"), READINGS)
def test_the_examples_run(shop, run, tmp_path, monkeypatch, page, library):
    if library:
        pytest.importorskip(library)
    folder, names = shop
    monkeypatch.chdir(shutil.copytree(folder, tmp_path / "shop"))
    monkeypatch.setenv("CHEBYCF_ORIGIN", (tmp_path / "no downloads").as_uri())
    monkeypatch.setenv("CHEBYCF_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PYSPARK_PYTHON", sys.executable)
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    monkeypatch.setenv("PYSPARK_SUBMIT_ARGS", SMALL_SPARK)
    with Reader(run, monkeypatch, dict(names)) as reader:
        for example in examples(page):
            if example.library in (None, library):
                reader.follow(example)


def test_the_examples_are_found():
    assert {"README-plain", "gpu-torch", "implicit-implicit", "spark-pyspark"} <= {each.id for each in READINGS}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
