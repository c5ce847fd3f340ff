"""Time the fit and everyone's top 20 on large generated logs, with the peak memory, each in a process of its own.

python benchmarks/scale.py [CASE ...] [--filter] [--shrink 10] [--als-iterations 1]

Our clock starts at a Parquet file, and ALS's at its ready matrix.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from timing import N, compare, in_fresh_process, peak_gibibytes, show, timed
from workloads import shop_log, warm_up

import chebycf

# Users, items and events.
SMALL, LARGE, MILLION = (30_000, 45_000, 900_000), (300_000, 450_000, 9_000_000), (1_000_000, 100_000, 30_000_000)
USUAL_CASES = "tenfold", "tenfold-timed", "million"
CASES = *USUAL_CASES, "million-timed"
ALS_LISTS = 10_000


def everyone(path, method, has_times):
    """Return the seconds to fit and to list for every user, and the peak memory."""
    warm_up(method, times=[has_times])
    fit_seconds, model = timed(chebycf.fit, path, method, progress=False)
    info = model.info()
    print(f"  {info['users']:,} users and {info['items']:,} items have {info['pairs']:,} pairs")
    show("Fit", fit_seconds, "s")
    seconds, _ = timed(model.recommend, n=N, progress=False)
    show("All lists", seconds, "s")
    show("Peak memory", peak_gibibytes(), "GiB")
    return fit_seconds + seconds, peak_gibibytes()


def everyone_by_als(path, iterations):
    """Its lists all cost the same, and so do its iterations. Those that are not run count as the quickest that is."""
    from als import ITERATIONS, Numbered, fit_als

    user_items, laps = Numbered(pd.read_parquet(path, columns=["user_id", "item_id"])).matrix, []
    fit_seconds, model = timed(fit_als, user_items, iterations, lambda _, seconds, __: laps.append(seconds))
    fit_seconds += (ITERATIONS - iterations) * min(laps)
    show(f"ALS's fit, from {iterations} of {ITERATIONS} iterations", fit_seconds, "s")
    users = np.arange(min(ALS_LISTS, user_items.shape[0]))
    seconds = timed(model.recommend, users, user_items[users], N)[0] * user_items.shape[0] / len(users)
    show(f"ALS's lists, from {len(users):,} users", seconds, "s")
    show("ALS's peak memory", peak_gibibytes(), "GiB")
    return fit_seconds + seconds


def run(case, path, arguments):
    has_times, method = case.endswith("-timed"), chebycf.ChebyCF() if arguments.filter else None

    def measured(sizes):
        sizes = [size // arguments.shrink for size in sizes]
        print("\n{}: drawn from {:,} users and {:,} items, {:,} events".format(case, *sizes), flush=True)
        shop_log(*sizes, has_times=has_times).to_parquet(path)
        return in_fresh_process(everyone, path, method, has_times)

    if case.startswith("million"):
        seconds, _ = measured(MILLION)
        als_seconds = in_fresh_process(everyone_by_als, path, arguments.als_iterations)
        compare("Fit and all lists; ALS, scaled up", seconds, als_seconds, "s")
    else:
        small, large = measured(SMALL), measured(LARGE)
        time, memory = np.divide(large, small)
        print(f"  Ten times the users, items and events take {time:.1f}x the time and {memory:.1f}x the memory")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    names = f"of {', '.join(CASES)}; the default is all but the last"
    parser.add_argument("cases", nargs="*", choices=CASES, metavar="CASE", help=names)
    parser.add_argument("--filter", action="store_true", help="fit ChebyCF() in place of the default model")
    parser.add_argument("--shrink", type=int, default=1, help="divide the logs' sizes by this")
    parser.add_argument("--als-iterations", type=int, default=1, help="how many of its 15 to time")
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        for case in arguments.cases or USUAL_CASES:
            run(case, Path(folder) / "log.parquet", arguments)


if __name__ == "__main__":
    main()
