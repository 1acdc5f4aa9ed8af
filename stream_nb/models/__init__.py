"""The counting and the tabular models, their decisions and their explanations."""
