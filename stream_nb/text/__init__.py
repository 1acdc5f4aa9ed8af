"""Text and mail in, hashed features out."""

from stream_nb.text.tokenizer import FEATURES_VERSION, Tokenizer, Tokens

__all__ = ["FEATURES_VERSION", "Tokenizer", "Tokens"]
