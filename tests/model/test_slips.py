"""Mistakes that would otherwise give plausible, wrong lists."""

import pandas as pd
import pytest
import scipy.sparse as sp
from graphs import chain, log
from pandas.testing import assert_frame_equal

import chebycf
from chebycf import DataError, SettingError


@pytest.fixture(scope="module")
def numbered():
    return chebycf.fit(pd.DataFrame({"user": [0, 0, 1, 1, 2, 2], "item": [1, 2, 2, 3, 3, 4]}), chebycf.ChebyCF(eta=2))


@pytest.mark.parametrize("weights", [pd.Series({"3": 1, "4": 2}), pd.Series([3, 4, 4], name="item").value_counts()])
def test_a_series_of_weights_is_not_taken_for_ids(numbered, weights):
    with pytest.raises(SettingError, match="to_dict"):
        numbered.recommend_for(weights)


@pytest.mark.parametrize("ids", [pd.Series([1, 2]), pd.Series([1, 2], index=[3, 4], name="item")])
def test_a_column_of_ids_is_a_history(numbered, ids):
    assert_frame_equal(numbered.recommend_for(ids), numbered.recommend_for([1, 2]))


def test_the_name_of_a_file_is_no_deny_list(chain_model, tmp_path):
    with pytest.raises(SettingError, match="name of a file"):
        chain_model.recommend(deny="banned.txt")
    with pytest.raises(SettingError, match="name of a file"):
        chain_model.recommend_for(["a"], deny=tmp_path / "banned")


def test_an_update_from_another_log_is_refused_and_one_from_this_log_is_described(numbered, capsys):
    with pytest.raises(DataError, match="same log"):
        numbered.update(chain())
    numbered.update(pd.DataFrame({"user": [0], "item": ["5A"]}), progress=True)
    assert "0 new users and 1 new item. Not all are numbers, so item ids are now text" in capsys.readouterr().err


def test_a_word_for_nothing_and_an_unrelated_catalogue_are_pointed_out(capsys):
    chebycf.fit(log(NULL="abc", u0="ab"), chebycf.Popular(), catalogue={"z": "Zip"}, progress=True)
    remarks = capsys.readouterr().err
    assert "NULL counts as one user, with 3 pairs" in remarks
    assert "No item of the log is in the catalogue" in remarks


def test_a_model_is_not_tested_on_its_own_events(chain_model):
    with pytest.raises(DataError, match="train part"):
        chebycf.evaluate(chain_model, chain())


@pytest.mark.parametrize("shape", [(60, 30), (30, 60), (60, 58)])
def test_an_update_refuses_a_matrix_that_is_turned_round(shape):
    matrix = sp.eye_array(*shape, format="csr")
    model = chebycf.fit(matrix, chebycf.Popular())
    with pytest.raises(DataError, match="transpose"):
        model.update(matrix.T)
    for rows, columns in ((shape[0] + 5, shape[1] + 5), (3, shape[1]), (3, 4)):
        assert model.update(sp.eye_array(rows, columns, k=1)).events.matrix[0, 1] == 1


def test_an_update_says_how_many_events_it_had_already(capsys):
    events = chain().assign(timestamp=range(1_700_000_000, 1_700_000_006), quantity=2)
    updated = chebycf.fit(events[:4], chebycf.Popular(), weight_column="quantity").update(events[1:], progress=True)
    assert "had 3 of these events already" in capsys.readouterr().err
    assert list(updated.events.matrix.data) == [2] * 6
