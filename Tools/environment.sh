#!/usr/bin/env bash
# Make or update a virtual environment for the tests: `environment.sh FOLDER EXTRA [PYTHON_VERSION]`.
set -euo pipefail
cd "$(dirname "$0")/.."
folder=$1 extra=$2 version=${3:-}

if [ ! -d "$folder" ]; then
  if [ -z "$version" ]; then
    python3 -m venv "$folder"
  elif PYENV_VERSION=$version "python$version" --version >/dev/null 2>&1; then
    PYENV_VERSION=$version "python$version" -m venv "$folder"
  elif command -v micromamba >/dev/null; then
    micromamba create --quiet --yes --prefix "$PWD/$folder" --channel conda-forge "python=$version" pip
  else
    echo "These tests need Python $version, which is Slicer's. Install it, or micromamba." >&2
    exit 1
  fi
fi
"$folder/bin/python" -m pip install --quiet --no-compile --editable ".[$extra]"
