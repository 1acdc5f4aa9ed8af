"""Text and mail in, hashed features out."""

from stream_nb.text.scanner import Tokens
from stream_nb.text.tokenizer import FEATURES_VERSION, Tokenizer

__all__ = ["FEATURES_VERSION", "Tokenizer", "Tokens"]
