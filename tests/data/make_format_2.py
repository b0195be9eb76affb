"""Made the runs of format 2 that every later sarlearn must load. Do not run it again."""

import contextlib
import json
import tempfile
from pathlib import Path

import numpy as np
import rasterio

import sarlearn


def main():
    folder = Path(__file__).parent / "format-2"
    folder.mkdir()
    vehicles = sarlearn.simulate_chips(8, 2, "hard", seed=1)
    small = {"templates": {"lengths": (8, 40), "coarse_length": 24}, "scenes": {"width": 8, "crop_side": 64}}
    model = sarlearn.train(
        labeled=vehicles.select(range(0, 16, 3)), unlabeled=vehicles, network="none", parameters=small
    )
    model.record.working_folder = None
    model.save(folder / "vehicles")
    chips = np.stack(sarlearn.simulate_chips(3, 2, "hard", seed=2).images)
    np.savez_compressed(folder / "chips.npz", chips)
    predictions = model.predict(chips)

    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        sarlearn.simulate_scenes("data", count=4, annotated=3, size=240, targets=4, classes=2)
        detector = sarlearn.train_detector("data/scenes", "data/annotations.geojson", steps=400, parameters=small)
        with rasterio.open("data/scenes/scene-4.tif") as scene:
            profile = scene.profile | {"dtype": "uint8", "compress": "deflate"}
            with rasterio.open(folder / "scene.tif", "w", **profile) as file:
                file.write(scene.read().round())
    detector.model.record.working_folder = None
    detector.save(folder / "scenes")
    expected = {
        "probabilities": predictions.probabilities.tolist(),
        "unknown_score": predictions.unknown_score.tolist(),
        "detections": [
            [*row.box, row.score, row.confidence] for row in sarlearn.detect(detector, folder / "scene.tif")
        ],
    }
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")


# pytest imports this file, and must not renew the folder that it checks.
if __name__ == "__main__":
    main()
