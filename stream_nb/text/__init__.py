"""Text, mail and feature fields in, hashed features out."""

from stream_nb.text.recipes import RECIPE, Dated
from stream_nb.text.tokenizer import Tokenizer
from stream_nb.text.tokens import Tokens

FEATURES_VERSION = 1

__all__ = ["FEATURES_VERSION", "RECIPE", "Dated", "Tokenizer", "Tokens"]
