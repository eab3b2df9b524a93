#!/usr/bin/env bash
# Set up .venv-5.10 with the library versions of Slicer 5.10, and run a quick choice of the core's tests on them.
# Arguments go to pytest in place of that choice. Testing/scene cannot run here: slicer-core has no release for 5.10.
set -euo pipefail
cd "$(dirname "$0")/.."

chosen=(
  Testing/{gp,geometry,head}
  Testing/io/test_{dicom,files,landmarks,models}.py
  Testing/model/test_{deformations,learning,missing,shapes}.py
  Testing/workflows/test_fit.py::test_a_completion_keeps_what_is_there_and_is_least_sure_of_the_rest
  Testing/workflows/test_register.py::test_the_saved_transforms_and_mesh_agree
  Testing/workflows/test_reconstruct.py::test_the_files_hold_what_the_manual_says
  Testing/faces/test_default.py::test_the_controls_move_the_face_and_narrow_its_band
)

bash Tools/environment.sh .venv-5.10 test-slicer-5-10 3.12
[ $# -gt 0 ] || set -- -q -m "" "${chosen[@]}"
.venv-5.10/bin/python -m pytest "$@"
