# shellcheck shell=bash
# Sourced by scripts/sanitize and scripts/fuzz, which share one build in build-sanitize/.
# shellcheck source=scripts/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"

folder=$root/build-sanitize

# build_sanitized [TARGETS]: with clang, since libFuzzer is clang's. Sets runtime to ASan's library.
build_sanitized() {
  local suffix='' python=$root/build/python-tools/bin/python
  [[ -x $python ]] || build_tests
  if command -v dpkg-query >/dev/null; then
    choose_llvm
    suffix=-$llvm
    install_missing "libclang-rt-$llvm-dev"
  fi
  runtime=$("clang$suffix" -print-file-name=libclang_rt.asan-x86_64.so)
  [[ -f $runtime ]] || runtime=$("clang$suffix" -print-file-name=libclang_rt.asan.so)

  # What goes into other people's processes (the runtime, the compiler plugin and CUPTI's hook) is
  # compiled with -fno-sanitize=all, and modules get none of these link flags. Python can load
  # libroofline because ASan is a shared library.
  local checks="-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all"
  # That check reads the bytes before a function, which generated code does not have, and objects to
  # the opaque handles with which NVIDIA's driver is called.
  checks+=" -fno-sanitize=function"
  local link="-shared-libasan '-Wl,-rpath,${runtime%/*}'"
  cmake -S "$root" -B "$folder" -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=Sanitize \
    -DCMAKE_C_COMPILER="clang$suffix" -DCMAKE_CXX_COMPILER="clang++$suffix" \
    -DCMAKE_CXX_FLAGS_SANITIZE="-O1 -g1 -D_GLIBCXX_ASSERTIONS -Wno-deprecated-declarations $checks" \
    -DCMAKE_EXE_LINKER_FLAGS_SANITIZE="$link" -DCMAKE_SHARED_LINKER_FLAGS_SANITIZE="$link" \
    -DROOFLINE_SANITIZED=ON -DROOFLINE_TESTS=ON -DROOFLINE_PYTHON=ON -DPython_EXECUTABLE="$python" >&2
  ln -sfn ../build/cuda-tools "$folder/cuda-tools"
  ln -sfn ../build/sshd-tools "$folder/sshd-tools"
  cmake --build "$folder" --parallel "$(nproc)" --target "${@:-all}" >&2
}
