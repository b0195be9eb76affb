"""HTML templates that hold their pictures, so that a page is one file."""

import base64
import io
from collections.abc import Callable
from typing import Any

import jinja2
import numpy as np
import PIL.Image
from numpy.typing import NDArray


def template(name: str, **filters: Callable[[Any], str]) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sarlearn.reports", "."), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"picture_address": _picture_address, **filters}
    return environment.get_template(name)


def data_address(kind: str, file: io.BytesIO) -> str:
    return f"data:{kind};base64,{base64.b64encode(file.getvalue()).decode()}"


def _picture_address(picture: NDArray[np.uint8]) -> str:
    PIL.Image.fromarray(picture).save(file := io.BytesIO(), "png")
    return data_address("image/png", file)
