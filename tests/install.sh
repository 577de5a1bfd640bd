#!/usr/bin/env bash
# Installs the committed code from git and as a wheel, outside the checkout, and runs an attack with each.
# The wheel is read-only and has no home to write to, as in a container that runs as another user.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'chmod -R u+w "$work"; rm -rf "$work"' EXIT
cd "$work"

"${PYTHON:-python3}" -m venv from-git
from-git/bin/pip install --quiet -c "$checkout/constraints.txt" "git+file://$checkout"
from-git/bin/advshape attack --method knn --steps 20 --out git-result
test -s git-result/chair/adversarial.stl

from-git/bin/pip wheel --quiet --no-deps "git+file://$checkout"
"${PYTHON:-python3}" -m venv from-wheel
from-wheel/bin/pip install --quiet -c "$checkout/constraints.txt" advshape-*.whl
test -f from-wheel/lib/python*/site-packages/advshape/py.typed
chmod -R a-w from-wheel
# Root ignores file modes, so it has to give up that power for the install to be read-only.
as_user=()
if [ "$(id -u)" = 0 ]; then as_user=(setpriv --bounding-set=-dac_override); fi
env -u XDG_CACHE_HOME HOME="$work/from-wheel/no-home" "${as_user[@]}" from-wheel/bin/advshape attack --steps 20 --out wheel-result
test -s wheel-result/chair/adversarial.stl
test -z "$(find from-wheel -name '*.nbi')"
echo "both installs work"
