"""The demo: adaptation from one simulated domain to a harder one."""

from pathlib import Path

import PIL.Image

from sarlearn.analysis.evaluation import evaluate
from sarlearn.api import train
from sarlearn.chips.collection import Chips
from sarlearn.chips.simulator import simulate_chips
from sarlearn.files import atomically
from sarlearn.model.run_folder import require_free

_CLASSES = 5


def run_demo(out: Path | None = None, device: str | None = None, steps: int = 400) -> dict[str, float]:
    """The accuracy without and with adaptation, on hard chips that neither model has seen."""
    if out is not None:
        require_free(out)
    source = simulate_chips(20, _CLASSES, "clean")
    pool = simulate_chips(80, _CLASSES, "hard", seed=1)
    test = simulate_chips(60, _CLASSES, "hard", seed=2)
    plain = train(source, method="supervised", steps=steps, device=device)
    adapted = train(source, unlabeled=pool, steps=steps, device=device)
    if out is not None:
        with atomically(out) as draft:
            for name, chips in (("source", source), ("unlabeled", pool.without_labels()), ("test", test)):
                write_pictures(chips, draft / name)
            adapted.save(draft / "run")
    return {
        "labelled clean chips": evaluate(plain, test).accuracy,
        "those, and unlabelled hard chips": evaluate(adapted, test).accuracy,
    }


def write_pictures(chips: Chips, folder: Path) -> None:
    """Save simulated chips as PNG files, in one subfolder a class."""
    for image, label, digest in zip(chips.images, chips.labels, chips.hashes, strict=True):
        (folder / (label or "")).mkdir(parents=True, exist_ok=True)
        PIL.Image.fromarray(image).save(folder / (label or "") / f"{digest[:12]}.png")
