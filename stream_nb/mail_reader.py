"""What runs in the sandbox that parses mail. `runtime.mail` is the other end."""

from collections.abc import Callable, Sequence

from stream_nb.processes import tune_interpreter

Mails = Sequence[tuple[str | bytes, bool]]
"""Raw mails, each with whether to read it plainly."""


def get_ready() -> Callable[[Mails], list[dict[str, str]]]:
    """Return the function that parses mails, with its slow first call behind it."""
    tune_interpreter()  # The imports are quicker after it.
    from stream_nb.text.mail import parse_mail, read_mail, read_plainly

    read_mail("Content-Type: text/html\n\n<style>p{color:red}</style><p>&amp;")
    return lambda mails: [
        read_plainly(raw) if is_plain else parse_mail(raw) for raw, is_plain in mails
    ]
