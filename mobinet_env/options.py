"""Validating settings against their type annotations, wherever they come from: Python, TOML or `key=value`."""

import dataclasses
import functools
import inspect
import json
import re
import tomllib
import typing
from collections.abc import Callable, Mapping
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError

from mobinet_env.errors import InputError, make_unknown_name_error

_SIZE = re.compile(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,2})?)\s*(?:([kKMGT])(i?))?B?\s*")


def parse_size(value: Any) -> Any:
    """Return a text such as "250k", "1.5MB" or "64KiB" as a number of bytes. Any other type is returned as it is."""
    if isinstance(value, bool):
        raise InputError("should be a number of bytes")
    if not isinstance(value, str):
        return value
    if not (match := _SIZE.fullmatch(value)):
        raise InputError("should be a number of bytes, with no unit or with k, M or G (powers of ten)")
    exponent = " KMGT".index((match[2] or " ").upper())
    size = Decimal(match[1]) * (1024 if match[3] else 1000) ** exponent
    return int(size) if size == int(size) else float(size)


def _parse_rate(value: Any) -> Any:
    return parse_size(value.removesuffix("/s") if isinstance(value, str) else value)


PositiveInt = Annotated[int, Field(ge=1, le=10**9)]
NonNegativeInt = Annotated[int, Field(ge=0, le=2**62)]
PositiveFloat = Annotated[float, Field(gt=0, allow_inf_nan=False)]
NonNegativeFloat = Annotated[float, Field(ge=0, allow_inf_nan=False)]
UnitFloat = Annotated[float, Field(ge=0, le=1)]
ByteCount = Annotated[int, Field(ge=1, le=10**15), BeforeValidator(parse_size)]
ByteRate = Annotated[PositiveFloat, BeforeValidator(_parse_rate)]


class Validated:
    """Base for dataclasses whose fields are converted to their annotated types, or refused in one line."""

    def __post_init__(self) -> None:
        hints = _get_type_hints(typing.cast(Any, type(self)))
        for field in dataclasses.fields(typing.cast(Any, self)):
            if (value := getattr(self, field.name)) is not field.default:
                object.__setattr__(self, field.name, validate_value(field.name, value, hints[field.name]))


def validate_value(name: str, value: Any, annotation: Any) -> Any:
    """Return `value` as the annotated type, or raise an `InputError` that names the setting `name`."""
    try:
        return _get_type_adapter(annotation).validate_python(value)
    except ValidationError as error:
        reason = error.errors()[0]["msg"].removeprefix("Value error, ").replace("Input should", "should")
        raise InputError(f"{name} {reason}, not {value!r}") from None


def call_with_options[Result](factory: Callable[..., Result], values: Mapping[str, Any], kind: str) -> Result:
    """Call `factory` with a user's keywords. An unknown one is reported as a `kind`, with the nearest valid name."""
    parameters = inspect.signature(factory).parameters
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        for name in values.keys() - parameters.keys():
            raise make_unknown_name_error(kind, name, parameters)
    for name, parameter in parameters.items():
        is_variadic = parameter.kind in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
        if parameter.default is parameter.empty and not is_variadic and name not in values:
            raise InputError(f"the {kind} {name!r} is required")
    return factory(**values)


def split_options(text: str) -> tuple[str, dict[str, Any]]:
    """Return `name,key=value,...` as the name and its options. Numbers, booleans and lists are read as JSON."""
    name, *parts = _split_at_commas(text)
    options: dict[str, Any] = {}
    for part in parts:
        key, separator, value = part.partition("=")
        if not separator:
            raise InputError(f"the option {part!r} in {text!r} needs the form key=value")
        set_once(options, key.strip().replace("-", "_"), _parse_value(value))
    return name.strip(), options


def set_once(settings: dict[str, Any], key: str, value: Any) -> None:
    """Set `settings[key]`, and refuse to replace a different value."""
    if settings.setdefault(key, value) is not value and settings[key] != value:
        raise InputError(f"{key} is given twice, as {settings[key]!r} and as {value!r}")


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def _split_at_commas(text: str) -> list[str]:
    """Split at the commas that are outside brackets and braces."""
    parts, start, depth = [], 0, 0
    for match in re.finditer(r"[][{},]", text):
        depth = max(0, depth + (match[0] in "[{") - (match[0] in "]}"))
        if match[0] == "," and not depth:
            parts.append(text[start : match.start()])
            start = match.end()
    return [*parts, text[start:]]


def _parse_value(text: str) -> Any:
    try:
        return json.loads(text.lower() if text.lower() in ("true", "false") else text)
    except ValueError:
        if text.startswith("[") and text.endswith("]"):  # A list with unquoted items, such as [500k,1M].
            return [_parse_value(item.strip()) for item in _split_at_commas(text[1:-1])]
        return text


@functools.cache
def _get_type_hints(cls: Any) -> dict[str, Any]:
    return typing.get_type_hints(cls, include_extras=True)


@functools.cache
def _get_type_adapter(annotation: Any) -> TypeAdapter[Any]:
    config = ConfigDict(arbitrary_types_allowed=True, coerce_numbers_to_str=True)
    return TypeAdapter(annotation, config=None if dataclasses.is_dataclass(annotation) else config)
