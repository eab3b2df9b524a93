#!/usr/bin/env bash
# Set up .venv with the library versions of Slicer 5.12, and run the tests. Arguments go to pytest.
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

[ -d .venv ] || python3 -m venv .venv
.venv/bin/python -m pip install --quiet --editable ".[test]"
.venv/bin/python -m pytest "$@"
