"""Every setting, declared once: the flags, variables, TOML keys and keywords all come from here."""

import difflib
import math
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

import msgspec
from msgspec import Meta

from stream_nb.errors import SettingsError

TextVariant = Literal["adaptive", "multinomial", "bernoulli", "complement"]
FeatureVariant = Literal["gaussian", "categorical", "aode", "multivariate-gaussian"]
Format = Literal["json", "text", "email"]
Given = Mapping[str, Any]
"""The settings that a user stated, by name. A stored model or a default supplies the rest."""

_Amount = Annotated[float, Meta(ge=0, le=1e12)]
_Positive = Annotated[float, Meta(gt=0, le=1e12)]
_Share = Annotated[float, Meta(ge=0, le=1)]
_Count = Annotated[int, Meta(ge=1, le=2**40)]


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


class ModelSettings(Settings, frozen=True):
    variant: Annotated[
        Literal[TextVariant, FeatureVariant], about("The model. The last four take features.")
    ] = "adaptive"
    alpha: Annotated[
        _Amount, about("Smooths the likelihoods. 0 is maximum likelihood.", "NUMBER")
    ] = 1.0
    prior_alpha: Annotated[_Amount, about("Smooths the class prior.", "NUMBER")] = 0.0
    priors: Annotated[
        dict[str, _Share], about("A class's fixed prior, in place of its share.", "LABEL=P")
    ] = {}
    ngrams: Annotated[
        Annotated[int, Meta(ge=1, le=4)] | None,
        about("The longest run of words that is a feature: 2 for adaptive, else 1.", "N"),
    ] = None
    stop_words: Annotated[tuple[str, ...], about("A word to pass over.", "WORD")] = ()
    mail: Annotated[bool, about("Each text is a raw e-mail. --format email implies it.")] = False
    max_tokens: Annotated[
        _Count | None, about("The cap on the vocabulary: by default, what fits in 1 GB.", "N")
    ] = None
    half_life: Annotated[
        _Count | None, about("Forget: halve the counts every so many labels.", "MESSAGES")
    ] = None

    def __post_init__(self) -> None:
        if math.fsum(self.priors.values()) > 1 + 1e-9:
            raise SettingsError("priors add up to more than 1")
        "".join([*self.stop_words, *self.priors]).encode()  # They have to be stored.
        if self.variant == "adaptive" and not 1e-9 <= self.alpha <= 1e6:
            raise SettingsError("adaptive needs alpha from 1e-9 to 1e6; multinomial takes alpha=0")

    @property
    def longest_ngram(self) -> int:
        return self.ngrams or (2 if self.variant == "adaptive" else 1)


class DecisionSettings(Settings, frozen=True):
    loss: Annotated[
        dict[str, dict[str, _Amount]],
        about("The cost of a mistake, in place of 1. The least costly label wins.", "TRUE:SAID=N"),
    ] = {}
    threshold: Annotated[
        dict[str, _Positive],
        about("Say a label only if it is this many times likelier than the rest.", "LABEL=RATIO"),
    ] = {}
    unsure_below: Annotated[_Share, about("A verdict less probable than this is unsure.", "P")] = (
        0.9
    )


class InputSettings(Settings, frozen=True):
    format: Annotated[
        Format | None, about("What a record holds: json on Kafka, and as found in files.")
    ] = None
    text_field: Annotated[
        tuple[str, ...], about("A field or column with text, such as payload.body.", "NAME")
    ] = ()
    label_field: Annotated[str | None, about("The field or column with the label.", "NAME")] = None
    id_field: Annotated[str | None, about("The field or column with the id.", "NAME")] = None
    label_header: Annotated[str | None, about("A Kafka header with the label.", "NAME")] = None
    encoding: Annotated[str | None, about("The encoding of input files.", "NAME")] = None


class OutputSettings(Settings, frozen=True):
    explain: Annotated[bool, about("Add the words that weighed most to each answer.")] = False
    copy_field: Annotated[
        tuple[str, ...], about("An input field to copy into the answer.", "NAME")
    ] = ()


class StateSettings(Settings, frozen=True):
    state: Annotated[str | None, about("The folder for snapshots and recent messages.", "DIR")] = (
        None
    )
    snapshot_every: Annotated[_Positive, about("The time between snapshots.", "SECONDS")] = 60.0
    window_days: Annotated[
        _Amount, about("How long a message can be labelled by id. 0 keeps no text.", "DAYS")
    ] = 7.0
    window_gb: Annotated[_Positive, about("The most room that kept messages take.", "GB")] = 10.0


