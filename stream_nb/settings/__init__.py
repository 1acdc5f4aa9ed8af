"""Every setting, declared once: the flags, variables, TOML keys and keywords all come from here."""

from stream_nb.settings.app import AppSettings, SendSettings
from stream_nb.settings.base import Settings, flag, refuse_unknown
from stream_nb.settings.cluster import ClusterSettings
from stream_nb.settings.command import LogSettings, ModelFileSettings, StreamSettings
from stream_nb.settings.config import Config, ReadingConfig, read_config, resolve
from stream_nb.settings.experiment import ExperimentSettings
from stream_nb.settings.http import HttpSettings
from stream_nb.settings.model import (
    DecisionSettings,
    ModelSettings,
    TabularVariant,
    TextVariant,
)
from stream_nb.settings.records import Format, InputSettings, OutputSettings
from stream_nb.settings.registry import RegistrySettings
from stream_nb.settings.state import StateSettings

__all__ = [
    "AppSettings",
    "ClusterSettings",
    "Config",
    "DecisionSettings",
    "ExperimentSettings",
    "Format",
    "HttpSettings",
    "InputSettings",
    "LogSettings",
    "ModelFileSettings",
    "ModelSettings",
    "OutputSettings",
    "ReadingConfig",
    "RegistrySettings",
    "SendSettings",
    "Settings",
    "StateSettings",
    "StreamSettings",
    "TabularVariant",
    "TextVariant",
    "flag",
    "read_config",
    "refuse_unknown",
    "resolve",
]
