import multiprocessing
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from graphs import clustered
from pandas.testing import assert_frame_equal
from threadpoolctl import threadpool_info, threadpool_limits

import chebycf
from chebycf.kernels.threads import Workers
from chebycf.model.machine import Machine
from chebycf.spectral import spectrum


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_blas_runs_on_one_thread_and_gets_its_limit_back(monkeypatch):
    seen, solve = [], spectrum.largest_eigenpairs

    def watched(*arguments):
        seen.append(blas_threads())
        return solve(*arguments)

    monkeypatch.setattr(spectrum, "largest_eigenpairs", watched)
    matrix = clustered(600, 600, per_user=30)
    with threadpool_limits(4, "blas"):
        chebycf.fit(matrix, chebycf.ChebyCF(eta=8))
        assert blas_threads() == {4}
    before = blas_threads()
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda eta: chebycf.fit(matrix, chebycf.ChebyCF(eta=eta)), range(8, 14)))
    assert blas_threads() == before
    assert seen == [{1}] * 7


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_a_process_limited_to_one_core_starts_no_thread():
    script = """
import os, threading
os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
import chebycf, scipy.sparse
started, start = [], threading.Thread.start
threading.Thread.start = lambda thread: (started.append(thread.name), start(thread))
for threads in (None, 64):
    chebycf.fit(scipy.sparse.eye_array(200), threads=threads).recommend()
print(started)
"""
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "64"}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True) == "[]\n"


def test_eight_threads_get_the_serial_results(large_model):
    requests = [range(first, first + 35 + first % 7) for first in range(0, 1400, 50)]
    with ThreadPoolExecutor(8) as pool:
        frames = list(pool.map(large_model.recommend, requests))
    for users, frame in zip(requests, frames, strict=True):
        assert_frame_equal(frame, large_model.recommend(users), check_exact=True)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_scores_and_fits(large_model):
    expected = large_model.recommend()
    context = multiprocessing.get_context("fork")
    results = context.Queue()

    def work():
        results.put([large_model.recommend(), chebycf.fit(large_model.events, large_model.method).recommend()])

    child = context.Process(target=work, daemon=True)
    child.start()
    for frame in results.get(timeout=120):
        assert_frame_equal(frame, expected, check_exact=True)
    child.join()


def test_no_thread_outlives_a_call(large_model, monkeypatch):
    started, start = [], threading.Thread.start
    monkeypatch.setattr(threading.Thread, "start", lambda thread: (started.append(thread.name), start(thread)))
    chebycf.Model(large_model._fitted, Machine(threads=2)).recommend()
    assert any(name.startswith("chebycf") for name in started)
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("chebycf")]


def test_a_helper_s_error_reaches_the_caller():
    def work(tasks):
        if threading.current_thread() is not threading.main_thread():
            raise MemoryError

    workers = Workers(2)
    with pytest.raises(MemoryError):
        workers.share(work, 2)
    workers.close()
