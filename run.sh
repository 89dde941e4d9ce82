#!/bin/sh
# Sets up .venv when it is missing or stale, then runs `tonewright ARGS`. `./run.sh test` runs the tests.
here=$(dirname "$(readlink -f "$0" 2>/dev/null || echo "$0")")
# A .venv whose set-up never finished comes last, since its Python may be the cause.
first="$here/.venv/bin/python"
[ ! -e "$here/.venv/unfinished" ] || first=python3.12
# 3.12 and 3.11 are preferred: on later ones, Japanese lyrics need a library that has no wheel.
for python in "$first" python3.12 python3.11 python3.13 python3.14 python3 python "$here/.venv/bin/python"; do
  if "$python" -c 'import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 14))' 2>/dev/null; then
    exec "$python" "$here/launcher/bootstrap.py" "$@"
  fi
done
echo "Tonewright needs Python 3.11 to 3.14; install 3.12 from python.org or your package manager." >&2
exit 1
