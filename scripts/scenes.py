"""Detection on SSDD, on mosaics of MSTAR chips, and on one scene of Sentinel-1's size.

python scripts/scenes.py ssdd --data FOLDER [--annotated 50]
python scripts/scenes.py mosaic --data FOLDER
python scripts/scenes.py speed --run RUN --run RUN ...
"""

import json
import tempfile
from pathlib import Path

import numpy as np
import rasterio
import tifffile
from measuring import budget, datasets, options, print_table, progress, seeds, spread
from rasterio.transform import from_origin
from timing import command, machine

import sarlearn
from sarlearn.benchmarks import tasks
from sarlearn.benchmarks.robustness import bare_clutter
from sarlearn.data.simulator import simulate_ground
from sarlearn.evaluation.segmentation import find_target

TILE, TILES_ACROSS, MOSAICS, TARGET_SHARE = 128, 12, 10, 0.3
HEIGHT, WIDTH, STRIP = 17_000, 25_000, 1000


def percentages(results, *names):
    return [spread([100 * getattr(result, name) for result in results]) for name in names]


def ssdd(arguments, folder):
    data, rows = arguments.data / "ssdd", []
    coco = json.loads((data / "train.json").read_bytes())

    def score(run):
        return sarlearn.evaluate_detector(run, data / "test", data / "test.json", quiet=True)

    figures = ("average_precision", "average_precision_iou50", "precision", "recall", "mean_score")
    rows.append(["None: CFAR alone", *percentages([score(sarlearn.Detector())], *figures), ""])
    for count in arguments.annotated or [50]:
        results, seconds = [], []
        for seed in seeds(arguments):
            images = np.random.default_rng(seed).permutation(coco["images"])[:count].tolist()
            marks = [each for each in coco["annotations"] if each["image_id"] in {image["id"] for image in images}]
            (folder / "some.json").write_text(json.dumps(coco | {"images": images, "annotations": marks}))
            run = folder / f"run-{count}-{seed}"
            given = "--scenes", data / "train", "--annotations", folder / "some.json", "--seed", seed, "--out", run
            steps = ["--steps", arguments.steps] if arguments.steps else []
            seconds.append(command("train", *given, *steps, "--device", arguments.device).seconds)
            results.append(score(run))
            progress(count, seed, seconds[-1], results[-1])
        rows.append([str(count), *percentages(results, *figures), spread(seconds, 0)])
    header = ("Annotated scenes", "Centre hits", "IoU of 0.5", "Precision", "Recall", "Mean score", "Training, s")
    print_table("Average precision on SSDD's test scenes", header, rows, budget(arguments), machine())


def write_mosaics(chips, folder, random):
    """Tiles of bare clutter and of targets, at one clutter level. Returns their annotations."""
    lines, order = ["scene,label,xmin,ymin,xmax,ymax"], iter(random.permutation(len(chips)))
    for number in range(MOSAICS):
        mosaic = np.zeros((TILE * TILES_ACROSS,) * 2, np.float32)
        for top, left in TILE * np.indices((TILES_ACROSS,) * 2).reshape(2, -1).T:
            image, label = chips.images[at := next(order)], chips.labels[at]
            down, across = ((side - TILE) // 2 for side in image.shape)
            tile = image[down : down + TILE, across : across + TILE]
            if random.random() < TARGET_SHARE:
                rows, columns = np.add(np.nonzero(find_target(tile)), [[top], [left]])
                lines.append(f"{number},{label},{columns.min()},{rows.min()},{columns.max() + 1},{rows.max() + 1}")
            else:
                tile = bare_clutter(tile, random)
            mosaic[top : top + TILE, left : left + TILE] = tile / np.median(tile)
        tifffile.imwrite(folder / f"{number}.tif", mosaic)
    (folder / "truth.csv").write_text("\n".join(lines))
    return folder / "truth.csv"


def mosaic(arguments, folder):
    rows = []
    for name, pool in (("The rest of 17°", None), ("None", 0)):
        results = []
        for seed in seeds(arguments):
            split = tasks.few_labels(datasets(arguments), seed, labels=5, pool=pool)
            model = sarlearn.train(**split.for_training(), seed=seed, device=arguments.device, quiet=True)
            truth = write_mosaics(split.test.in_content_order(), folder, np.random.default_rng(seed))
            results.append(sarlearn.evaluate_detector(model, folder, truth, quiet=True))
            progress(name, seed, results[-1])
        named, false = [100 * r.recall * r.accuracy for r in results], [100 * (1 - r.precision) for r in results]
        rows.append([name, *percentages(results, "recall"), spread(named), spread(false)])
    header = ("Pool", "Found", "Found and named", "False alarms")
    print_table("MSTAR at 15° in mosaics, from five labels per class", header, rows, budget(arguments))


def speed(arguments, folder):
    """A 16-bit scene in strips, as Sentinel-1's are, with 2,550 simulated ships."""
    sea = (100 * simulate_ground("ships", STRIP, 6, 3, np.random.default_rng(0)).pixels[0]).astype(np.uint16)
    place = {"crs": "EPSG:32631", "transform": from_origin(400_000, 5_800_000, 10, 10)}
    with rasterio.open(folder / "large.tif", "w", "GTiff", WIDTH, HEIGHT, 1, dtype="uint16", **place) as file:
        for top in range(0, HEIGHT, STRIP):
            file.write(np.tile(sea, WIDTH // STRIP), 1, window=((top, top + STRIP), (0, WIDTH)))
    rows = []
    for run in arguments.run:
        cost = command("detect", run, folder / "large.tif", "--out", folder / "found.geojson", "--device=cpu")
        count = len(json.loads((folder / "found.geojson").read_bytes())["features"])
        rate = HEIGHT * WIDTH / cost.seconds / 1e6
        rows.append([run.name, f"{cost.seconds:.1f} s", f"{rate:.0f}", f"{cost.gigabytes:.2f} GB", f"{count:,}"])
    header = ("Run", "Whole command", "Megapixels per second", "Memory", "Detections")
    print_table(f"A scene of {WIDTH:,} x {HEIGHT:,} pixels", header, rows, machine())


if __name__ == "__main__":
    parser, parts = options(__doc__, seeds=3), {part.__name__: part for part in (ssdd, mosaic, speed)}
    parser.add_argument("part", choices=parts)
    parser.add_argument("--annotated", type=int, action="append", help="Annotated scenes, of SSDD's 301.")
    parser.add_argument("--run", type=Path, action="append", help="A run to time.")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        parts[given.part](given, Path(scratch))
