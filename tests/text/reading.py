"""One message's features, as lists."""

import numpy as np

from stream_nb.settings import ModelSettings
from stream_nb.text.recipes import BODY, FieldRecipe, field_recipe
from stream_nb.text.scanner import FieldBatch, Scanner


def scan_as_written(texts, **options):
    """Scan texts as a model with these settings does, but undo no disguises."""
    settings = ModelSettings(**options)
    stop_words = Scanner([FieldRecipe()]).scan(FieldBatch.of_texts(settings.stop_words))
    recipe = field_recipe(settings, BODY)._replace(unmasks=False)
    return Scanner([recipe], np.sort(stop_words.hashes)).scan(FieldBatch.of_texts(texts))


def hashes_of(tokenizer, content):
    """All the features that are scored."""
    tokens = tokenizer.scan_message(content)
    return tokens.hashes[tokens.bounds[0] : tokens.bounds[1]].tolist()


def counted(tokenizer, content):
    """The features that are learned as well."""
    tokens = tokenizer.scan([content])
    return tokens.hashes[: tokens.counted[0] if len(tokens.counted) else None].tolist()


def lead_of(tokenizer, content):
    tokens = tokenizer.scan_message(content)
    return "".join(map(chr, tokens.leads[: tokens.lead_bounds[1]]))
