# libFuzzer on our parsers: UTF, IDNA, addresses, /proc and cgroup files, settings, ELF.
need_packages libcmocka-dev clang-22 libclang-rt-22-dev
configure_tree asan -DCMAKE_BUILD_TYPE=Debug -DGYRE_SANITIZE=address,undefined
build_tree asan gyre_static

# Only the parsers are compiled for coverage. What they call comes from that library.
parsers=(src/{system/utf,net/inet,pool/lifecycle}.c src/base/{idna,wtf8}.c
  src/unix/system/linux/{procfs,cgroup,cpu_info,system_stats}.c)
flags=(-std=c23 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -O1 -g -fno-strict-aliasing
  -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all -I"$PWD"/{include,src,test})
out=build/fuzz
echo "Building $out"
rm -rf $out/objects
mkdir -p $out/objects $out/corpus/{elf,kernel_files}
realpath "${parsers[@]}" test/fuzz/*.c |
  (cd $out/objects && xargs -d '\n' -n 2 -P "$(nproc)" clang-22 "${flags[@]}" -c)
clang-22 "${flags[@]}" -Wl,--wrap=gy_kernel_file_read,--wrap=access $out/objects/*.o \
  build/asan/libgyre.a -o $out/fuzz

# Beginnings that chance would be slow to find.
echo 'void uv_run(void) {}' | clang-22 -x c -c - -o $out/corpus/elf/object
seeds=$out/corpus/kernel_files
printf '0cpu 9\ncpu0 1 2 3 4 5 6\ncpu2 7\n\0processor : 2\nmodel name : X\ncpu MHz : 9.5\n' >$seeds/cpus
printf '10::/a/b\n\0max 100\0%s' '200000 100000' >$seeds/quota
printf '22:memory:/a\n\0%s\0-1' 4096 >$seeds/limit
printf '20::/%04075d\n\0%s' 0 4096 >$seeds/longest_path

limit=-runs=200000
[[ -z ${GYRE_TEST_LONG+set} ]] || limit=-max_total_time=120
fuzz() {
  mkdir -p "$out/corpus/$1"
  if ! $out/fuzz --target="$1" $limit -seed=1 -max_len=5000 -len_control=20 -timeout=60 \
    -dict=test/fuzz/words.dict -artifact_prefix="$out/$1-" "$out/corpus/$1" 2>"$out/$1.log"; then
    tail -n 40 "$out/$1.log" >&2
    return 1
  fi
  echo "$1: $(tail -n 1 "$out/$1.log")"
}
export -f fuzz
export out limit
printf '%s\n' idna utf8 utf16 addresses pool_size kernel_numbers kernel_files elf |
  xargs -n 1 -P "$(nproc)" bash -c 'fuzz "$0"'
