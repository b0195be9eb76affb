"""Every setting of every method, with its default. The command line builds its options from these."""

import difflib
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, ValidationError, ValidationInfo, field_validator

from sarlearn.errors import SarlearnError
from sarlearn.parameters import Parameters

SMALLEST_CHIP_SIZE, USUAL_CHIP_SIZE, LARGEST_CHIP_SIZE = 32, 64, 1024

Shadow = Literal["up", "right", "down", "left"]
MeasureName = Literal["coss", "nmis", "ssim"]

RepresentationName = Literal["templates", "texture", "learnt", "shape", "backbone", "custom"]
BUILT_IN_REPRESENTATIONS = ("templates", "texture", "learnt", "shape")
_BACKBONE = "A pretrained image model: its name on the Hugging Face hub, or its folder."

NetworkName = Annotated[
    Literal["compact", "aconvnet", "wrn-28-2", "none", "custom"],
    Field(description="The network. `graph` also works with `none`."),
]
Steps = Annotated[int | None, Field(ge=1, description="Optimiser steps in all. Every schedule scales with it.")]
BatchSize = Annotated[int, Field(ge=2, description="Chips of each kind in a step.")]
LearningRate = Annotated[float, Field(gt=0, description="The optimiser's highest learning rate.")]
WeightDecay = Annotated[float, Field(ge=0, description="AdamW's decoupled weight decay.")]
Schedule = Annotated[Literal["constant", "one-cycle"], Field(description="How the learning rate changes.")]
Dropout = Annotated[float, Field(ge=0, lt=1, description="Dropout before the network's last layer.")]
Scaling = Annotated[
    Literal["min-max", "rank"], Field(description="How pixels are prepared; `rank` also suppresses the clutter.")
]
AugmentationName = Annotated[
    Literal["none", "speckle", "gaussian", "translation", "pose", "azimuth"],
    Field(description="How training chips are varied."),
]
AverageWeights = Annotated[bool, Field(description="Make the model a moving average of the weights.")]
Preselect = Annotated[bool, Field(description="Before each epoch, reject the pool's least sure chips.")]
Gate = Annotated[bool, Field(description="In each step, count only the surest pseudo-labels.")]
Temperature = Annotated[float, Field(gt=0, description="Sharpening temperature of a guess; 1 is none.")]


class Settings(BaseModel):
    """What all methods share. The defaults are those of `supervised`."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    method: str = "supervised"
    network: NetworkName = "compact"
    steps: Steps = 600
    batch_size: BatchSize = 64
    seed: int = Field(default=0, ge=0, description="The same seed gives the same model on one machine.")
    learning_rate: LearningRate = 4e-3
    weight_decay: WeightDecay = 0.05
    schedule: Schedule = "one-cycle"
    dropout: Dropout = 0.0
    average_weights: AverageWeights = False
    mixed_precision: bool = Field(default=True, description="Train in bfloat16 where the hardware has it.")
    chip_size: int | None = Field(
        default=None,
        ge=SMALLEST_CHIP_SIZE,
        le=LARGEST_CHIP_SIZE,
        description="Pixels across a square that holds a target: 64, unless `rank` finds that another fits better.",
    )
    scaling: Scaling = "rank"
    augmentation: AugmentationName = "azimuth"
    shadow: Literal["auto"] | Shadow = Field(
        default="auto", description="Where shadows point in the labeled and unlabeled chips."
    )
    source_shadow: Literal["auto"] | Shadow = Field(
        default="auto", description="Where shadows point in the source chips."
    )
    source_mirror: Literal["auto", "yes", "no"] = Field(
        default="auto", description="Mirror the source chips left to right, once their shadows point up."
    )
    spacing: float | None = Field(
        default=None,
        gt=0,
        description="Metres per pixel in the labeled and unlabeled chips, if their files do not say.",
    )
    source_spacing: float | None = Field(
        default=None, gt=0, description="Metres per pixel in the source chips, if their files do not say."
    )
    keep_known: float = Field(
        default=0.95, gt=0, le=1, description="Share of known chips that `is_unknown` should let through."
    )
    parameters: Parameters = Field(default=Parameters(), description="The numbers inside the algorithms.")

    @property
    def input_side(self) -> int:
        """The side of the network's input. `rank` resamples any chip size to the usual one."""
        return (self.chip_size or USUAL_CHIP_SIZE) if self.scaling == "min-max" else USUAL_CHIP_SIZE


