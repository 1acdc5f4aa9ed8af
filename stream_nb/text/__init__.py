"""Text, mail and feature fields in, hashed features out."""

from stream_nb.settings.model import RECIPE
from stream_nb.text.recipes import ParsedMail
from stream_nb.text.tokenizer import Tokenizer
from stream_nb.text.tokens import Tokens

__all__ = ["RECIPE", "ParsedMail", "Tokenizer", "Tokens"]
