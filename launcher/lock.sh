#!/bin/sh
# Writes requirements.txt and requirements-test.txt from pyproject.toml, with uv. Extra arguments go to uv: --upgrade.
# The locks name no index, no hash and none of torch's CUDA packages, so that they fit every build of torch.
set -eu
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
printf 'torch==2.14.1\ntorchaudio==2.11.0\n' >"$scratch/pins.txt"

lock() {
  file=$1
  shift
  cp "$file" "$scratch/lock.txt" 2>/dev/null || true # uv keeps the versions that it finds there
  uv pip compile pyproject.toml --quiet --universal --python-version 3.11 --no-header --no-annotate \
    --constraint "$scratch/pins.txt" --output-file "$scratch/lock.txt" "$@"
  {
    echo "# Written by launcher/lock.sh from pyproject.toml."
    grep -Ev '^(nvidia-|cuda-|triton==|#)' "$scratch/lock.txt"
  } >"$file"
}

lock requirements.txt "$@"
lock requirements-test.txt --all-extras --constraint requirements.txt "$@"
grep -Fxv -f requirements.txt requirements-test.txt >"$scratch/only-tests.txt"
{
  echo "# Written by launcher/lock.sh: what the tests need beyond requirements.txt."
  cat "$scratch/only-tests.txt"
} >requirements-test.txt
