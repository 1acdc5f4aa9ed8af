"""Parsing mail in a sandbox, so that no mail can stop a stream or go without a verdict."""

import logging
from collections.abc import Sequence
from typing import Any

from stream_nb.messages import text_of
from stream_nb.processes import mail_sandbox
from stream_nb.sandbox import Caps, Failed
from stream_nb.text.recipes import ParsedMail, UnparsableMail, with_text

log = logging.getLogger(__name__)

SECONDS = 0.4
SECONDS_A_BYTE = 0.1e-6
BYTES = 150 << 20
BYTES_A_BYTE = 20
"""A call to the sandbox may take SECONDS and BYTES, and so much more for each byte of mail. The
slowest of 6,000 real mails takes 3 ms, or 62 ms if it is the first whose charset has to be
guessed."""
_PATIENCE = 10
"""A mail that has been read before gets so many times as long, to be read the same way again."""


class MailReader:
    """Turns raw mail into `ParsedMail`, for any number of threads. Whoever opens it closes it.

    A mail that the parsers fail on, in any way, is read plainly, and its `is_plain` says so.
    """

    def __init__(self) -> None:
        self._sandbox = mail_sandbox()
        self._has_warned = False

    def read(self, contents: Sequence[Any], *, again: bool = False) -> list[Any]:
        """Parse each message. `again` is for kept ones, which may be `UnparsableMail`."""
        texts: list[Any] = list(map(text_of, contents))
        mails = [
            (text.raw, True) if type(text) is UnparsableMail else (text, False) for text in texts
        ]
        try:
            parsed = self._parse(mails)
        except Failed:
            parsed = [self._parse_alone(mail, _PATIENCE if again else 1) for mail in mails]
        return list(map(with_text, contents, parsed))

    def close(self) -> None:
        """End the sandbox's processes."""
        self._sandbox.close()

    def _parse(self, mails: list[Any], patience: int = 1) -> list[ParsedMail]:
        if not mails:
            return []
        size = sum(len(raw) for raw, _ in mails)
        caps = Caps(patience * (SECONDS + SECONDS_A_BYTE * size), BYTES + BYTES_A_BYTE * size)
        fields = self._sandbox.call(mails, caps)
        return [
            ParsedMail(each, is_plain) for each, (_, is_plain) in zip(fields, mails, strict=True)
        ]

    def _parse_alone(self, mail: Any, patience: int) -> ParsedMail:
        try:
            return self._parse([mail], patience)[0]
        except Failed as failure:
            if not self._has_warned:
                log.warning(
                    "Warning: a mail is read plainly, since the parser failed on it: %s.", failure
                )
            self._has_warned = True
        from stream_nb.text.mail import read_plainly  # Its parsers are slow to import.

        return ParsedMail(read_plainly(mail[0]), is_plain=True)
