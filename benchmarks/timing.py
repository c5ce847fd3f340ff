"""The clock, the memory gauge and the printed lines that the benchmarks share."""

import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from time import perf_counter

import numpy as np

N = 20


def timed(function, *arguments, **keywords):
    started = perf_counter()
    result = function(*arguments, **keywords)
    return perf_counter() - started, result


def milliseconds_in_turns(calls, rounds):
    """Return each call's mean time on a subject, in its median round. `rounds` holds each round's subjects.

    The calls take turns, so that a slow spell of the machine falls on all. The first round only warms up.
    """
    means = [[np.mean([timed(call, subject)[0] for subject in subjects]) for call in calls] for subjects in rounds]
    return 1e3 * np.median(means[1:], axis=0)


def peak_gibibytes():
    """`getrusage` would count the peak of the parent too."""
    return int(re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 2**20


def in_fresh_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def show(label, value, unit):
    print(f"  {label:<42}{value:9,.3f} {unit}", flush=True)


def compare(label, ours, theirs, unit):
    print(f"  {label:<42}{ours:9.3f} {unit:<3}against {theirs:8.3f} {unit:<3}{theirs / ours:7.2f}x", flush=True)


def show_accuracy(label, task, lists, note=""):
    """Print each metric with its standard error, and return the means."""
    users = task.measure(lists)
    figures = "  ".join(f"{name}@{task.n} {own.mean():.4f} ± {own.sem():.4f}" for name, own in users.items())
    print(f"  {label:<17}{figures}  {note}", flush=True)
    return users.mean()
