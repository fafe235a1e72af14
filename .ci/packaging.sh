#!/usr/bin/env bash
# The example must run outside the checkout on the base install alone, from a wheel and from git.
set -euo pipefail
scratch=${1:?usage: packaging.sh SCRATCH_FOLDER}
checkout=$PWD
limit_mb=100

make demo VENV="$scratch/demo" | tail -n 4
.venv/bin/python -m build --wheel --outdir "$scratch/dist" . >/dev/null

for source in "$scratch"/dist/*.whl "git+file://$checkout"; do
  rm -rf "$scratch/base" "$scratch/example"
  python3 -m venv --without-pip "$scratch/base"
  .venv/bin/python -m pip --python "$scratch/base/bin/python" install --quiet --disable-pip-version-check "$source"
  cp -r examples/refund-assistant "$scratch/example"
  (cd "$scratch/example" && ../base/bin/evalgate run --out out | grep -x 'Verdict: Ship' && test -s out/index.html)
  size=$(du -sm "$scratch/base" | cut -f1)
  echo "${source##*/}: the base install takes $size MB"
  test "$size" -lt "$limit_mb"
done
