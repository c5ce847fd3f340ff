import io
import json
import mmap
import pickle
import signal
import subprocess
import sys

import numpy as np
import pytest
from graphs import chain
from pandas.testing import assert_frame_equal
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import chebycf
from chebycf import ModelFileError
from chebycf.model import container


@pytest.fixture
def saved(chain_model, tmp_path):
    chain_model.save(tmp_path / "shop")
    return tmp_path / "shop"


def test_a_model_is_one_file_at_exactly_its_path(saved, chain_model):
    assert list(saved.parent.iterdir()) == [saved]
    loaded = chebycf.load(saved)
    assert (loaded.method, loaded.info()) == (chain_model.method, chain_model.info())


@pytest.mark.parametrize("method", [chebycf.Popular(), chebycf.ChebyshevFilter(coefficients=[0.5, -0.5], eta=0)])
def test_every_method_survives_with_its_titles_and_large_ids(tmp_path, method):
    events = {"user": ["é", "é", "007", "007"], "item": [1, 2**32 + 1, 2**53 + 1, 1]}
    model = chebycf.fit(events, method, catalogue={2**53 + 1: "Théière"})
    model.save(tmp_path / "m")
    loaded = chebycf.load(tmp_path / "m")
    assert (loaded.method, loaded.item_ids.tolist()) == (method, [1, 2**32 + 1, 2**53 + 1])
    assert_frame_equal(loaded.recommend(), model.recommend(), check_exact=True)


def test_an_open_file_holds_the_same_bytes_and_gets_the_same_checks(saved, chain_model):
    chain_model.save(file := io.BytesIO())
    assert file.getvalue() == saved.read_bytes()
    with saved.open("rb") as opened:
        assert_frame_equal(chebycf.load(opened).recommend(), chain_model.recommend(), check_exact=True)
    for contents, fault in ((file.getvalue()[:-1], "damaged"), (b"", "not a chebycf model")):
        with pytest.raises(ModelFileError, match=fault):
            chebycf.load(io.BytesIO(contents))


def test_a_pickle_keeps_the_lists_and_the_threads():
    model = chebycf.fit(chain(), chebycf.ChebyCF(eta=2), threads=1)
    lists = model.recommend()
    copy = pickle.loads(pickle.dumps(model))
    assert_frame_equal(copy.recommend(), lists, check_exact=True)
    assert copy.machine.threads == 1


def test_the_arrays_may_be_mapped_and_any_safetensors_reader_agrees(saved):
    _, arrays = container.read(saved)
    for name, array in load_file(saved).items():
        np.testing.assert_array_equal(arrays[name], array)
    owner = chebycf.load(saved, mapped=True).engine.filter.branches[0].basis
    while isinstance(owner, np.ndarray):
        owner = owner.base
    assert isinstance(owner.obj, mmap.mmap)


def test_a_loaded_model_outlives_the_replacement_of_its_file(saved, chain_model):
    loaded = chebycf.load(saved)
    chebycf.fit(chain(), chebycf.Popular()).save(saved)
    assert_frame_equal(loaded.recommend(), chain_model.recommend())


def test_a_loaded_model_does_not_depend_on_its_path(saved, chain_model):
    loaded = chebycf.load(saved)
    saved.write_bytes(b"")  # As `cp` begins.
    assert_frame_equal(loaded.recommend(), chain_model.recommend())
    with saved.open("wb") as file:
        loaded.save(file)
    assert_frame_equal(chebycf.load(saved).recommend(), chain_model.recommend())


def test_a_rewritten_file_loads_with_arrays_of_any_narrow_type(saved, chain_model):
    manifest, arrays = container.read(saved)
    extra = {"bytes": np.int8([-3, 4]), "halves": np.float16([0.5])}
    container.write(saved, manifest, arrays | extra)
    assert_frame_equal(chebycf.load(saved).recommend(), chain_model.recommend())
    for name, array in extra.items():
        np.testing.assert_array_equal(container.read(saved)[1][name], array, strict=True)


def test_every_truncation_and_every_altered_byte_is_refused(saved):
    whole, copy = saved.read_bytes(), saved.with_name("copy")
    damaged = [whole[:end] for end in range(0, len(whole), 7)] + [whole + b"\0"]
    damaged += [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in range(len(whole))]
    for content in damaged:
        copy.unlink(missing_ok=True)
        copy.write_bytes(content)
        with pytest.raises(ModelFileError, match="copy"):
            chebycf.load(copy)


