"""What all groups of settings share."""

import difflib
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Self

import msgspec
from msgspec import Meta

from stream_nb.errors import SettingsError

Given = Mapping[str, Any]
"""The settings that a user stated, by name. A stored model or a default supplies the rest."""

Amount = Annotated[float, Meta(ge=0, le=1e12)]
Positive = Annotated[float, Meta(gt=0, le=1e12)]
Share = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=1, le=2**40)]


def about(description: str, metavar: str | None = None, *, secret: bool = False) -> Meta:
    """Describe a setting for `--help`."""
    return Meta(description=description, extra={"metavar": metavar, "secret": secret})


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    """A group of settings that one part of the program needs."""

    @classmethod
    def pick(cls, given: Given) -> Self:
        """Validate the settings of this group that are among `given`."""
        own = {name: given[name] for name in cls.__struct_fields__ if name in given}
        try:
            return msgspec.convert(own, cls, strict=False)
        except msgspec.ValidationError as error:
            problem, _, path = str(error).partition(" - at `$.")
            where = f"setting {path.rstrip('`')}: " if path else ""
            raise SettingsError(where + problem) from None

    def as_given(self) -> dict[str, Any]:
        return msgspec.structs.asdict(self)

    def secret(self, name: str) -> str | None:
        """A secret setting, or the content of the file that its twin `name_file` names."""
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


def read_config(path: Path) -> dict[str, Any]:
    """One file may serve several commands, so it may hold the settings of any."""
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise SettingsError(f"{path} is not valid TOML in UTF-8: {error}") from None
    table = {name.replace("-", "_"): value for name, value in table.items()}
    known = (name for group in Settings.__subclasses__() for name in group.__struct_fields__)
    refuse_unknown(table, known, str(path))
    return table


def refuse_unknown(names: Iterable[str], known: Iterable[str], where: str) -> None:
    """Raise for the first name that is no setting, with the nearest one that is."""
    known = list(known)
    for name in names:
        if name not in known:
            hint = "".join(
                f"; did you mean {n}?" for n in difflib.get_close_matches(name, known, 1)
            )
            raise SettingsError(f"{where}: unknown setting {name}{hint}")


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")
