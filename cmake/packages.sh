# Makes the wheel, the tarball and the .deb files. ./run reads this, and lends it its functions.
packages=$build/packages
tools=$build/wheel-tools
# What Portable.cmake links against. Empty if it cannot be had.
portable=

install_from_conda_forge() {
  local environment=$1
  shift
  [[ $(cat "$environment/installed" 2>/dev/null) != "$*" ]] || return 0
  echo "Installing $* in $environment" >&2
  rm -rf "$environment"
  micromamba create --quiet --yes --prefix "$environment" --override-channels \
    --channel conda-forge "$@" >&2
  echo "$*" >"$environment/installed"
}

install_portable_libraries() {
  # Later releases' headers ask for functions that glibc 2.28 lacks, and for another oneDNN.
  if ! command -v micromamba >/dev/null ||
    [[ $(uname -m) != x86_64 || $(cat /etc/debian_version 2>/dev/null) != 12.* ]]; then
    echo "warning: the wheel will need a newer glibc than 2.28, as a build for that one takes" \
      "micromamba on PATH and Debian 12 for x86-64" >&2
    return
  fi
  portable=$build/portable-libraries
  install_from_conda_forge "$portable" sysroot_linux-64=2.28 libstdcxx-devel_linux-64=12.4.0 \
    libgcc=12.4.0 libgomp=12.4.0
  # Intel's oneDNN 2.6, which fits Debian's headers. conda-forge's 3.x needs a new libstdc++.
  local version=2022.2.1
  compgen -G "$portable/lib/*/*/onednn_cpu_gomp-$version.dist-info" >/dev/null ||
    "$tools/bin/pip" install --quiet --disable-pip-version-check --prefix "$portable" \
      "onednn-cpu-gomp==$version"
}

# Other folders build afresh. With the settings of build/, ccache has every file.
build_settings() {
  local names='CMAKE_(CXX|CUDA)_COMPILER(_LAUNCHER)?|CMAKE_PREFIX_PATH'
  names+='|GRAPHPLACE_(WERROR|CUDA|DAGRE)'
  sed -nE "s/^($names):[A-Z]+=(.*)/-D\1=\5/p" "$build/CMakeCache.txt"
}

make_wheel() {
  local settings tag untagged=$build/untagged-wheel
  install python3
  install_from_pypi "$tools" 'wheel>=0.40' auditwheel==6.8.2
  install_portable_libraries
  configure
  mapfile -t settings < <(build_settings)
  export CMAKE_ARGS="${settings[*]@Q} ${CMAKE_ARGS:-}"
  rm -rf "$untagged" "$packages"/*.whl
  "$tools/bin/pip" wheel --quiet --disable-pip-version-check --wheel-dir "$untagged" \
    --config-settings "cmake.define.GRAPHPLACE_PORTABLE=$portable" "$root"
  # With this tag, pip refuses the wheel where the system's libraries are too old for it. It goes by
  # the symbols alone, as NVIDIA's libraries are left out on purpose.
  tag=$("$tools/bin/auditwheel" show --json "$untagged"/*.whl |
    "$tools/bin/python" -c 'import json, sys; print(json.load(sys.stdin)["sym_tag"])')
  "$tools/bin/wheel" tags --remove --platform-tag "$tag" "$untagged"/*.whl >/dev/null
  mkdir -p "$packages"
  mv "$untagged"/*.whl "$packages"
}

# pack FOLDER GENERATOR
pack() {
  cpack --config "$1/CPackConfig.cmake" -G "$2" -B "$packages" >&2
  rm -r "$packages/_CPack_Packages"
}

make_portable_tarball() {
  local settings
  mapfile -t settings < <(build_settings)
  local build=$root/build-portable
  configure "${settings[@]}" "-DGRAPHPLACE_PORTABLE=$portable"
  compile all
  pack "$build" TGZ
}

make_packages() {
  install dpkg-dev file
  compile all
  rm -rf "$packages"
  make_wheel
  if [[ -n $portable ]]; then make_portable_tarball; else pack "$build" TGZ; fi
  if [[ -e /etc/debian_version ]]; then pack "$build" DEB; fi
}

try_packages() {
  local old_system=
  install git man-db
  if [[ -n $portable ]]; then
    # The oldest libraries that manylinux_2_28 allows.
    old_system=$build/old-system
    install_from_conda_forge "$old_system" sysroot_linux-64=2.28 libstdcxx-ng=7.5.0 \
      libgcc-ng=7.5.0 libzlib=1.2.11
  fi
  GRAPHPLACE=$build/graphplace GRAPHPLACE_PACKAGES=$packages GRAPHPLACE_OLD_SYSTEM=$old_system \
    PATH=/usr/bin:$PATH python3 -B -m unittest discover -s "$root/tests/shipping" -k Package -k Pip
}
