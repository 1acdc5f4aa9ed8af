"""The adaptive model a second time, slowly, as a check on its kernels.

It shares the tokenizer and the tuned numbers with them, and nothing else. It leaves out joined
classes, forgetting, the caps, and classes that are emptied.
"""
