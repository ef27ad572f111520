"""The settings of one run: layered files, run arrays, namespaces, typed values, and the list of problems."""

import decimal
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from mobinet_env.errors import InputError
from mobinet_env.scenario.one.properties import Entry, load_properties

DEFAULTS_FILE_NAME = "default_settings.txt"
MAX_SECTION_COUNT = 10_000  # Of groups, interfaces, event sources, map files or reports.
MAX_INTEGER = 2**31 - 1
_MAX_PROBLEM_COUNT = 200
_MULTIPLIERS = {"": 1, "k": 10**3, "M": 10**6, "G": 10**9, "kiB": 2**10, "MiB": 2**20, "GiB": 2**30}
_NUMBER = re.compile(r"([-+]?+(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:[eE][-+]?+[0-9]{1,3})?+)\s*+([kMG](?:iB)?)?")


class SettingsError(InputError):
    """All problems of a settings file, one line each."""

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = list(problems)

    def __str__(self) -> str:
        return "\n".join(self.problems)


class Settings:
    """The settings of one run of a batch.

    Args:
        files: Settings files; later ones override earlier ones, and all override `default_settings.txt`.
        run_index: Selects the item of each run array `[a; b; c]`. It counts from 0.
        overrides: Keys and values that override all files.
        directory: The working directory, in which `default_settings.txt` and relative paths are looked up.
            What it lacks is looked up beside the settings file.
    """

    def __init__(
        self,
        files: Sequence[str | Path],
        run_index: int = 0,
        overrides: Mapping[str, object] | None = None,
        directory: str | Path = ".",
    ) -> None:
        self.files, self.run_index, self.directory = [Path(file) for file in files], run_index, Path(directory)
        self.notes: list[str] = []
        self._problems: dict[str, None] = {}
        layers = [load_properties(path) for path in (*self._find_defaults(), *self.files)]
        layers.append({key: Entry(key, str(value), "overrides", 0) for key, value in (overrides or {}).items()})
        self._entries = {key: entry for layer in layers for key, entry in layer.items()}
        self._layer_indices = {key: index for index, layer in enumerate(layers) for key in layer}

    def _find_defaults(self) -> list[Path]:
        if (path := self.directory / DEFAULTS_FILE_NAME).is_file():
            return [path]
        if (path := self.files[0].parent / DEFAULTS_FILE_NAME).is_file():
            self.add_note(f"the working directory has no {DEFAULTS_FILE_NAME}, so {path} is used")
            return [path]
        return []

    def find_entry(self, *keys: str) -> Entry | None:
        """Return this run's entry for the first of `keys` that has a non-empty value."""
        entries = [self._select_run_value(self._entries[key]) for key in keys if key in self._entries]
        entries = [entry for entry in entries if entry.value]
        if len(entries) > 1:
            specific, general = entries[:2]
            is_general_later = self._layer_indices[specific.key] < self._layer_indices[general.key]
            if is_general_later and general.line_number and specific.value != general.value:
                self.add_note(
                    f"{specific.key} = {specific.value} ({specific.location}) takes precedence over the later"
                    f" {general.key} = {general.value} ({general.location}), as in The ONE"
                )
        return entries[0] if entries else None

    def list_values(self) -> tuple[str, ...]:
        """Return this run's value of every key. Runs of one batch with equal values are identical."""
        return tuple(self._select_run_value(entry).value for entry in self._entries.values())

    def _select_run_value(self, entry: Entry) -> Entry:
        if not (len(entry.value) > 2 and entry.value.startswith("[") and entry.value.endswith("]")):
            return entry
        items = entry.value[1:-1].rstrip(";").split(";")
        return entry._replace(value=items[self.run_index % len(items)].strip())

    def get_section(self, *namespaces: str) -> Section:
        """Return the keys under the first of `namespaces`, with the others as fallbacks."""
        return Section(self, namespaces)

    def add_note(self, note: str) -> None:
        """Record something that the user should know, once."""
        if note not in self.notes:
            self.notes.append(note)

    @contextmanager
    def collect_problems(self) -> Iterator[None]:
        """Record an `InputError` of the block, and continue after the block."""
        try:
            yield
        except SettingsError:
            raise
        except InputError as error:
            self.add_problem(error)

    def add_problem(self, error: InputError) -> None:
        """Record `error` for `raise_problems`, once."""
        self._problems[" ".join(str(error).split())] = None
        if len(self._problems) >= _MAX_PROBLEM_COUNT:
            raise SettingsError(*self._problems, f"stopped after {_MAX_PROBLEM_COUNT} problems")

    def raise_problems(self) -> None:
        """Raise a `SettingsError` if any problem was recorded."""
        if self._problems:
            raise SettingsError(*self._problems)


