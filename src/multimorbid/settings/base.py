"""How a setting is declared, checked and filled in from a preset."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import Field, dataclass, field, fields
from datetime import date
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal, Self, get_args, get_origin

import msgspec

from multimorbid.errors import InputError

Preset = Literal["hassaine", "faruqui"]


def setting(
    default: Any,
    help: str,
    *,
    low: float | None = None,
    high: float | None = None,
    path: bool = False,
    spaced: bool = False,
    check: Callable[[Any], object] | None = None,
    **presets: Any,
) -> Any:
    """Declare a setting: its default, help, bounds, whether it may name files, and its value under each preset.

    A tuple may be given as one item or, unless it holds paths, as text with commas. `check` raises
    `ValueError`, with advice, for a value or item that its type lets through. The items of a `spaced` one may also
    follow its option as separate words.
    """
    declared = {
        "help": help,
        "low": low,
        "high": high,
        "path": path,
        "spaced": spaced,
        "check": check,
        "presets": presets,
    }
    return field(default=default, metadata=declared)


def text_encoding(name: str) -> None:
    try:
        "".encode(name)
    except (LookupError, ValueError):
        raise ValueError("Name an encoding of text, such as utf-8, cp1252, latin-1 or utf-16.") from None


def option(name: str) -> str:
    return "--" + name.replace("_", "-")


def shown(value: Any) -> str:
    if isinstance(value, tuple | list):
        return ",".join(map(shown, value))
    return f"{value:g}" if isinstance(value, float) else str(value)


@dataclass(kw_only=True, repr=False, eq=False)
class Settings:
    """Base of each group of settings. An estimator inherits its group, which so becomes its parameters."""

    @classmethod
    def names(cls) -> list[str]:
        return [declared.name for declared in fields(cls)]

    @classmethod
    def from_preset(cls, preset: str | None, **given: Any) -> Self:
        """A paper's settings, or the defaults for `None`, with the `given` ones laid over them and checked."""
        if preset is not None and preset not in get_args(Preset):
            raise InputError(f"There is no preset {preset!r}. Choose from: {', '.join(get_args(Preset))}.")
        refuse_unknown(given, cls.names())
        presets = {declared.name: declared.metadata["presets"] for declared in fields(cls)}
        chosen = {name: values[preset] for name, values in presets.items() if preset in values}
        return cls(**cls(**(chosen | given)).checked())

    def checked(self) -> dict[str, Any]:
        """The values in their declared types. Raises `InputError` for one of the wrong type or out of bounds."""
        values = {}
        for declared in fields(self):
            value = _typed(declared, _plain(getattr(self, declared.name)))
            _check_bounds(declared.name, value, declared.metadata)
            _check_form(declared.name, value, declared.metadata["check"])
            values[declared.name] = value
        for why, names in self.without_effect(values).items():
            self.refuse_set(names, why, values)
        return values

    @staticmethod
    def without_effect(values: Mapping[str, Any]) -> dict[str, list[str]]:
        """The settings that these values leave with nothing to do, by the words that say why."""
        return {}

    def refuse_set(self, names: Iterable[str], why: str, values: Mapping[str, Any] | None = None) -> None:
        """Refuse any of these that the user must have set, since no default or preset has its value."""
        declared = {each.name: each for each in fields(self)}
        for name in names:
            usual = (declared[name].default, *declared[name].metadata["presets"].values())
            if (values or vars(self))[name] not in usual:
                raise InputError(f"{option(name)} has no effect {why}. Leave it out.")


@dataclass(kw_only=True, repr=False, eq=False)
class Seeded(Settings):
    seed: int = setting(0, "Seed of every random choice.", low=0, high=2**32 - 1)


def refuse_unknown(given: Mapping[str, Any], known: list[str]) -> None:
    for name in given:
        if name not in known:
            close = get_close_matches(name, known, n=1)
            raise InputError(f"There is no setting {name!r} here." + (f" Did you mean {close[0]!r}?" if close else ""))


