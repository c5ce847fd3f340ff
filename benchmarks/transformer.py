"""Race `fit` with no settings against RecTools' SASRec on a next-item task, for time and accuracy in one run.

python benchmarks/transformer.py --data FOLDER [beauty | sports] [--minutes 3] [--epochs 200]

It needs `rectools[torch]`. SASRec trains until the first of the two caps, and the output says how far it came.
"""

import argparse
import warnings
from datetime import timedelta
from pathlib import Path
from time import perf_counter

import pandas as pd
from pytorch_lightning import Callback, Trainer, seed_everything
from rectools.dataset import Dataset
from rectools.models import SASRecModel
from tasks import LOGS
from timing import compare, show_accuracy, timed
from workloads import warm_up

# Smaller than its defaults, which spend a CPU's time on padding: these users have about nine items each.
SETTINGS = {"n_factors": 64, "n_heads": 2, "session_max_len": 20, "loss": "softmax", "lr": 0.003}


class EpochLines(Callback):
    def on_train_start(self, *_):
        self.started = perf_counter()

    def on_train_epoch_end(self, trainer, _):
        epochs = trainer.global_step / trainer.num_training_batches
        print(f"  {epochs:.1f} epochs after {perf_counter() - self.started:.0f} s", flush=True)


def dataset(*parts):
    rows = pd.concat(parts, ignore_index=True)
    return Dataset.construct(rows.assign(weight=1.0, datetime=pd.to_datetime(rows.index, unit="s")))


def run_sasrec(log, minutes, epochs):
    """Return the seconds to fit, the seconds to list, the lists and the epochs that it trained for."""

    def trainer():
        quiet = dict.fromkeys(("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"), False)
        caps = {"max_time": timedelta(minutes=minutes), "max_epochs": epochs}
        return Trainer(accelerator="cpu", callbacks=[EpochLines()], **caps, **quiet)

    seed_everything(0, verbose=False)
    model = SASRecModel(get_trainer_func=trainer, recommend_torch_device="cpu", **SETTINGS)
    fit_seconds, _ = timed(model.fit, dataset(log.train))
    histories = dataset(log.train, log.task.request["recent"])
    seconds, lists = timed(
        model.recommend, log.task.users, histories, log.task.n, True, on_unsupported_targets="ignore"
    )
    return fit_seconds, seconds, lists, model.fit_trainer.global_step / model.fit_trainer.num_training_batches


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("log", nargs="?", choices=("beauty", "sports"), default="beauty")
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds amazon-beauty/")
    parser.add_argument("--minutes", type=float, default=3, help="the longest that SASRec may train")
    parser.add_argument("--epochs", type=int, default=200, help="the most epochs that it may train for")
    arguments = parser.parse_args()
    log = LOGS[arguments.log](arguments.data)
    print(f"{arguments.log}: {len(log.train):,} train rows, {len(log.task.users):,} users", flush=True)
    warm_up(None, times=[True])
    fit_seconds, model = timed(log.fit)
    seconds, lists = timed(log.task.ask, model)
    ours = show_accuracy("chebycf", log.task, lists, f"fit {fit_seconds:.1f} s, lists {seconds:.1f} s")
    print(f"  SASRec({SETTINGS}), capped at {arguments.minutes:g} minutes or {arguments.epochs} epochs", flush=True)
    with warnings.catch_warnings(action="ignore"):
        their_fit, their_seconds, lists, epochs = run_sasrec(log, arguments.minutes, arguments.epochs)
    theirs = show_accuracy("SASRec", log.task, lists, f"fit {their_fit:.1f} s, lists {their_seconds:.1f} s")
    compare("Fit and all lists; SASRec", fit_seconds + seconds, their_fit + their_seconds, "s")
    print(f"  Our NDCG is {ours['ndcg'] / theirs['ndcg']:.2f} times its NDCG after {epochs:.1f} epochs.")
    print("  A cap ended its training, so with longer it may score higher.")


if __name__ == "__main__":
    main()
