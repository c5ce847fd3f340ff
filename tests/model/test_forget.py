import io

import pytest
from graphs import log

import chebycf


@pytest.fixture(scope="module")
def model():
    events = log(ann=["mug", "tea"], bo=["tea", "recalled"], erased=["mug", "only hers"])
    titles = {"mug": "Mug", "recalled": "Faulty kettle", "unsold": "Shelved lamp"}
    return chebycf.fit(events, chebycf.ChebyCF(eta=1), catalogue=titles, table=True)


def file_of(model):
    model.save(file := io.BytesIO())
    return file.getvalue()


def test_no_trace_stays_in_the_file(model):
    traces = b"erased", b"recalled", b"Faulty kettle", b"unsold", b"Shelved lamp", b"only hers"
    after = model.forget("erased", iter(["recalled", "unsold"]))
    assert [trace for trace in traces if trace in file_of(model)] == list(traces)
    assert [trace for trace in traces if trace in file_of(after)] == []
    assert after.recommend("bo")[["item_id", "title"]].to_numpy().tolist() == [["mug", "Mug"]]


def test_unknown_ids_are_pointed_out_and_change_nothing(model):
    with pytest.warns(chebycf.UnmatchedIdsWarning, match="none of the users"):
        assert file_of(model.forget(users=["Ann"])) == file_of(model)


def test_forgetting_everyone_is_refused(model):
    with pytest.raises(chebycf.DataError, match="no events"):
        model.forget(model.user_ids)
