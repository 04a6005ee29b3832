#!/usr/bin/env bash
# `name` gives the wheel's cache key and folder. `install` builds it if it is not there.
set -euo pipefail
# Away from the checkout, where Python would import the pull request's modules.
cd "$(dirname "$0")/.."

case $1 in
  name)
    # By content, since a tag can move, and hashFiles() sees only the workspace.
    sources=$(find . \( -path ./.git -o -path './build*' -o -path ./tests -o -path ./testdata \
      -o -name __pycache__ \) -prune -o -type f -print0 |
      LC_ALL=C sort -z | xargs -0 sha256sum | sha256sum)
    # The wheel needs a C library as new as the one that it was built with.
    libc=$(getconf GNU_LIBC_VERSION)
    key=graphplace-$RUNNER_OS-$RUNNER_ARCH-${libc// /}-${sources:0:32}
    printf 'key=%s\nfolder=%s\n' "$key" "$RUNNER_TEMP/$key" >>"$GITHUB_OUTPUT"
    ;;
  install)
    if ! compgen -G "$GRAPHPLACE_FOLDER/wheel/*.whl" >/dev/null; then
      CMAKE_ARGS=-DGRAPHPLACE_CUDA=OFF ./run wheel
      mkdir -p "$GRAPHPLACE_FOLDER/wheel"
      cp build/packages/*.whl "$GRAPHPLACE_FOLDER/wheel"
    fi
    python3 -I -m venv "$GRAPHPLACE_FOLDER/venv"
    "$GRAPHPLACE_FOLDER/venv/bin/python" -I -m pip install --quiet --disable-pip-version-check \
      --no-index --no-deps "$GRAPHPLACE_FOLDER"/wheel/*.whl
    ;;
  *)
    echo "usage: wheel.sh name|install" >&2
    exit 2
    ;;
esac
