"""Settings as options: a flag beats a STREAM_NB_ variable, which beats the TOML file."""

import functools
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args, get_origin, get_type_hints

import click

from stream_nb.cli.console import reporting
from stream_nb.errors import SettingsError
from stream_nb.settings import Given, LogSettings, Settings, flag, read_config

Command = Callable[..., None]


class Setting(NamedTuple):
    name: str
    type: Any
    default: Any
    description: str
    metavar: str | None
    secret: bool

    @property
    def variable(self) -> str:
        return f"STREAM_NB_{self.name.upper()}"

    @property
    def repeats(self) -> bool:
        return get_origin(self.type) in (dict, tuple)

    def option(self) -> Callable[[Command], Command]:
        if self.type is bool:
            return click.option(flag(self.name), is_flag=True, default=None, help=self.description)
        notes = (
            " Repeatable." if self.repeats else f" [default: {self.default}]" * bool(self.default)
        )
        choices = _choices(self.type)
        return click.option(
            flag(self.name),
            type=click.Choice(choices) if choices else str,
            metavar="NAME" if len(choices) > 4 else self.metavar,
            multiple=self.repeats,
            help=self.description + f" One of: {', '.join(choices)}." * (len(choices) > 4) + notes,
        )

    def parse(self, items: Iterable[str]) -> Any:
        """The value of a repeated flag, or of a variable's comma-separated items."""
        if get_origin(self.type) is tuple:
            return list(items)
        table: dict[str, Any] = {}
        nested = get_origin(get_args(self.type)[1]) is dict
        for item in items:
            key, equals, value = item.partition("=")
            if not equals or (nested and ":" not in key):
                raise SettingsError(f"{flag(self.name)} takes {self.metavar}")
            if nested:
                outer, _, key = key.partition(":")
                table.setdefault(outer, {})[key] = value
            else:
                table[key] = value
        return table


def settings_of(*groups: type[Settings]) -> list[Setting]:
    found = []
    for group in groups:
        defaults = group().as_given()
        for name, hint in get_type_hints(group, include_extras=True).items():
            if name in defaults:
                kind, *_, meta = get_args(hint)
                found.append(Setting(name, kind, defaults[name], meta.description, **meta.extra))
    return found


def with_settings(
    *groups: type[Settings], also: dict[type[Settings], tuple[str, ...]] | None = None
) -> Callable[[Command], Command]:
    """Give a command the options of whole `groups`, and some of others, as its `given` argument."""
    some = [
        s for group, names in (also or {}).items() for s in settings_of(group) if s.name in names
    ]
    settings = [*some, *settings_of(*groups, LogSettings)]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def configured(config: Path | None, **arguments: Any) -> None:
            flags = {setting.name: arguments.pop(setting.name, None) for setting in settings}
            with reporting() as start_logging:
                given = _gather(settings, config, flags)
                for group in (*groups, *(also or ())):
                    group.pick(given)
                start_logging(LogSettings.pick(given))
                command(given=given, **arguments)

        options = [setting.option() for setting in settings if not setting.secret]
        options.append(
            click.option(
                "--config",
                type=click.Path(exists=True, dir_okay=False, path_type=Path),
                envvar="STREAM_NB_CONFIG",
                metavar="FILE.toml",
                help="Settings under the flags' names, such as snapshot_every = 10.",
            )
        )
        decorated: Command = configured
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate


def required(given: Given, *names: str) -> None:
    if missing := [flag(name) for name in names if not given.get(name)]:
        raise click.UsageError(f"Missing {' and '.join(missing)}.")


def check_outputs(given: Given, *, read: Iterable[Any], written: Iterable[Any]) -> None:
    """Before any work: each file to write needs a folder, and is no other file of the command."""
    others = [Path(name) for name in (*read, given.get("config")) if name and name != "-"]
    for path in (Path(name) for name in written if name and name != "-"):
        if path.is_dir() or not path.parent.is_dir():
            raise SettingsError(f"{path} cannot be written: name a file, in a folder that exists")
        if not path.is_char_device() and any(_same_file(path, other) for other in others):
            raise SettingsError(f"writing {path} would overwrite a file in use: name another")
        others.append(path)


def _same_file(first: Path, second: Path) -> bool:
    both_exist = first.exists() and second.exists()
    return first.samefile(second) if both_exist else first.resolve() == second.resolve()


def _gather(settings: list[Setting], config: Path | None, flags: dict[str, Any]) -> dict[str, Any]:
    table, given = read_config(config) if config else {}, {}
    for setting in settings:
        name, variable = setting.name, os.environ.get(setting.variable)
        if flags[name] not in (None, ()):
            given[name] = setting.parse(flags[name]) if setting.repeats else flags[name]
        elif variable:
            given[name] = setting.parse(variable.split(",")) if setting.repeats else variable
        elif name in table:
            lone = setting.repeats and isinstance(table[name], str)
            given[name] = setting.parse([table[name]]) if lone else table[name]
    if given.get("format") == "email":
        given["mail"] = True
    return given | {"config": config} if config else given


def _choices(kind: Any) -> list[str]:
    if get_origin(kind) is Literal:
        return list(get_args(kind))
    return [choice for part in get_args(kind) for choice in _choices(part)]
