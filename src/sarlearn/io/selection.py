"""Choosing chips by depression, serial number, class and domain."""

import re
from collections.abc import Iterable

from sarlearn.data.chips import Chips
from sarlearn.data.class_names import class_key
from sarlearn.data.metadata import Metadata, as_domain
from sarlearn.errors import SarlearnError

type Values = str | float | Iterable[str | float] | None
"""One value, several, or several in one text with commas between."""

_DEGREES = re.compile(r"(\d+(?:\.\d+)?)(?:\s*-\s*(\d+(?:\.\d+)?))?")


class ChipFilter:
    """A chip is chosen if it meets every condition. One that lacks a fact does not meet a condition on it.

    >>> standard = ChipFilter(depression="14-16", serial="BMP2:9563,T72:132")
    >>> standard.wants("t72_tank", Metadata(15.2, serial="812")), standard.wants("2S1", Metadata(15.2, serial="b01"))
    (False, True)
    """

    def __init__(
        self, depression: Values = None, serial: Values = None, classes: Values = None, domain: Values = None
    ) -> None:
        given = {"depression": depression, "serial": serial, "class": classes, "domain": domain}
        self.given = {name: values for name, value in given.items() if (values := _split(value))}
        self.depressions = [_degrees(text) for text in self.given.get("depression", [])]
        self.classes = {class_key(name) for name in self.given.get("class", [])}
        self.domains = {as_domain(name) for name in self.given.get("domain", [])}
        self.serials: dict[str, set[str]] = {}
        """By class. The empty name stands for every class that is not named."""
        for text in self.given.get("serial", []):
            name, _, number = text.rpartition(":")
            self.serials.setdefault(class_key(name), set()).add(_serial_key(number))

    def __bool__(self) -> bool:
        return bool(self.given)

    def __str__(self) -> str:
        return "; ".join(f"{name} {', '.join(values)}" for name, values in self.given.items())

    @property
    def needs_labels(self) -> bool:
        return bool(self.classes or self.serials.keys() - {""})

    def wants_domain(self, metadata: Metadata) -> bool:
        return not self.domains or metadata.domain in self.domains

    def wants(self, label: str | None, metadata: Metadata) -> bool:
        key = None if label is None else class_key(label)
        serials = self.serials.get(key or "") or self.serials.get("")
        angle = None if metadata.depression is None else round(metadata.depression)
        return (
            self.wants_domain(metadata)
            and (not self.classes or key in self.classes)
            and (not serials or (metadata.serial is not None and _serial_key(metadata.serial) in serials))
            and (not self.depressions or any(angle in degrees for degrees in self.depressions))
        )

    def apply(self, chips: Chips) -> Chips:
        rows = enumerate(zip(chips.labels, chips.metadata, strict=True))
        return chips.select(index for index, (label, metadata) in rows if self.wants(label, metadata))


def _split(values: Values) -> list[str]:
    if values is None:
        return []
    several = values if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    return [part.strip() for value in several for part in str(value).split(",") if part.strip()]


def _degrees(text: str) -> range:
    if not (match := _DEGREES.fullmatch(text)):
        raise SarlearnError(f"The depression cannot be {text!r}. Give degrees, such as 17 or 15,17 or 14-16.")
    low, high = sorted(round(float(end or match[1])) for end in match.groups())
    return range(low, high + 1)


def _serial_key(serial: str) -> str:
    return class_key(re.sub(r"^sn[_ -]?", "", serial.strip(), flags=re.IGNORECASE))
