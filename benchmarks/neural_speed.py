"""`bilstm` against the plain way to train the same network: 8 epochs over every window, in batches of 128.

Both learn from the holdout split's training cases. casecast's time is all of `Forecaster.fit`; the plain loop's is the
loop alone, with PyTorch's own optimiser and its default threads.
"""

import argparse
import statistics
import time

import numpy as np
import torch

from benchmarks.common import BPIC2020, public_log, show
from casecast import EventLog, Forecaster
from casecast.models.neural.bilstm import BiLstm
from casecast.models.neural.training import built, device_named, tensors
from casecast.models.neural.windows import Windows
from casecast.progress import muted
from casecast.survival.history import History
from casecast.validation import splits

EPOCHS, BATCH = 8, 128


def every_window(log: EventLog, model: BiLstm) -> dict[str, np.ndarray]:
    history = History.of(log, log.events["timestamp"].max(), all_closed=True)
    following = np.where(log.followed, np.roll(log.codes(model.activities), -1), len(model.activities))
    return Windows(log, model.activities, model.length).at(np.arange(len(log))) | {
        "labels": following[:, None],
        "times": history.wait[:, None],
        "counts": np.column_stack([np.ones(len(log)), log.followed]),
    }


def plain_loop(model: BiLstm, log: EventLog, device: torch.device, clock) -> tuple[torch.nn.Module, float]:
    network, examples = built(model.network).to(device), tensors(every_window(log, model), device)
    optimiser, random = torch.optim.NAdam(network.parameters(), model.rate), torch.Generator().manual_seed(0)
    began = clock()
    for _ in range(EPOCHS):
        for chosen in torch.randperm(len(log), generator=random).split(BATCH):
            optimiser.zero_grad()
            network.loss(**{name: array[chosen] for name, array in examples.items()}).sum(dim=1).mean().backward()
            optimiser.step()
    return network.cpu().eval(), clock() - began


def race(name: str, device: str, clock) -> dict:
    [trial] = splits.holdout(public_log(name).with_attributes([]))
    began = clock()
    with muted():
        moment = trial.given.events["timestamp"].max()
        model = Forecaster(BiLstm(device=device)).fit(trial.given, as_of=moment, all_closed=True).model
    seconds = clock() - began
    network, plain_seconds = plain_loop(model, trial.given, device_named(device), clock)
    asked = every_window(trial.asked, model)
    with torch.no_grad():
        plain = network(window=torch.tensor(asked["window"]))[0].numpy()
    ours = model.run(window=asked["window"])[0]
    return {
        "log": name,
        "accuracy": (ours.argmax(axis=1) == asked["labels"][:, 0]).mean(),
        "plain accuracy": (plain.argmax(axis=1) == asked["labels"][:, 0]).mean(),
        "seconds": seconds,
        "plain seconds": plain_seconds,
        "speedup": plain_seconds / seconds,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="*", default=BPIC2020)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--cpu-time", action="store_true", help="measure processor time, for a busy machine")
    options = parser.parse_args()
    rows = [
        race(name, options.device, time.process_time if options.cpu_time else time.perf_counter)
        for name in options.logs
    ]
    show(rows)
    print(f"Speedup, geometric mean: {statistics.geometric_mean(row['speedup'] for row in rows):.1f}")


if __name__ == "__main__":
    main()