def condition_named(typed: str, known: Mapping[str, str], name: str) -> str:
    """The condition that the setting `name` means, where `known` has each by its name and label. Case is free."""
    folded = {spelling.casefold(): each for spelling, each in known.items()}
    if found := known.get(typed) or folded.get(typed.casefold()):
        return found
    nearest = "; ".join(get_close_matches(typed, known, cutoff=0))
    raise InputError(f"{option(name)} names {typed!r}, which is no condition. The nearest: {nearest}.")


def split_names(typed: str | Iterable[str], known: Iterable[str]) -> list[str]:
    """The items of a typed list, parted at each comma that is not inside a `known` name. The longest name wins.

    `typed` may have been split at every comma already, as a setting is. An item may hold more than a name, as in
    `A->B`, `A@2` and `region=A`.
    """
    text = typed if isinstance(typed, str) else ",".join(typed)
    for name in sorted((name for name in known if "," in name), key=len, reverse=True):
        spelt = r"\s*,\s*".join(re.escape(part.strip()) for part in name.split(","))
        whole = rf"(?<![^,;|=>→])\s*{spelt}\s*(?=$|[,;|=@→]|->)"
        text = name.replace(",", "\0").join(re.split(whole, text, flags=re.IGNORECASE))
    return [item.strip().replace("\0", ",") for item in text.split(",") if item.strip()]


def _typed(declared: Field[Any], given: Any) -> Any:
    readings = [given]
    if is_several(declared) and isinstance(given, str | int | float | list):
        items = given if isinstance(given, list) else [given]
        items = items if declared.metadata["path"] else [part for item in items for part in _split(item)]
        readings = [items, *items] if len(items) == 1 else [items]  # One word may be a choice beside the tuple.
    for reading in readings:
        try:
            return msgspec.convert(reading, declared.type, strict=False)
        except msgspec.ValidationError:
            pass
    words = choices(declared.type)
    advice = declared.metadata["help"] + (f" It takes: {', '.join(words)}." if words else "")
    raise InputError(f"{option(declared.name)} cannot be {given!r}. {advice}")


def is_several(declared: Field[Any]) -> bool:
    return any(get_origin(kind) is tuple for kind in (declared.type, *get_args(declared.type)))


def choices(kind: Any) -> list[str]:
    """The words that a type allows, followed by "a number" if it takes one as well."""
    if get_origin(kind) is Literal:
        return [str(word) for word in get_args(kind)]
    words = [word for member in get_args(kind) for word in choices(member)]
    return [*words, "a number"] if words and {int, float} & set(get_args(kind)) else words


def _split(item: Any) -> list[Any]:
    """At commas. Among NAME=VALUE pairs, a comma inside a value stays."""
    if not isinstance(item, str):
        return [item]
    return [part.strip() for part in re.split(r",(?=[^,=]*=)" if "=" in item else ",", item) if part.strip()]


def _plain(value: Any) -> Any:
    """Paths, dates, NumPy values and ranges as built-in types, and a mapping as NAME=VALUE pairs."""
    if isinstance(value, Path | date):
        return str(value)
    if isinstance(value, dict):
        return [f"{name}={item}" for name, item in value.items()]
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    return value


def _check_form(name: str, value: Any, check: Callable[[Any], object] | None) -> None:
    for item in value if isinstance(value, tuple) else (value,):
        try:
            if check and item is not None:
                check(item)
        except ValueError as advice:
            raise InputError(f"{option(name)} cannot be {item!r}. {advice}") from None


def _check_bounds(name: str, value: Any, declared: Mapping[str, Any]) -> None:
    low, high = declared["low"], declared["high"]
    for number in value if isinstance(value, tuple) else (value,):
        if isinstance(number, int | float):
            if not math.isfinite(number):
                raise InputError(f"{option(name)} must be a finite number.")
            if low is not None and number < low:
                raise InputError(f"{option(name)} must be at least {low:,}, not {number:,}.")
            if high is not None and number > high:
                raise InputError(f"{option(name)} must be at most {high:,}, not {number:,}.")
