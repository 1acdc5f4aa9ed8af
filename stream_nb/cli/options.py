"""Settings as options: a flag beats a STREAM_NB_ variable, which beats the TOML file."""

import difflib
import functools
import logging
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from stream_nb.cli.console import reporting
from stream_nb.errors import SettingsError
from stream_nb.settings import Config, LogSettings, Settings, flag, read_config, resolve
from stream_nb.settings.base import Setting, declared
from stream_nb.settings.config import user_settings

log = logging.getLogger(__name__)

Command = Callable[..., None]

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask.")

_PREFIX = "STREAM_NB_"
_NOT_SETTINGS = re.compile(r"CONFIG|DATA|TEST_.*|(.*_)?(SERVICE_(HOST|PORT.*)|PORT(_\d.*)?)")
"""The tests' variables, and those that Kubernetes sets for a service called stream-nb."""
_MOST_CHOICES_IN_USAGE = 4
_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".parquet")


def with_settings(
    *groups: type[Settings], also: Mapping[type[Settings], Sequence[str]] | None = None
) -> Callable[[Command], Command]:
    """Give a command the options of whole `groups`, and `also` some of others, as its `config`."""
    settings = [
        setting
        for group, names in (also or {}).items()
        for setting in declared(group)
        if setting.name in names
    ]
    for group in (*groups, LogSettings):
        settings += [setting for setting in declared(group) if not setting.hidden]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def configured(config_file: Path | None, **arguments: Any) -> None:
            flags = {setting.name: arguments.pop(setting.name, None) for setting in settings}
            with reporting() as start_logging:
                config = resolve(_gather(settings, config_file, flags), file=config_file)
                start_logging(config.log)
                _check_variables()
                _check_stop_words(config.model.stop_words)
                command(config=config, **arguments)

        decorated: Command = click.option(
            "--config",
            "config_file",
            type=click.Path(exists=True, dir_okay=False, path_type=Path),
            envvar=f"{_PREFIX}CONFIG",
            metavar="FILE.toml",
            help="Settings under the flags' names, such as snapshot_every = 10.",
        )(configured)
        for setting in reversed(settings):
            if not setting.secret:
                decorated = _option(setting)(decorated)
        return decorated

    return decorate


def confirm(question: str, *, yes: bool) -> None:
    """Stop unless the user agrees, or has given `yes_option`."""
    if not yes:
        click.confirm(question, abort=True, err=True)


def required(config: Config, *names: str) -> None:
    """Stop with a usage error unless these settings have values."""
    if missing := [flag(name) for name in names if not config.value_of(name)]:
        raise click.UsageError(f"Missing {' and '.join(missing)}.")


def refuse(config: Config, names: Iterable[str], reason: str) -> None:
    """Stop with a usage error if one of these settings has a value."""
    for name in names:
        if config.value_of(name):
            raise click.UsageError(f"{flag(name)} {reason}.")


def state_folder(config: Config) -> Path:
    """The folder of a command that takes either a Kafka app or --state, and has no --bootstrap."""
    refuse(config, ["app"], "needs --bootstrap")
    if not config.state.state:
        raise click.UsageError("Missing --state, or --bootstrap and --app.")
    return Path(config.state.state)


def refuse_table_name(option: str, name: str | None) -> None:
    """Stop JSON Lines from being written under the name of a table."""
    if name and Path(name).suffix.lower() in _TABLE_SUFFIXES:
        raise SettingsError(
            f"{option} is written as JSON Lines, so name it .jsonl, not {name}. For a table of "
            "predictions, use `stream-nb predict --input FILE --output FILE.csv`"
        )


def check_outputs(config: Config, *, read: Iterable[Any], written: Iterable[Any]) -> None:
    """Before any work: each file to write needs a folder, and is no other file of the command."""
    refuse_table_name("--errors", config.stream.errors)
    in_use = [Path(name) for name in (*read, config.file) if name and name != "-"]
    for path in (Path(name) for name in written if name and name != "-"):
        if path.is_dir() or not path.parent.is_dir():
            raise SettingsError(f"{path} cannot be written: name a file, in a folder that exists")
        if not path.is_char_device() and any(_same_file(path, other) for other in in_use):
            raise SettingsError(f"writing {path} would overwrite a file in use: name another")
        in_use.append(path)


def _same_file(first: Path, second: Path) -> bool:
    both_exist = first.exists() and second.exists()
    return first.samefile(second) if both_exist else first.resolve() == second.resolve()


def _option(setting: Setting) -> Callable[[Command], Command]:
    if setting.is_switch:
        names = flag(setting.name)
        if setting.default is None:
            names += "/" + flag(f"no_{setting.name}")
        return click.option(names, is_flag=True, default=None, help=setting.description)
    description = setting.description
    metavar = setting.metavar
    if len(setting.choices) > _MOST_CHOICES_IN_USAGE:
        description += f" One of: {', '.join(setting.choices)}."
        metavar = "NAME"
    if setting.repeats:
        description += " Repeatable."
    elif setting.default:
        description += f" [default: {setting.default}]"
    return click.option(
        flag(setting.name),
        type=click.Choice(setting.choices, case_sensitive=False) if setting.choices else str,
        metavar=metavar,
        multiple=True,  # Otherwise click would keep the last of several values, in silence.
        help=description,
    )


def _gather(settings: list[Setting], file: Path | None, flags: dict[str, Any]) -> dict[str, Any]:
    """Collect what the user stated, for the settings that a command takes."""
    in_file = read_config(file) if file else {}
    stated = {}
    for setting in settings:
        name = setting.name
        if flags[name] not in (None, ()):
            stated[name] = _from_flags(setting, flags[name])
        elif variable := os.environ.get(setting.variable):
            stated[name] = setting.from_items(variable.split(",")) if setting.repeats else variable
        elif name in in_file:
            stated[name] = in_file[name]
    return stated


def _from_flags(setting: Setting, values: Any) -> Any:
    if setting.is_switch:
        return values
    if setting.repeats:
        return setting.from_items(values)
    if len(set(values)) > 1:
        raise click.UsageError(f"{flag(setting.name)} takes one value, and was given several.")
    return values[0]


def _check_stop_words(words: Sequence[str]) -> None:
    """Warn a user who expects scikit-learn's list. It is no error: any word can be stopped."""
    if [word.casefold() for word in words] == ["english"]:
        log.warning(
            "Warning: --stop-words passes over only the word %r. No language's list is built in, "
            "so give the words themselves, as in --stop-words the --stop-words a.",
            words[0],
        )


def _check_variables() -> None:
    """Refuse a variable that is a slip for a setting's, and warn of any other unknown one."""
    known = [name.upper() for name in user_settings()]
    for variable in sorted(os.environ):
        name = variable.removeprefix(_PREFIX)
        if name == variable or name in known or _NOT_SETTINGS.fullmatch(name):
            continue
        if nearest := difflib.get_close_matches(name.upper(), known, 1, cutoff=0.8):
            raise SettingsError(f"{variable} is no setting; did you mean {_PREFIX}{nearest[0]}?")
        log.warning("Warning: the variable %s is no setting, so it does nothing.", variable)
