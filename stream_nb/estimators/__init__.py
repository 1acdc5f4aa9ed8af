"""The river estimators, and the models behind those that take a table's features."""
