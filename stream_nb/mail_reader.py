"""The program of a process that helps to read mail. `text.tokenizer_process` talks to it."""

import sys

from stream_nb.processes import tune_interpreter

if __name__ == "__main__":
    tune_interpreter()  # The imports are quicker after it.
    from stream_nb.text.tokenizer_process import serve

    serve(sys.stdin.buffer, sys.stdout.buffer)
