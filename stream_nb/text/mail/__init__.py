"""Raw e-mail, read as its recipient sees it, into named fields of text."""

from stream_nb.text.mail.fields import FIELDS, parse_mail, read_mail, read_plainly
from stream_nb.text.recipes import BODY

__all__ = ["BODY", "FIELDS", "parse_mail", "read_mail", "read_plainly"]