class ClusterSettings(Settings, frozen=True):
    bootstrap: Annotated[str | None, about("Kafka brokers, comma-separated.", "HOST:PORT")] = None
    client: Annotated[
        Literal["kafka-python", "librdkafka"] | None,
        about("The Kafka client: librdkafka, if it is installed."),
    ] = None
    tls: Annotated[bool, about("Connect with TLS. The other TLS settings imply it.")] = False
    tls_ca: Annotated[
        str | None, about("The authorities to trust, in place of the system's.", "FILE")
    ] = None
    tls_cert: Annotated[str | None, about("This client's certificate.", "FILE")] = None
    tls_key: Annotated[str | None, about("The certificate's private key.", "FILE")] = None
    tls_key_password: Annotated[str | None, about("The key's password.", secret=True)] = None
    tls_key_password_file: Annotated[
        str | None, about("A file with the key's password.", "FILE")
    ] = None
    sasl: Annotated[
        Literal["plain", "scram-sha-256", "scram-sha-512"] | None, about("How to log in to Kafka.")
    ] = None
    sasl_user: Annotated[str | None, about("The user to log in as.", "NAME")] = None
    sasl_password: Annotated[str | None, about("The user's password.", secret=True)] = None
    sasl_password_file: Annotated[str | None, about("A file with the user's password.", "FILE")] = (
        None
    )
    client_property: Annotated[
        dict[str, str], about("Any other property of the Kafka client.", "NAME=VALUE")
    ] = {}

    def __repr__(self) -> str:
        return f"ClusterSettings(bootstrap={self.bootstrap!r}, client={self.client!r}, ...)"

    def __rich_repr__(self) -> list[tuple[str, Any]]:
        return [("bootstrap", self.bootstrap), ("client", self.client)]


class StreamSettings(Settings, frozen=True):
    input: Annotated[str | None, about("The input topic or file; - is a pipe.", "TOPIC|FILE")] = (
        None
    )
    output: Annotated[str | None, about("Where predictions go.", "TOPIC|FILE")] = None
    errors: Annotated[
        str | None, about("A file for unusable records, in place of stderr.", "FILE")
    ] = None


class ModelFileSettings(Settings, frozen=True):
    model: Annotated[str | None, about("A model file, a snapshot, or a state folder.", "PATH")] = (
        None
    )


class SendSettings(Settings, frozen=True):
    topic: Annotated[str | None, about("The topic to write to.", "TOPIC")] = None


class LogSettings(Settings, frozen=True):
    log_json: Annotated[bool, about("Write logs as JSON lines.")] = False
    quiet: Annotated[bool, about("Log only warnings and errors.")] = False


class AppSettings(Settings, frozen=True):
    app: Annotated[
        Annotated[str, Meta(pattern=r"^[A-Za-z0-9._-]{1,200}$")] | None,
        about("The name that workers share, and that the app's topics start with.", "NAME"),
    ] = None
    feedback: Annotated[str | None, about("A topic that carries late labels.", "TOPIC")] = None
    start: Annotated[str, about("Where a new app begins.", "beginning|end|APP")] = "beginning"
    until_end: Annotated[bool, about("Leave once everything is answered and learned.")] = False
    skip_gaps: Annotated[bool, about("Go on even though unread records were deleted.")] = False
    session_timeout: Annotated[
        Annotated[float, Meta(ge=1, le=600)],
        about("How long a silent worker keeps its partitions.", "SECONDS"),
    ] = 8.0
    route: Annotated[
        dict[str, str], about("Send a verdict, or `unsure`, to its own topic.", "LABEL=TOPIC")
    ] = {}
    copy_header: Annotated[
        tuple[str, ...], about("A header to copy to the answer, such as traceparent.", "NAME")
    ] = ()


class HttpSettings(Settings, frozen=True):
    http: Annotated[
        str | None, about("Where to answer HTTP. Any but loopback needs a token.", "HOST:PORT")
    ] = None
    http_token: Annotated[str | None, about("The token that clients send.", secret=True)] = None
    http_token_file: Annotated[
        str | None, about("A file with the token that clients send.", "FILE")
    ] = None
    http_max_bytes: Annotated[_Count, about("The largest body of a request.", "N")] = 1 << 20

    def __repr__(self) -> str:
        return f"HttpSettings(http={self.http!r}, ...)"

    def __rich_repr__(self) -> list[tuple[str, Any]]:
        return [("http", self.http)]


class ExperimentSettings(Settings, frozen=True):
    compare: Annotated[
        tuple[str, ...], about("One more model, such as complement,alpha=0.1.", "MODEL")
    ] = ()
    baseline: Annotated[bool, about("Compare with river's own naive Bayes too.")] = False
    shuffle: Annotated[bool, about("Take the messages in a random order.")] = False
    label_delay: Annotated[
        Annotated[int, Meta(ge=0, le=2**40)],
        about("Teach each label this many messages late.", "MESSAGES"),
    ] = 0
    labelled_share: Annotated[_Share, about("Teach only this share of labels.", "SHARE")] = 1.0
    label_noise: Annotated[_Share, about("Teach this share of labels wrongly.", "SHARE")] = 0.0
    seed: Annotated[Annotated[int, Meta(ge=0)], about("Fixes every random choice.", "N")] = 0
    positive: Annotated[
        str | None, about("The class to be caught: by default, the rarer of two.", "LABEL")
    ] = None
    false_positive_rate: Annotated[
        _Share, about("Say how much is caught at this rate of false alarms.", "SHARE")
    ] = 0.01


def takes_features(given: Given) -> bool:
    return given.get("variant") in get_args(FeatureVariant)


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