class Section:
    """Typed access to the keys of a namespace. A getter without a `default` requires its key."""

    def __init__(self, settings: Settings, namespaces: tuple[str, ...]) -> None:
        self.settings, self.namespaces = settings, namespaces

    def __contains__(self, name: str) -> bool:
        return self.settings.find_entry(*self._get_keys(name)) is not None

    def _get_keys(self, name: str) -> list[str]:
        return [f"{namespace}.{name}" for namespace in self.namespaces]

    def get_entry(self, name: str) -> Entry:
        """Return the entry of `name`, or raise InputError if it is missing."""
        if entry := self.settings.find_entry(*self._get_keys(name)):
            return entry
        raise InputError(f"{self.settings.files[-1]}: the setting {' or '.join(self._get_keys(name))} is missing")

    def make_error(self, name: str, problem: object) -> InputError:
        """Return an error that gives the file, line, key and value of `name`, and then `problem`."""
        entry = self.get_entry(name)
        value = entry.value if len(entry.value) <= 80 else f"{entry.value[:80]}..."
        return InputError(f"{entry.location}: {entry.key} = {value}: {problem}")

    @contextmanager
    def locate_errors(self, name: str) -> Iterator[None]:
        """Prefix an `InputError` of the block with the location of `name`."""
        try:
            yield
        except InputError as error:
            raise self.make_error(name, error) from None

    def refuse_setting(self, name: str, feature: str) -> None:
        """Record that `name` asks for the unsupported `feature`."""
        self.settings.add_problem(self.make_error(name, f"MobiNet does not support {feature}"))

    def get_text(self, name: str) -> str:
        """Return the value as it is written."""
        return self.get_entry(name).value

    def get_choice(self, name: str, choices: Sequence[str], kind: str) -> str:
        """Return the value, which must be one of `choices`. `kind` names them in the error."""
        if (value := self.get_text(name)) not in choices:
            raise self.make_error(name, f"MobiNet does not support this {kind}; it supports {', '.join(choices)}")
        return value

    def get_filled_text(self, name: str) -> str:
        """Return the value with each `%%Full.key%%` replaced by that key's value."""
        parts = self.get_text(name).split("%%")
        for index in range(1, len(parts), 2):
            if parts[index]:
                if not (entry := self.settings.find_entry(parts[index])):
                    raise self.make_error(name, f"the setting {parts[index]} is missing")
                parts[index] = entry.value
        return "".join(parts)

    def get_input_path(self, name: str) -> Path:
        """Return the path of an existing file: in the working directory, or else beside the settings file."""
        entry = self.get_entry(name)
        path = Path(entry.value.replace("\\", "/"))
        settings_directory = Path(entry.path).parent if entry.line_number else self.settings.files[0].parent
        candidates = dict.fromkeys([self.settings.directory / path, settings_directory / path])
        for candidate in candidates:
            if candidate.is_file():
                return candidate
        raise self.make_error(name, f"there is no file {' or '.join(map(str, candidates))}")

    def get_boolean(self, name: str, default: bool | None = None) -> bool:
        """Return `true` or 1 as True, and `false` or 0 as False, in any case."""
        if default is not None and name not in self:
            return default
        if (value := self.get_text(name).lower()) not in ("true", "1", "false", "0"):
            raise self.make_error(name, "expected true or false")
        return value in ("true", "1")

    def get_numbers(
        self, name: str, counts: tuple[int, ...] = (), minimum: float = 0, maximum: float = math.inf
    ) -> list[float]:
        """Return a comma-separated list of numbers, whose length must be one of `counts` if any are given."""
        items = self.get_text(name).removesuffix(",").split(",")
        with self.locate_errors(name):
            numbers = [parse_number(item) for item in items]
        if counts and len(numbers) not in counts:
            expected = "one number" if counts == (1,) else f"{' or '.join(map(str, counts))} comma-separated numbers"
            raise self.make_error(name, f"expected {expected}, found {len(numbers)}")
        if min(numbers) < minimum:
            raise self.make_error(name, f"values must be at least {minimum:.12g}")
        if max(numbers) > maximum:
            raise self.make_error(name, f"values must be at most {maximum:.12g}")
        return numbers

    def get_integers(
        self, name: str, counts: tuple[int, ...] = (), minimum: float = 0, maximum: float = MAX_INTEGER
    ) -> list[int]:
        """Return `get_numbers`, which must be integers."""
        numbers = self.get_numbers(name, counts, minimum, maximum)
        if not all(number.is_integer() for number in numbers):
            raise self.make_error(name, "values must be integers")
        return list(map(int, numbers))

    def get_number(self, name: str, default: float | None = None, minimum: float = 0, maximum: float = 1e12) -> float:
        """Return one number from `minimum` to `maximum`."""
        if default is not None and name not in self:
            return default
        return self.get_numbers(name, (1,), minimum, maximum)[0]

    def get_integer(self, name: str, default: int | None = None, minimum: int = 0, maximum: int = MAX_INTEGER) -> int:
        """Return one integer from `minimum` to `maximum`."""
        if default is not None and name not in self:
            return default
        return self.get_integers(name, (1,), minimum, maximum)[0]

    def check_range[Number: float](self, name: str, numbers: list[Number]) -> tuple[Number, Number]:
        """Return the one or two `numbers` of `name` as (minimum, maximum), which must be in that order."""
        if numbers[0] > numbers[-1]:
            raise self.make_error(name, "the minimum exceeds the maximum")
        return numbers[0], numbers[-1]


def parse_number(text: str) -> float:
    """Return a decimal number with an optional suffix k, M, G, kiB, MiB or GiB, or raise InputError."""
    if len(text) < 1000 and (match := _NUMBER.fullmatch(text.strip())):
        number = float(decimal.Decimal(match[1]) * _MULTIPLIERS[match[2] or ""])
        if math.isfinite(number):
            return number
    hint = "; a comment needs a line of its own" if "#" in text or "//" in text else ""
    raise InputError(f"expected a number with an optional k, M, G, kiB, MiB or GiB, found {text.strip()[:40]!r}{hint}")
