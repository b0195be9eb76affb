"""Made the run folder that every later sarlearn must load. Format 1 is released, so do not run it again."""

import json
import shutil
from pathlib import Path

import numpy as np

import sarlearn


def main():
    folder = Path(__file__).parent / "format-1"
    shutil.rmtree(folder, ignore_errors=True)
    source, pool = sarlearn.simulate_chips(4, 2, "clean"), sarlearn.simulate_chips(4, 2, "hard", seed=1)
    model = sarlearn.train(source, unlabeled=pool, steps=60, batch_size=8, device="cpu")
    model.record.working_folder = None
    model.save(folder / "run")
    chips = np.stack(pool.images[::2])
    np.savez_compressed(folder / "chips.npz", chips)
    predictions = model.predict(chips)
    expected = {
        "probabilities": predictions.probabilities.tolist(),
        "unknown_score": predictions.unknown_score.tolist(),
    }
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")


# pytest imports this file, and must not renew the folder that it checks.
if __name__ == "__main__":
    main()
