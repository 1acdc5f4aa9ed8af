"""One message's features, as lists."""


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
