#!/usr/bin/env bash
# Installs the committed code from git and as a wheel, outside the checkout, and runs the tutorial with each.
# The wheel is read-only and has no home to write to, as in a container that runs as another user.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'chmod -R u+w "$work"; rm -rf "$work"' EXIT
cd "$work"
unset PYTHONPATH

install() {
    "${PYTHON:-python3}" -m venv "$1"
    "$1/bin/pip" install --quiet -c "$checkout/constraints.txt" "$2"
}

# Runs the tutorial's own commands with the install $1, behind the rest of the arguments.
tutorial() {
    cp -r "$checkout/examples/tutorial" "$1-tutorial"
    (cd "$1-tutorial" && PATH="$work/$1/bin:$PATH" "${@:2}" bash -ex ../tutorial.sh)
    test -s "$1-tutorial/out/can_0/adversarial.stl"
    test -s "$1-tutorial/hardened/report.html"
}
sed -n '/^```sh/,/^```/{/^```/!p;}' "$checkout/docs/tutorial.md" |
    sed 's/# exits with 3/\&\& exit 1 || test $? = 3/' >tutorial.sh

install from-git "git+file://$checkout"
tutorial from-git env

from-git/bin/pip wheel --quiet --no-deps "git+file://$checkout"
install from-wheel advshape-*.whl
# Weights and templates that the tutorial doesn't use must be there too.
git -C "$checkout" ls-tree -r --name-only HEAD:src | while read -r file; do
    test -f from-wheel/lib/python*/site-packages/"$file" || { echo "the wheel lacks $file"; exit 1; }
done
chmod -R a-w from-wheel
# Root ignores file modes, so it has to give up that power for the install to be read-only.
as_user=()
if [ "$(id -u)" = 0 ]; then as_user=(setpriv --bounding-set=-dac_override); fi
tutorial from-wheel env -u XDG_CACHE_HOME HOME="$work/from-wheel/no-home" "${as_user[@]}"
test -z "$(find from-wheel -name '*.nbi')"
echo "both installs work"
