"""What the reader of an HTML mail sees, and where its links lead."""

from stream_nb.text.mail.html.page import read_html

__all__ = ["read_html"]
