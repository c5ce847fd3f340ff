"""Model files of release 0.1.0 open whole, and give that release's answers."""

import json

import pandas as pd
import pytest
from released.write_files import FILES, MODELS, answers, contents

import chebycf


@pytest.fixture(scope="module", params=MODELS)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def record(name):
    return json.loads((FILES / f"{name}.json").read_text())


@pytest.fixture(scope="module")
def model(name):
    return chebycf.load(FILES / f"{name}.chebycf")


def saved_again(model, folder):
    model.save(folder / "again.chebycf")
    return chebycf.load(folder / "again.chebycf")


def assert_holds(found, expected):
    """Later releases may say more about a model, and may word the reading report otherwise."""
    if isinstance(expected, dict):
        for key in expected.keys() - {"events"}:
            assert_holds(found[key], expected[key])
    else:
        assert found == expected


def assert_answers(model, expected, tolerance=1e-5):
    found = answers(model)
    assert found.keys() == expected.keys()
    for name, columns in expected.items():
        pd.testing.assert_frame_equal(
            pd.DataFrame(found[name].to_dict("list"))[list(columns)], pd.DataFrame(columns), atol=tolerance, obj=name
        )


def test_it_opens_whole(model, record):
    assert_holds(contents(model), record["contents"])


def test_it_gives_the_same_answers(model, record):
    assert_answers(model, record["answers"])


def test_it_saves_again(model, record, tmp_path):
    again = saved_again(model, tmp_path)
    assert_holds(contents(again), record["contents"])
    assert_answers(again, record["answers"])


def test_it_updates_as_it_did(model, record, tmp_path):
    if "updated" in record:
        assert_answers(saved_again(model.update(FILES / "today.csv"), tmp_path), record["updated"], tolerance=1e-4)
    else:
        with pytest.raises(chebycf.ChebyCFError, match="Spark"):
            model.update(FILES / "today.csv")


def test_the_command_describes_it(run, name, record):
    info = json.loads(run("info", FILES / f"{name}.chebycf", "--json").out)
    assert_holds(info, record["contents"]["info"])