class GraphSettings(Settings):
    """The default method's. `steps=None` trains a network only where held-out chips show that it pays."""

    steps: Steps = None
    representation: tuple[RepresentationName, ...] | None = Field(
        default=None, min_length=1, description="Weigh only these representations, as in texture,shape."
    )
    backbone: str | None = Field(default=None, description=_BACKBONE, validate_default=True)
    brightness: bool = Field(default=True, description="Use absolute brightness where the labels show that it helps.")
    class_shares: Literal["even"] | dict[str, NonNegativeFloat] | None = Field(
        default=None, description="The pool's class shares, if known: `even`, or as in `t72=3,bmp2=1`."
    )

    @property
    def representations(self) -> tuple[str, ...]:
        named = self.representation or BUILT_IN_REPRESENTATIONS
        return tuple(dict.fromkeys([*named, *(["backbone"] if self.backbone else [])]))

    @field_validator("representation", mode="before")
    @classmethod
    def _read_names(cls, given: object) -> object:
        return [name.strip() for name in given.split(",")] if isinstance(given, str) else given

    @field_validator("backbone")
    @classmethod
    def _require_if_named(cls, given: str | None, info: ValidationInfo) -> str | None:
        if not given and "backbone" in (info.data.get("representation") or ()):
            raise ValueError("the representation `backbone` needs a model's name or folder")
        return given

    @field_validator("class_shares", mode="before")
    @classmethod
    def _read_shares(cls, given: object) -> object:
        if not isinstance(given, str) or "=" not in given:
            return given
        return {name.strip(): share for name, _, share in (item.rpartition("=") for item in given.split(","))}


class LinearProbeSettings(Settings):
    network: NetworkName = "none"
    backbone: str = Field(default="microsoft/resnet-18", description=_BACKBONE)


class GradualSettings(Settings):
    """The settings of the gradual adaptation paper. `steps=None` means its 500 epochs."""

    network: NetworkName = "aconvnet"
    steps: Steps = None
    batch_size: BatchSize = 256
    learning_rate: LearningRate = 1e-4
    weight_decay: WeightDecay = 0.0
    schedule: Schedule = "constant"
    dropout: Dropout = 0.2
    scaling: Scaling = "min-max"
    augmentation: AugmentationName = "speckle"

    augment_pool: bool = Field(default=True, description="Augment the pool's chips in a step, as the source's are.")
    alignment: bool = Field(default=True, description="Align the mean features of the two domains.")
    alignment_form: Literal["mean-square", "norm"] = Field(
        default="mean-square", description="The distance between mean features; `norm` is equation 3."
    )
    alignment_weight: float = Field(default=10.0, ge=0, description="Lambda, the weight of that distance.")
    self_training: bool = Field(default=True, description="Train on confident pseudo-labels after the warm-up.")
    warm_up_share: float = Field(default=0.6, gt=0, lt=1, description="Share of the steps in the warm-up.")
    gamma: float = Field(default=0.9, ge=0, lt=1, description="Confidence that a pseudo-label must exceed.")
    denoising: bool = Field(default=True, description="Drop pseudo-labels that the most similar chip disputes.")
    similarity: MeasureName = Field(default="ssim", description="The image similarity for denoising.")
    nmis_bins: int = Field(default=32, ge=2, le=256, description="Histogram bins of NMIS.")


class SemiSupervisedSettings(Settings):
    """The settings of the threshold filtering paper, for its method and those it is compared with."""

    network: NetworkName = "wrn-28-2"
    steps: Steps = 24_000
    batch_size: BatchSize = 32
    learning_rate: LearningRate = 2e-3
    weight_decay: WeightDecay = 0.02
    schedule: Schedule = "constant"
    average_weights: AverageWeights = True
    scaling: Scaling = "min-max"
    augmentation: AugmentationName = "pose"

    unlabeled_weight: float = Field(default=75.0, ge=0, description="Final weight of the loss on the pool.")
    light_guess: bool = Field(default=True, description="Guess a label from views that are varied only a little.")
    preselect: Preselect = False
    preselect_share: float = Field(
        default=0.5,
        ge=0,
        le=1,
        description="Ns, the surest chips that are always kept, as a share of the pool.",
    )
    preselect_threshold: float = Field(
        default=0.8, ge=0, le=1, description="Tau: any other chip above this confidence is kept too."
    )
    gate: Gate = False
    gate_threshold: float = Field(
        default=0.9, ge=0, le=1, description="Tau': the confidence that a guess must exceed in a step."
    )


