"""The settings of an app on Kafka."""

from typing import Annotated

from msgspec import Meta

from stream_nb.settings.base import Settings, about


class AppSettings(Settings, frozen=True):
    """Which app a worker belongs to, where that begins, and where its answers go."""

    app: Annotated[
        Annotated[str, Meta(pattern=r"^[A-Za-z0-9._-]{1,200}$")] | None,
        about("The name that workers share, and that the app's topics start with.", "NAME"),
    ] = None
    feedback: Annotated[str | None, about("A topic that carries late labels.", "TOPIC")] = None
    start: Annotated[str, about("Where a new app begins.", "beginning|end|APP")] = "beginning"
    replace: Annotated[
        str | None, about("Take over from a stopped app that this one has run beside.", "APP")
    ] = None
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


class SendSettings(Settings, frozen=True):
    """Where `send` and `label` write."""

    topic: Annotated[str | None, about("The topic to write to.", "TOPIC")] = None
