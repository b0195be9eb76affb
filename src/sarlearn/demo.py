"""The demo: adaptation from one simulated domain to a harder one."""

from pathlib import Path

import PIL.Image

from sarlearn._runtime.files import atomically
from sarlearn.api import train
from sarlearn.data.chips import Chips
from sarlearn.data.simulator import simulate_chips
from sarlearn.evaluation.scoring import evaluate
from sarlearn.model.run_place import require_free
from sarlearn.scenes.simulator import simulate_scenes

_CLASSES = 5
_AZIMUTHS = (0.0, 360.0)


def run_demo(out: Path | None = None, device: str | None = None, steps: int = 400) -> dict[str, float]:
    """The accuracy without and with adaptation, on hard chips that no model has seen."""
    if out is not None:
        require_free(out)
    source = simulate_chips(5, _CLASSES, "clean", azimuths=_AZIMUTHS)
    pool = simulate_chips(120, _CLASSES, "hard", seed=1, azimuths=_AZIMUTHS)
    test = simulate_chips(60, _CLASSES, "hard", seed=2, azimuths=_AZIMUTHS)
    adapted = train(source, unlabeled=pool, steps=steps, device=device)
    models = {
        f"supervised, on {len(source)} clean chips": train(source, method="supervised", steps=steps, device=device),
        "graph, on the same": train(source, steps=steps, device=device),
        f"graph, with {len(pool)} unlabelled hard chips too": adapted,
    }
    if out is not None:
        with atomically(out) as draft:
            for name, chips in (("source", source), ("unlabeled", pool.without_labels()), ("test", test)):
                write_pictures(chips, draft / name)
            adapted.save(draft / "run")
            simulate_scenes(draft / "harbour")
    return {name: evaluate(model, test).accuracy for name, model in models.items()}


def write_pictures(chips: Chips, folder: Path) -> None:
    """Save simulated chips as PNG files, in one subfolder per class."""
    for image, label, digest in zip(chips.images, chips.labels, chips.hashes, strict=True):
        (folder / (label or "")).mkdir(parents=True, exist_ok=True)
        PIL.Image.fromarray(image).save(folder / (label or "") / f"{digest[:12]}.png")