class MixMatchSettings(SemiSupervisedSettings):
    mix_alpha: float = Field(default=0.2, gt=0, description="Mixing weights come from Beta(alpha, alpha).")
    temperature: Temperature = 0.5


class ScaSettings(MixMatchSettings):
    temperature: Temperature = 1.0


class ThresholdFilterSettings(ScaSettings):
    preselect: Preselect = True
    gate: Gate = True


DEFAULT_METHOD = "graph"
METHOD_SETTINGS: dict[str, type[Settings]] = {
    "graph": GraphSettings,
    "supervised": Settings,
    "linear-probe": LinearProbeSettings,
    "gradual": GradualSettings,
    "threshold-filter": ThresholdFilterSettings,
    "pi-model": SemiSupervisedSettings,
    "mean-teacher": SemiSupervisedSettings,
    "mixmatch": MixMatchSettings,
    "sca": ScaSettings,
}


class SettingChoices(TypedDict, total=False):
    """The settings as keyword arguments, for editors and type checkers. None takes the method's default."""

    steps: int | None
    batch_size: int | None
    seed: int | None
    learning_rate: float | None
    weight_decay: float | None
    schedule: Literal["constant", "one-cycle"] | None
    dropout: float | None
    average_weights: bool | None
    mixed_precision: bool | None
    chip_size: int | None
    scaling: Scaling | None
    augmentation: AugmentationName | None
    shadow: Literal["auto"] | Shadow | None
    source_shadow: Literal["auto"] | Shadow | None
    source_mirror: Literal["auto", "yes", "no"] | None
    spacing: float | None
    source_spacing: float | None
    keep_known: float | None
    parameters: Parameters | Mapping[str, Mapping[str, Any]] | None
    backbone: str | None
    brightness: bool | None
    class_shares: str | Mapping[str, float] | None
    augment_pool: bool | None
    alignment: bool | None
    alignment_form: Literal["mean-square", "norm"] | None
    alignment_weight: float | None
    self_training: bool | None
    warm_up_share: float | None
    gamma: float | None
    denoising: bool | None
    similarity: MeasureName | None
    nmis_bins: int | None
    unlabeled_weight: float | None
    light_guess: bool | None
    preselect: bool | None
    preselect_share: float | None
    preselect_threshold: float | None
    gate: bool | None
    gate_threshold: float | None
    mix_alpha: float | None
    temperature: float | None


class _OutsideSettings(Settings):
    model_config = ConfigDict(extra="allow")


def stored_settings(stored: Mapping[str, Any]) -> Settings:
    """A run's settings. Its method may be the user's own, which loading does not need."""
    return METHOD_SETTINGS.get(stored["method"], _OutsideSettings)(**stored)


def make_settings(choices: Mapping[str, Any], kind: type[Settings] | None = None) -> Settings:
    """The chosen method's defaults, overridden by the choices that are not None. `kind` is for a user's method."""
    given = {"method": DEFAULT_METHOD} | {name: value for name, value in choices.items() if value is not None}
    method = str(given["method"])
    if kind is None and method not in METHOD_SETTINGS:
        raise SarlearnError(f"There is no method {method!r}. Choose from {', '.join(METHOD_SETTINGS)}.")
    kind = kind or METHOD_SETTINGS[method]
    for name in sorted(given.keys() - kind.model_fields.keys()):
        raise SarlearnError(_misplaced(name, method, kind))
    try:
        return kind(**given)
    except ValidationError as error:
        name = str(error.errors()[0]["loc"][0])
        causes = ", or ".join(fault["msg"] for fault in error.errors() if fault["loc"][0] == name)
        raise SarlearnError(f"Setting {name} cannot be {given.get(name)!r}. {causes}.") from None


def _misplaced(name: str, method: str, own: type[Settings]) -> str:
    owners = [owner for owner, kind in METHOD_SETTINGS.items() if name in kind.model_fields]
    if owners:
        return f"Setting {name} belongs to {', '.join(owners)}, not to {method}. Drop it or change the method."
    close = difflib.get_close_matches(name, own.model_fields, n=1)
    remedy = f"Did you mean {close[0]}?" if close else "`sarlearn train --help` lists the settings."
    return f"There is no setting {name!r}. {remedy}"


def read_config(path: Path) -> dict[str, Any]:
    """Settings from a TOML file, whose keys are spelt as in Python or as on the command line."""
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise SarlearnError(f"Cannot read the settings in {path}: {error}. Give a UTF-8 TOML file.") from None
    return {name.replace("-", "_"): value for name, value in table.items()}
