// Lets a portable build use the vector instructions of the processor that it runs on.
#pragma once

/// The function is compiled for several generations of processors, and the loader picks one.
#if defined(__x86_64__) && defined(__OPTIMIZE__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define PIMCC_CLONED __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define PIMCC_CLONED
#endif
