"""What all groups of settings share: how one is declared, validated and named."""

import difflib
import functools
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self, get_args, get_origin, get_type_hints

import msgspec
from msgspec import Meta

from stream_nb.errors import SettingsError
from stream_nb.settings.numbers import NumberType, typed_number

Amount = Annotated[float, Meta(ge=0, le=1e12)]
Positive = Annotated[float, Meta(gt=0, le=1e12)]
Share = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=1, le=2**40)]


def about(
    description: str, metavar: str | None = None, *, secret: bool = False, hidden: bool = False
) -> Meta:
    """Describe a setting for `--help`.

    A `secret` has a variable and a TOML key, but no flag. A `hidden` setting is stored with a
    model, and users cannot state it at all.
    """
    extra = {"metavar": metavar, "secret": secret, "hidden": hidden}
    return Meta(description=description, extra=extra)


class Setting(NamedTuple):
    """One setting, as its group declares it."""

    name: str
    type: Any
    default: Any
    description: str
    metavar: str | None
    secret: bool
    hidden: bool

    @property
    def variable(self) -> str:
        """The environment variable that states it."""
        return f"STREAM_NB_{self.name.upper()}"

    @property
    def repeats(self) -> bool:
        """Whether it takes several values."""
        return get_origin(self.type) in (dict, tuple)

    @property
    def is_switch(self) -> bool:
        """Whether it is on or off. One whose default is None may also be left to the program."""
        return self.type in (bool, bool | None)

    @property
    def choices(self) -> list[str]:
        """The words that it takes, if it takes only those."""
        return _literals(self.type)

    def from_items(self, items: Iterable[str]) -> Any:
        """Make the value of a setting that repeats, from items such as `ham:spam=9`."""
        if get_origin(self.type) is tuple:
            return list(items)
        value: dict[str, Any] = {}
        is_nested = get_origin(get_args(self.type)[1]) is dict
        for item in items:
            key, equals, text = item.partition("=")
            if not equals or (is_nested and ":" not in key):
                raise SettingsError(f"{flag(self.name)} takes {self.metavar}")
            target = value
            if is_nested:
                outer, _, key = key.partition(":")
                target = value.setdefault(outer, {})
            if target.setdefault(key, text) != text:
                raise SettingsError(f"{flag(self.name)} gives {key} two values: choose one")
        return value

    def tidied(self, value: Any) -> Any:
        """Take a value as people type it.

        A lone string is a list of one, a choice may be in any case, and a switch may be a word.
        """
        if isinstance(value, str) and self.repeats:
            value = self.from_items([value])
        if kind := _kind_of_number(self.type):
            return self._with_numbers(value, kind)
        if not isinstance(value, str):
            return value
        word = value.strip().lower()
        if self.is_switch:
            return {"yes": True, "on": True, "no": False, "off": False}.get(word, word)
        if not self.choices:
            return value
        if word not in self.choices:
            choices = ", ".join(self.choices)
            raise SettingsError(f"setting {self.name}: {value!r} is not one of {choices}")
        return word

    def _with_numbers(self, value: Any, kind: NumberType) -> Any:
        if isinstance(value, dict):
            return {key: self._with_numbers(inner, kind) for key, inner in value.items()}
        try:
            return typed_number(value, kind) if isinstance(value, str) else value
        except ValueError as error:
            raise SettingsError(f"setting {self.name}: {error}") from None


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    """A group of settings that one part of the program needs."""

    @classmethod
    def pick(cls, stated: Mapping[str, Any]) -> Self:
        """Validate the settings of this group that are among `stated`. The rest get defaults."""
        values = {
            setting.name: setting.tidied(stated[setting.name])
            for setting in declared(cls)
            if setting.name in stated
        }
        try:
            return msgspec.convert(values, cls, strict=False)
        except msgspec.ValidationError as error:
            problem, _, path = str(error).partition(" - at `$.")
            where = f"setting {path.rstrip('`')}: " if path else ""
            raise SettingsError(where + problem) from None

    def as_dict(self) -> dict[str, Any]:
        """The values by name, as they are stored."""
        return msgspec.structs.asdict(self)

    def secret(self, name: str) -> str | None:
        """Return a secret setting, or the content of the file that its twin `name_file` names."""
        value: str | None = getattr(self, name)
        option = flag(f"{name}_file")
        if not (path := getattr(self, f"{name}_file")):
            return value
        if value:
            raise SettingsError(f"give either {option} or STREAM_NB_{name.upper()}, not both")
        try:
            return Path(path).read_text(encoding="utf-8").rstrip("\r\n")
        except OSError as error:
            raise SettingsError(f"{option} {path}: {error.strerror}") from None
        except UnicodeDecodeError:
            raise SettingsError(f"{option} {path}: not UTF-8 text") from None


@functools.cache
def declared(group: type[Settings]) -> tuple[Setting, ...]:
    """List a group's settings, in the order of their declaration."""
    defaults = msgspec.structs.asdict(group())
    hints = get_type_hints(group, include_extras=True)
    settings = []
    for name, default in defaults.items():
        kind, *_, meta = get_args(hints[name])
        settings.append(Setting(name, kind, default, meta.description, **meta.extra))
    return tuple(settings)


def refuse_unknown(names: Iterable[str], known: Iterable[str], where: str) -> None:
    """Raise for the first name that is no setting, with the nearest one that is."""
    known = list(known)
    for name in names:
        if name not in known:
            nearest = difflib.get_close_matches(str(name), known, 1)
            hint = f"; did you mean {nearest[0]}?" if nearest else ""
            raise SettingsError(f"{where}: unknown setting {name}{hint}")


def flag(name: str) -> str:
    """Spell a setting's name as its command-line flag."""
    return "--" + name.replace("_", "-")


def _kind_of_number(kind: Any) -> NumberType | None:
    """`int` or `float`, if a type holds one of them at any depth."""
    if kind is int or kind is float:
        return int if kind is int else float
    return next(filter(None, map(_kind_of_number, get_args(kind))), None)


def _literals(kind: Any) -> list[str]:
    if get_origin(kind) is Literal:
        return list(get_args(kind))
    return [word for part in get_args(kind) for word in _literals(part)]
