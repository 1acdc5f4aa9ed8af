#!/bin/sh
# Install the checkout in the current folder into a new environment, with its kernels compiled.
set -eu
python3 -m venv "$1"
"$1/bin/pip" install --quiet --no-cache-dir '.[fast,registry,aws]'
NUMBA_CPU_NAME=generic "$1/bin/stream-nb" compile
