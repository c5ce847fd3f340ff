"""The CPU time of each step that a large catalogue adds: reading, finding alike items, and placing cold ones."""

import argparse
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

import chebycf
from chebycf.kernels.threads import Workers, available_cores
from chebycf.progress import Reporter
from chebycf.ranker.content.description import Description
from chebycf.ranker.signals.alike import WIDTH


def products(n_items, rng):
    def words(name, n_values):
        return name + pd.Series(rng.zipf(1.3, n_items) % n_values).astype(str)

    return pd.DataFrame(
        {
            "sku": np.arange(n_items),
            "title": words("brand", 5000) + " " + words("kind", 2000) + " " + words("model", 100_000),
            "category": words("category ", 300),
            "tags": words("tag", 1000) + "|" + words("tag", 1000),
            "price": "$" + pd.Series(rng.lognormal(3, 1, n_items).round(2)).astype(str),
            "available": rng.choice(["yes", "no"], n_items),
        }
    )


@contextmanager
def step(name):
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    print(f"{name}: {time.perf_counter() - wall:.1f} s, with {time.process_time() - cpu:.1f} s of CPU", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=500_000)
    parser.add_argument("--dimensions", type=int, default=0, help="of a column of vectors")
    parser.add_argument("--data", help="not needed, as the catalogue is generated")
    arguments, rng = parser.parse_args(), np.random.default_rng(0)
    n_items, frame = arguments.items, products(arguments.items, rng)
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(source := Path(folder) / "products.csv", index=False)
        if arguments.dimensions:
            vectors = rng.standard_normal(n_items * arguments.dimensions, np.float32)
            source = pa.table(frame).append_column(
                "v", pa.FixedSizeListArray.from_arrays(vectors, arguments.dimensions)
            )
        with step("Reading"):
            catalogue = chebycf.read_catalogue(source)
    with step("Terms and vectors"):
        likeness = Description.of(n_items, catalogue.items, catalogue).likeness({})
    with step("Every item's nearest"):
        likeness.nearest(Workers(available_cores()), np.arange(n_items), rng.zipf(2, n_items), WIDTH)
    model = chebycf.fit(pd.DataFrame({"user": np.arange(10_000) // 10, "item": rng.integers(5000, size=10_000)}))
    with step("Adding nearly all as cold items"):
        model = chebycf.Model(model._fitted.with_catalogue(catalogue, model.machine, Reporter(False)), model.machine)
    for include_cold in False, True:
        model.recommend([0], include_cold=include_cold)
        with step(f"32 lists with include_cold={include_cold}"):
            model.recommend(range(32), include_cold=include_cold)


if __name__ == "__main__":
    main()
