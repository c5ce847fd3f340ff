"""Race `read_events` against `pandas.read_csv` plus `factorize` on a generated log with text ids.

    python benchmarks/reading.py [--rows 10000000] [--repeats 3]

Each run is a fresh process, the two readers take turns, and imports are not timed. pandas only parses and
numbers the ids. `read_events` also sorts them, parses the times, orders the events and builds the matrix.
"""

import argparse
import multiprocessing
import resource
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

COLUMNS = {
    "ids alone": "",
    "epoch times": ", 1700000000 + hash(n + 3) % 30000000 AS timestamp",
    "ISO times": ", make_timestamp((1700000000 + hash(n + 3) % 30000000)::BIGINT * 1000000) AS timestamp",
}


def generate(path: Path, n_rows: int, more_columns: str) -> None:
    """Write rows in random order, with 20 a user and 100 an item on average, and some items far ahead."""
    import duckdb

    user = f"'u' || left(md5((hash(n) % {max(n_rows // 20, 1)})::VARCHAR), 12)"
    item = f"'sku-' || (pow(hash(n * 7 + 1) % 1000000 / 1e6, 2) * {n_rows // 100})::INT"
    duckdb.sql("SET enable_progress_bar = false")
    rows = duckdb.sql(f"SELECT {user} AS user_id, {item} AS item_id {more_columns} FROM range({n_rows}) t(n)")
    rows.write_csv(str(path))


def with_pandas(path: Path) -> tuple[float, int, int]:
    import pandas as pd

    start = time.perf_counter()
    frame = pd.read_csv(path)
    users, items = pd.factorize(frame["user_id"]), pd.factorize(frame["item_id"])
    return time.perf_counter() - start, len(users[1]), len(items[1])


def with_chebycf(path: Path) -> tuple[float, int, int]:
    import duckdb  # noqa: F401
    import pandas  # noqa: F401

    from chebycf import read_events

    start = time.perf_counter()
    events = read_events(path)
    return time.perf_counter() - start, len(events.users), len(events.items)


def measure(reader, path: Path) -> tuple[float, float, tuple[int, ...]]:
    seconds, *sizes = reader(path)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024), tuple(sizes)


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    print(f"{arguments.rows:,} rows; median time and highest peak memory of {arguments.repeats} runs\n")
    print(
        "| Log | pandas | read_events | Speed-up | pandas memory | read_events memory | Against a tenth of the rows |"
    )
    print("|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "events.csv"
        for name, more_columns in COLUMNS.items():
            in_new_process(generate, path, arguments.rows // 10, more_columns)
            tenth = statistics.median(in_new_process(with_chebycf, path)[0] for _ in range(arguments.repeats))
            in_new_process(generate, path, arguments.rows, more_columns)
            runs = [
                in_new_process(measure, reader, path)
                for _ in range(arguments.repeats)
                for reader in (with_pandas, with_chebycf)
            ]
            if len({sizes for _, _, sizes in runs}) > 1:
                sys.exit(f"The readers disagree on the numbers of users and items: {runs}")
            theirs, ours = (statistics.median(run[0] for run in runs[turn::2]) for turn in (0, 1))
            memory = " | ".join(f"{max(run[1] for run in runs[turn::2]):,.0f} MB" for turn in (0, 1))
            times = f"{theirs:.2f} s | {ours:.2f} s | {theirs / ours:.2f}x"
            print(f"| {name} | {times} | {memory} | {ours / tenth:.1f}x the time |", flush=True)


if __name__ == "__main__":
    main()
