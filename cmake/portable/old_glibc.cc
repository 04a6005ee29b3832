// glibc has this since 2.32, and the C++ library's headers read it to skip atomic operations. Zero
// means that there may be other threads, which is always safe.
extern "C" {
__attribute__((visibility("hidden"))) char __libc_single_threaded = 0;
}
