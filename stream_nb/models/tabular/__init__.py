"""The models that take rows of named values."""