def test_a_newer_format_says_to_upgrade(saved):
    with safe_open(saved, "np") as file:
        envelope = json.loads(file.metadata()["chebycf"]) | {"format": 4}
    save_file(load_file(saved), saved, {"chebycf": json.dumps(envelope)})
    with pytest.raises(ModelFileError, match=r"version 4.*Upgrade"):
        chebycf.load(saved)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("graph.by_user.columns", lambda array: array + 1),
        ("graph.by_item.columns", lambda array: array - 1),
        ("graph.by_item.offsets", lambda array: array[[0, 2, 1, 3, 4]]),
        ("graph.item_indices", np.zeros_like),
        ("events.rows.items", lambda array: array + 1),
        ("branch0.basis", lambda array: array[:, 1:]),
        ("branch0.post", lambda array: array[1:]),
    ],
)
def test_arrays_that_would_send_a_kernel_out_of_bounds_are_refused(saved, name, change):
    manifest, arrays = container.read(saved)
    container.write(saved.with_name("forged"), manifest, arrays | {name: change(arrays[name])})
    with pytest.raises(ModelFileError, match="damaged"):
        chebycf.load(saved.with_name("forged"))


@pytest.mark.parametrize(
    "entries",
    [
        {"tolerance": 10**400},
        {"weighting": {"half_life": "x", "damping": 0, "personalised": True}},
        {"validation": {"scores": {}}},
        {"events": {"report": {"n_rows": 1, "notes": [], "dropped": 3}, "rules": {}}},
        {"events": {"report": {"n_rows": 1, "notes": []}, "rules": {"user_column": []}}},
    ],
    ids=lambda entries: next(iter(entries)),
)
def test_a_manifest_that_would_fail_later_is_refused_at_once(saved, entries):
    manifest, arrays = container.read(saved)
    container.write(saved.with_name("forged"), manifest | entries, arrays)
    with pytest.raises(ModelFileError, match="damaged"):
        chebycf.load(saved.with_name("forged"))


def test_arrays_that_are_not_aligned_are_refused(saved):
    whole = saved.read_bytes()
    length = int.from_bytes(whole[:8], "little")
    shifted = (length + 1).to_bytes(8, "little") + whole[8 : 8 + length] + b" " + whole[8 + length :]
    with pytest.raises(ModelFileError, match="aligned"):
        chebycf.load(io.BytesIO(shifted))


def test_other_files_are_named_for_what_they_are(tmp_path):
    chain().to_csv(tmp_path / "log.csv")
    save_file({"weights": np.ones(2)}, tmp_path / "other")
    reasons = {
        "log.csv": "not a chebycf model",
        "other": "not a chebycf model",
        "gone": "No such file",
        ".": "directory",
    }
    for name, reason in reasons.items():
        with pytest.raises(ModelFileError, match=reason):
            chebycf.load(tmp_path / name)


@pytest.mark.skipif(not hasattr(signal, "SIGXFSZ"), reason="needs a limit on file sizes")
@pytest.mark.parametrize("killed", [True, False])
def test_a_kill_or_a_full_disk_during_a_save_leaves_the_earlier_file(saved, large_model, killed):
    large_model.save(larger := saved.with_name("larger"))
    before = saved.read_bytes()
    script = f"""
import chebycf, resource, signal, sys
model = chebycf.load(sys.argv[1])
signal.signal(signal.SIGXFSZ, signal.{"SIG_DFL" if killed else "SIG_IGN"})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
model.save(sys.argv[2])
"""
    ending = subprocess.run([sys.executable, "-c", script, larger, saved], capture_output=True, text=True)
    if killed:
        assert ending.returncode == -signal.SIGXFSZ
    else:
        assert "OutputError: Cannot write" in ending.stderr
        assert set(saved.parent.iterdir()) == {saved, larger}
    assert saved.read_bytes() == before


def test_saving_keeps_the_earlier_file_s_permissions(saved, chain_model):
    saved.chmod(0o640)
    chain_model.save(saved)
    assert saved.stat().st_mode & 0o777 == 0o640
