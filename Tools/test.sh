#!/usr/bin/env bash
# Run the core's tests on the latest libraries, in .venv, and meanwhile the scene's on the Python and the libraries of
# Slicer 5.12, in .venv-5.12. Options go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."

# Slicer's views and Qt need these even without a screen; CMake checks the extension's file lists.
packages=(libegl1 libegl-mesa0 libgl1 libgl1-mesa-dri libxkbcommon0 libdbus-1-3 libfontconfig1 libglib2.0-0
  fonts-dejavu-core cmake make g++)
if command -v dpkg >/dev/null && ! dpkg -s "${packages[@]}" >/dev/null 2>&1; then
  echo "Installing ${packages[*]}"
  as_root=$([ "$(id -u)" = 0 ] || echo sudo)
  $as_root apt-get update -qq
  $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "${packages[@]}"
fi

bash Tools/environment.sh .venv test

unset PYTHONDONTWRITEBYTECODE # each of the many child processes would compile scipy again
export OPENBLAS_NUM_THREADS=1 # the tests are parallel already, and spinning threads would slow them tenfold
# glibc keeps the memory of large arrays for the next ones. Asking the kernel for it anew took a fifth of the time.
export GLIBC_TUNABLES=glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=2000000000
log=$(mktemp)
trap 'rm -f "$log"' EXIT
{ bash Tools/environment.sh .venv-5.12 test-slicer-5-12 3.12 && .venv-5.12/bin/python -m pytest Testing/scene "$@"; } >"$log" 2>&1 &
scene=$!
status=0
.venv/bin/python -m pytest --ignore Testing/scene -n 2 --dist loadfile --no-loadscope-reorder "$@" || status=$?
wait "$scene" || status=$?
cat "$log"
exit "$status"
