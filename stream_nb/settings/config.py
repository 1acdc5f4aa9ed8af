"""All the settings of one run, resolved from what is stated, what is stored, and the defaults."""

import functools
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self, TypeVar, get_type_hints

from msgspec import structs

from stream_nb.errors import SettingsError
from stream_nb.settings.app import AppSettings, SendSettings
from stream_nb.settings.base import Setting, Settings, declared, refuse_unknown
from stream_nb.settings.cluster import ClusterSettings
from stream_nb.settings.command import LogSettings, ModelFileSettings, StreamSettings
from stream_nb.settings.embedding import identified
from stream_nb.settings.experiment import ExperimentSettings
from stream_nb.settings.http import HttpSettings
from stream_nb.settings.model import DecisionSettings, ModelSettings
from stream_nb.settings.records import InputSettings, OutputSettings
from stream_nb.settings.registry import RegistrySettings
from stream_nb.settings.state import StateSettings

Group = TypeVar("Group", bound=Settings)

ROLES = ("text", "label", "id")
"""What a column or a field can be to a message. Each has a setting, such as `text_field`."""


@dataclass(frozen=True)
class ReadingConfig:
    """The three groups of settings that say which fields of a record are read, and as what."""

    input: InputSettings = field(default_factory=InputSettings)
    model: ModelSettings = field(default_factory=ModelSettings)
    output: OutputSettings = field(default_factory=OutputSettings)


@dataclass(frozen=True)
class Config:
    """The typed settings of a run. `resolve` makes one.

    Only code that wires parts together holds it. A part is given the groups that it reads.

    >>> config = resolve({"alpha": "0.5"})
    >>> stored = ModelSettings(alpha=2, half_life=100)
    >>> model = config.with_stored(stored).model
    >>> model.alpha, model.half_life
    (0.5, 100)
    """

    model: ModelSettings
    decisions: DecisionSettings
    input: InputSettings
    output: OutputSettings
    state: StateSettings
    stream: StreamSettings
    model_file: ModelFileSettings
    cluster: ClusterSettings
    registry: RegistrySettings
    app: AppSettings
    send: SendSettings
    http: HttpSettings
    experiment: ExperimentSettings
    log: LogSettings
    stated: frozenset[str]
    """The names of the settings that the user stated. They beat stored ones."""
    file: Path | None = None
    """The TOML file of settings, if the user gave one."""

    @property
    def reading(self) -> ReadingConfig:
        """The groups that sources and decoders read."""
        return ReadingConfig(self.input, self.model, self.output)

    def with_stored(self, model: ModelSettings, decisions: DecisionSettings | None = None) -> Self:
        """Take from a stored model, or an app, each of its settings that the user did not state."""
        return replace(
            self,
            model=self._laid_over(model, self.model),
            decisions=self._laid_over(decisions or DecisionSettings(), self.decisions),
        )

    def with_columns(self, columns: dict[str, tuple[str, ...]]) -> Self:
        """Return a copy whose model remembers these columns."""
        return replace(self, model=structs.replace(self.model, columns=columns))

    def stating(self, **values: Any) -> Self:
        """Return a copy in which these settings are stated too."""
        refuse_unknown(values, user_settings(), "settings")
        values = identified(values)
        changed: dict[str, Any] = {
            name: group.pick(getattr(self, name).as_dict() | values)
            for name, group in _groups().items()
            if not values.keys().isdisjoint(group.__struct_fields__)
        }
        return replace(self, **changed, stated=self.stated.union(values))

    def value_of(self, name: str) -> Any:
        """Look a setting up by its name, for checks that treat several alike."""
        groups = (getattr(self, group) for group in _groups())
        return next(getattr(group, name) for group in groups if name in group.__struct_fields__)

    def _laid_over(self, stored: Group, current: Group) -> Group:
        stated = {name: value for name, value in current.as_dict().items() if name in self.stated}
        return stored.pick(stored.as_dict() | stated)


def resolve(
    stated: Mapping[str, Any] | None = None, *, where: str = "settings", file: Path | None = None
) -> Config:
    """Validate what a user stated, and fill in the defaults. `where` starts an error's message.

    An embedding model that the user has named is downloaded here, if need be.
    """
    stated = dict(stated or {})
    refuse_unknown(stated, user_settings(), where)
    stated = identified(stated)
    if InputSettings.pick(stated).holds_mail:
        stated["mail"] = True
    groups: dict[str, Any] = {name: group.pick(stated) for name, group in _groups().items()}
    config = Config(**groups, stated=frozenset(stated), file=file)
    return config.with_columns(_named_columns(config.input))


def read_config(path: Path) -> dict[str, Any]:
    """Read a TOML file of settings. One file may serve several commands, so it may hold any."""
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise SettingsError(f"{path} is not valid TOML in UTF-8: {error}") from None
    stated = {name.replace("-", "_"): value for name, value in table.items()}
    refuse_unknown(stated, user_settings(), str(path))
    return stated


def _named_columns(settings: InputSettings) -> dict[str, tuple[str, ...]]:
    """What a new model remembers if no file shows it more: the fields that the user named."""
    by_role = {
        "text": settings.text_field,
        "label": (settings.label_field,),
        "id": (settings.id_field,),
    }
    return storable_columns(by_role)


def storable_columns(by_role: Mapping[str, Iterable[str | None]]) -> dict[str, tuple[str, ...]]:
    """Leave out the roles that have no column, and replace any byte of a name that is not UTF-8."""
    columns = {
        role: tuple(name.encode(errors="replace").decode() for name in names if name)
        for role, names in by_role.items()
    }
    return {role: names for role, names in columns.items() if names}


@functools.cache
def user_settings() -> dict[str, Setting]:
    """Every setting that a user can state, by name."""
    settings = (setting for group in _groups().values() for setting in declared(group))
    return {setting.name: setting for setting in settings if not setting.hidden}


@functools.cache
def _groups() -> dict[str, type[Settings]]:
    hints = get_type_hints(Config).items()
    return {name: hint for name, hint in hints if hint in Settings.__subclasses__()}
