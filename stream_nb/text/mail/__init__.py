"""Raw e-mail, read into named fields of text."""

from stream_nb.text.recipes import BODY, RECIPE

HEADERS = (
    *("from", "sender", "reply-to", "return-path", "errors-to", "organization", "to", "cc"),
    *("subject", "date", "message-id", "in-reply-to", "references", "received", "x-originating-ip"),
    *("list-id", "list-unsubscribe", "precedence", "importance", "x-priority", "x-msmail-priority"),
    *("user-agent", "x-mailer", "x-mimeole", "mime-version"),
    *("content-type", "content-transfer-encoding"),
)
"""The headers that are read. No list of the others could name every filter's verdict."""
FIELDS = (BODY, "link", "attachment", *HEADERS)


def read_mail(mail: str | bytes, version: int = RECIPE) -> dict[str, str]:
    """Return the text of each of a mail's fields, with the body last."""
    from stream_nb.text.mail import first_recipe

    fields = first_recipe.read_mail(mail)
    fields[BODY] = fields.pop(BODY, "")
    return fields
