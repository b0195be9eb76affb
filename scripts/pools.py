"""How `train` grows with the pool. The chips are simulated, so that none is a copy of another.

python scripts/pools.py 2700 27000 270000
"""

import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from measuring import print_table, progress
from timing import command, machine

import sarlearn

CLASSES, SIDE, AT_ONCE = 10, 64, 2700


def simulated(count, seed):
    return sarlearn.simulate_chips(count // CLASSES, CLASSES, "hard", seed, SIDE, azimuths=(0, 360))


def write_part(folder, number):
    np.save(folder / f"{number}.npy", simulated(AT_ONCE, 2 + number).images)


if __name__ == "__main__":
    rows, previous = [], None
    with tempfile.TemporaryDirectory() as scratch:
        folder, labeled, test = Path(scratch), simulated(100, 0), simulated(1000, 1)
        np.savez(folder / "labeled.npz", images=labeled.images, labels=labeled.labels)
        (folder / "pool").mkdir()
        for count in sorted(map(int, sys.argv[1:])):
            numbers = range(len(list((folder / "pool").iterdir())), count // AT_ONCE)
            with ProcessPoolExecutor() as workers:
                list(workers.map(partial(write_part, folder / "pool"), numbers))
            run = folder / f"run-{count}"
            cost = command("train", "--labeled", folder / "labeled.npz", "--unlabeled", folder / "pool", "--out", run)
            ratio, previous = f"{cost.seconds / previous:.1f}" if previous else "", cost.seconds
            accuracy = 100 * sarlearn.evaluate(sarlearn.load(run), test).accuracy
            rows.append([f"{count:,}", f"{cost.seconds:.1f} s", ratio, f"{cost.gigabytes:.2f} GB"])
            progress(*rows[-1], f"accuracy {accuracy:.1f}")
    print_table("Training on larger pools", ("Pool", "Whole command", "Ratio", "Memory"), rows, machine())
