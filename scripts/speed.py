"""Whole commands and calls, side by side with an earlier version and with what a user would write instead.

python scripts/speed.py --data FOLDER --before OTHER_CHECKOUT/src [--avx2]
"""

import os
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

from measuring import datasets, options, print_table, progress
from timing import machine, timed

from sarlearn.benchmarks import tasks
from sarlearn.benchmarks.datasets import DataFolder, Datasets

AVX2 = {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}
AVX2 |= {"OPENBLAS_CORETYPE": "Haswell", "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR"}
SHIPS = '{"classes": "Bulk Carrier,Container Ship,Tanker"}'

OURS = """
import sys, sarlearn
labeled, unlabeled, test = (f"{sys.argv[1]}/{name}.csv" for name in ("labeled", "unlabeled", "test"))
sarlearn.train(labeled=labeled, unlabeled=unlabeled).predict(test)
"""
RESNET = """
import csv, pathlib, sys, numpy as np, PIL.Image, sklearn.linear_model, torch, transformers
network = transformers.AutoModel.from_pretrained("microsoft/resnet-18", local_files_only=True).eval()

@torch.no_grad()
def features(name):
    rows = list(csv.DictReader(open(f"{sys.argv[1]}/{name}.csv")))
    pictures = [PIL.Image.open(pathlib.Path(sys.argv[1], row["path"])) for row in rows]
    chips = torch.tensor(np.array(pictures, "f")).log1p()
    chips = torch.nn.functional.interpolate((chips[:, None] - 5) / 1.5, 224, mode="bilinear").expand(-1, 3, -1, -1)
    return torch.cat([network(part).pooler_output.flatten(1) for part in chips.split(32)]), [r["label"] for r in rows]

sklearn.linear_model.RidgeClassifier().fit(*features("labeled")).predict(features("test")[0])
"""
PREDICT = """
import sys, time, numpy as np, sarlearn
model, chips = sarlearn.load(sys.argv[1]), sarlearn.read_chips(sys.argv[2])
work = lambda: model.predict(chips)
if sys.argv[3:]:
    chips = np.array([image for image in chips.images if image.shape == (128, 128)], "f")
if sys.argv[3:] and sys.argv[3].endswith(".onnx"):
    import onnxruntime
    session = onnxruntime.InferenceSession(sys.argv[3])
    work = lambda: [session.run(None, {"chips": chips[at : at + 64]}) for at in range(0, len(chips), 64)]
seconds = []
for _ in range(4):
    start = time.perf_counter(); work(); seconds.append(time.perf_counter() - start)
print(np.median(seconds[1:]))
"""


def measure(arguments, folder):
    data, numbers, rows = datasets(arguments), count(), []
    splits = {
        "MSTAR, a pool of 1,260": tasks.open_set(data, 0, share=0.9),
        "MSTAR, a pool of 2,647": tasks.few_labels(data, 0, labels=10),
        "ships": tasks.own_few_labels(Datasets(DataFolder(arguments.data / "ships", False, SHIPS)), 0, 10),
        "land": tasks.own_few_labels(Datasets(DataFolder(arguments.data / "land")), 0, 10),
    }
    for name, split in splits.items():
        split.save(folder / name)

    def python(*line, before=False):
        environment = os.environ | (AVX2 if arguments.avx2 else {})
        environment |= {"PYTHONPATH": str(arguments.before)} if before else {}
        seconds, done = timed(lambda: subprocess.run([sys.executable, *line], env=environment, capture_output=True))
        if done.returncode and "missing" not in line:
            sys.exit(done.stderr.decode())
        return float(done.stdout) if PREDICT in line else seconds

    def train(name, out=None, before=False):
        given = [f"--{role}={folder / name / role}.csv" for role in ("labeled", "unlabeled")]
        given += ["--no-mixed-precision"] * arguments.avx2
        return python("-m", "sarlearn", "train", *given, f"--out={out or folder / str(next(numbers))}", before=before)

    def compare(work, peer, ours, theirs):
        own = statistics.median(ours() for _ in range(arguments.repeats))
        rows.append([work, f"{own:.2f} s", peer, f"{(other := theirs()):.2f} s", f"{other / own:.2f}"])
        progress(*rows[-1])

    small, large = list(splits)[:2]
    new, old, test = folder / "new", folder / "old", arguments.data / "mstar" / "15_DEG"
    for name in list(splits)[:3]:
        out = old if name == large else None
        compare(f"`train`: {name}", "Before", lambda n=name: train(n), lambda n=name, o=out: train(n, o, before=True))
    land = folder / "land"
    compare(
        "`train` and `predict` on land, as a script",
        "ResNet-18",
        lambda: python("-c", OURS, land),
        lambda: python("-c", RESNET, land),
    )
    with ThreadPoolExecutor(2) as both:
        compare("Two `train` commands at once", "One", lambda: max(both.map(train, [small] * 2)), lambda: train(small))
    train(large, new)
    calls = {
        "`Model.predict`": ("-c", PREDICT),
        "`predict`": ("-m", "sarlearn", "predict", f"--out={folder / 'p.csv'}"),
    }
    for name, line in calls.items():
        compare(
            f"{name} on 2,425 chips",
            "Before",
            lambda x=line: python(*x, new, test),
            lambda x=line: python(*x, old, test, before=True),
        )
    python("-m", "sarlearn", "export", new, f"--out={folder / 'model.onnx'}")
    on_arrays = "-c", PREDICT, new, test
    compare(
        "ONNX Runtime",
        "`Model.predict`",
        lambda: python(*on_arrays, str(folder / "model.onnx")),
        lambda: python(*on_arrays, "torch"),
    )
    mistake = "-m", "sarlearn", "train", "--labeled", "missing", "--out", folder / "never"
    compare("A mistaken path", "Before", lambda: python(*mistake), lambda: python(*mistake, before=True))
    notes = f"Ours are medians of {arguments.repeats}, and the peer's is one run. {machine()}"
    print_table("Side by side", ("Work", "Time", "Peer", "Its time", "Times faster"), rows, notes)


if __name__ == "__main__":
    parser = options(__doc__)
    parser.add_argument("--before", type=Path, required=True, help="The folder that holds the earlier package.")
    parser.add_argument("--avx2", action="store_true", help="Hold every library to AVX2, with no bfloat16.")
    parser.add_argument("--repeats", type=int, default=3)
    with tempfile.TemporaryDirectory() as scratch:
        measure(parser.parse_args(), Path(scratch))
