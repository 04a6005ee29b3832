#!/usr/bin/env bash
# Builds the mock CUDA libraries for the TensorFlow of one Python, on x86-64 Linux.
#
#   build_mock.sh PYTHON FOLDER
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
tensorflow=$("$1" -c 'from importlib.util import find_spec
print(find_spec("tensorflow").submodule_search_locations[0])')
mkdir -p "$2"
cd "$2"

fingerprint=$(cat "$here"/{build_mock.sh,cuda/*} "$tensorflow"-*.dist-info/RECORD | sha256sum)
[[ $(cat built 2>/dev/null) != "$fingerprint" ]] || exit 0
rm -f built

# TensorFlow's wheel has the headers of the CUDA and the cuDNN that it was built for.
headers=$tensorflow/include/third_party/gpus
if [[ ! -e $headers/cuda/include/cuda.h ]]; then
  echo "error: $tensorflow has no CUDA headers. Use PyPI's tensorflow 2.22" >&2
  exit 2
fi
version=$(awk -F'[".]' '/define TF_CUDA_VERSION/ { print $2 * 1000 + $3 * 10 }' \
  "$headers/cuda/cuda_config.h")

# Every function that TensorFlow names succeeds and does nothing, unless cuda/ defines it.
names='(__cuda|cu|cuda|cublas|cudnn|cufft|curand|cusolver|cusparse|nvml)[A-Z][A-Za-z0-9_]+'
makes_handle='^(cu[a-z]*(Lt|Dn|Stream|Event|Graph|Mem)?|cublasLt[A-Za-z]+)Create'
makes_handle+='(WithPriority|WithFlags|_v2)?$'
makes_handle+='|^cudnnCreate|^cuModule(Load|GetFunction)|^cudaGetFuncBySymbol'
LC_ALL=C grep -ahzxE "$names" "$tensorflow"/libtensorflow_{framework,cc}.so.2 |
  tr '\0' '\n' | sort -u | awk -v makes_handle="$makes_handle" '{
    printf ".text\n.weak %s\n.type %s, @function\n%s:\n", $1, $1, $1
    if ($1 ~ makes_handle) print "jmp mock_new_handle@PLT"
    else printf "lea 1f(%%rip), %%rdi\njmp mock_do_nothing@PLT\n1: .string \"%s\"\n", $1
  }' >defaults.s
g++ -std=c++20 -O1 -fPIC -Wall -Werror=unused-function -DMOCK_CUDA_VERSION="$version" \
  -isystem "$headers/cuda/include" -isystem "$headers/cudnn/include" \
  -shared -Wl,-z,noexecstack -Wl,-soname,libmock_cuda.so \
  "$here"/cuda/*.cc defaults.s -o libmock_cuda.so

# TensorFlow opens each library by name, and finds the functions in what that library depends on.
for name in cuda.so.1 cudart.so.12 cublas{,Lt}.so.12 cudnn.so.9 cufft.so.11 curand.so.10 \
  cusolver.so.11 cusparse.so.12 nvidia-ml.so.1; do
  gcc -shared -x c /dev/null -o "lib$name" -Wl,-soname,"lib$name" \
    -Wl,--no-as-needed -L. -lmock_cuda -Wl,-rpath,'$ORIGIN'
done
echo "$fingerprint" >built
