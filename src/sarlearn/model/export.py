"""Writing a model as ONNX, for use where there is no PyTorch."""

import copy
import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import torch

from sarlearn._runtime.devices import torch_defaults
from sarlearn._runtime.files import Output
from sarlearn.errors import SarlearnError
from sarlearn.io.reading import PathLike
from sarlearn.model.trained import Model

_OPSET = 18
_ONNX = Output.marked("an ONNX model", b"\x08", b"\x10sarlearn_version")


@torch_defaults()
def export(model: Model, out: PathLike, keep_known: float | None = None) -> None:
    """Write one ONNX file that takes `chips` and gives `probabilities` and `unknown_score`.

    Args:
        keep_known: The share of known chips that the `unknown_threshold` in the metadata should let through.
    """
    if not (find_spec("onnx") and find_spec("onnxscript")):
        raise SarlearnError("Exporting needs ONNX. In sarlearn's folder, run: pip install '.[onnx]'")
    from onnxscript import optimizer

    _ONNX.require_place(Path(out))
    metadata = _metadata(model, keep_known)
    side, bands = 2 * max(model.module.windows(model.record.preparation)), model.record.bands.count
    example = torch.zeros(2, *([bands] if bands > 1 else []), side + 1, side + 3)
    free = {
        axis % example.dim(): torch.export.Dim(name) for axis, name in ((0, "batch"), (-2, "height"), (-1, "width"))
    }
    with _quietly():
        try:
            program = torch.onnx.export(
                copy.deepcopy(model.module).cpu(),
                (example,),
                input_names=["chips"],
                output_names=["probabilities", "unknown_score"],
                dynamic_shapes=(free,),
                opset_version=_OPSET,
                optimize=False,
                verbose=False,
            )
        except torch.onnx.OnnxExporterError as error:
            raise SarlearnError(
                f"PyTorch cannot write this model as ONNX. A network or a representation of your own must "
                f"not branch on values or fix the batch size. The cause: {error.__cause__ or error}"
            ) from error
    assert program is not None
    # The exporter's rewrite rules would take as long again, and a runtime applies its own.
    optimizer.fold_constants(program.model, onnx_shape_inference=True)
    optimizer.optimize(program.model, num_iterations=0)
    program.model.metadata_props.update(metadata)
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # Stack traces, which hold the paths of this machine.
    with _ONNX.writing(Path(out)) as draft:
        program.save(draft, external_data=False)


def _metadata(model: Model, keep_known: float | None) -> dict[str, str]:
    record = model.record
    conventions = {
        "input": f"float32, batch x {'bands x ' * (record.bands.count > 1)}height x width; pixel values as read, "
        "or magnitudes of complex ones; NaN where missing",
        "bands": record.bands.model_dump(),
        **record.preparation.model_dump(),
        "spacing": record.spacing,
    }
    return {
        "classes": json.dumps(record.classes),
        "unknown_threshold": repr(model.unknown_threshold(keep_known)),
        "keep_known": repr(keep_known or model.settings.keep_known),
        "conventions": json.dumps(conventions),
        "method": model.settings.method,
        "sarlearn_version": record.versions["sarlearn"],
    }


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter warns of its own internals, such as the lack of torchvision."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)
