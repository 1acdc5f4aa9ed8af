"""What runs in the sandbox that parses mail. `runtime.mail` is the other end."""

from collections.abc import Callable, Sequence

from stream_nb.processes import tune_interpreter

Mails = Sequence[tuple[str | bytes, int]]
"""Raw mails, each with the recipe to read it by."""


def get_ready() -> Callable[[Mails], list[dict[str, str]]]:
    """Return the function that parses mails, with its slow first call behind it."""
    tune_interpreter()  # The imports are quicker after it.
    from stream_nb.text.mail import parse_mail, read_mail

    read_mail("Content-Type: text/html\n\n<style>p{color:red}</style><p>&amp;")
    return lambda mails: [parse_mail(*mail) for mail in mails]
