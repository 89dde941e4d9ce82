#!/bin/sh
# Finds or fetches a Python, and hands over to files/launcher.pyz. Arguments go to the `tonewright` command.
files=$(dirname "$(readlink -f "$0")")/files
data=${XDG_DATA_HOME:-$HOME/.local/share}
wanted='cpython>=3.11,<3.13'
if [ "$(uname)" = Darwin ]; then
  data="$HOME/Library/Application Support"
  # Looking for a Python here would offer to install Xcode's tools, and might find an Intel one.
  export UV_PYTHON_PREFERENCE="${UV_PYTHON_PREFERENCE:-only-managed}"
fi
home=${TONEWRIGHT_HOME:-$data/Tonewright}
export UV_PYTHON_INSTALL_DIR="$home/app/python" UV_SYSTEM_CERTS="${UV_SYSTEM_CERTS:-true}"
[ $# = 0 ] && [ -t 0 ] && clicked=yes || clicked=

fail() {
  [ -z "$2" ] || printf '%s\n' "$2" >&2
  [ -z "$clicked" ] || { printf 'Press Enter to close this window. ' >&2 && read -r _; }
  exit "$1"
}
uv_python() { "$files/uv" python "$@" --no-cache; }
fetch_python() (
  for name in all_proxy ALL_PROXY http_proxy HTTP_PROXY https_proxy HTTPS_PROXY; do
    # GNOME writes a SOCKS 5 proxy as socks://, which uv goes around.
    case $(printenv "$name") in socks://*) export "$name=socks5h:$(printenv "$name" | cut -d: -f2-)" ;; esac
  done
  uv_python install --no-bin 3.12
)

mkdir -p "$home/app" "$home/logs" || fail 1 "Set TONEWRIGHT_HOME to a folder that you may write to."
"$files/uv" --version >/dev/null || fail 1 "Unpack the whole archive, and check in README.txt that it is for this computer."
if ! python=$(uv_python find --system --no-project "$wanted" 2>/dev/null); then
  echo "Fetching Python (about 30 MB). The studio's libraries follow: 0.8 GB, or 3.6 GB with CUDA." >&2
  fetch_python 2>&1 | tee -a "$home/logs/setup.log" >&2
  python=$(uv_python find --system --no-project "$wanted" 2>/dev/null) ||
    fail 1 "Python could not be fetched; check the connection, then start again. The log is $home/logs/setup.log"
fi

[ -n "$clicked" ] || exec "$python" -I "$files/launcher.pyz" "$home" "$@"
"$python" -I "$files/launcher.pyz" "$home"
case $? in
0 | 129 | 130 | 143) ;;
3) fail 3 "" ;;
*) fail 1 "The studio stopped. Its log is in $home/logs" ;;
esac
