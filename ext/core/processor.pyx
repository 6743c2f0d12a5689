"""Which instruction sets this processor and its operating system support."""

cdef extern from *:
    """
    #if defined(__x86_64__)
    static const char *armnn_isas(void) {
        if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return "";
        if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512bw") ||
            !__builtin_cpu_supports("avx512dq") || !__builtin_cpu_supports("avx512vl")) return "avx2";
        return __builtin_cpu_supports("avx512vnni") ? "avx512vnni avx512 avx2" : "avx512 avx2";
    }
    #elif defined(__aarch64__) && defined(__linux__)
    #include <sys/auxv.h>
    static const char *armnn_isas(void) { return getauxval(AT_HWCAP) & HWCAP_ASIMDDP ? "neondot neon" : "neon"; }
    #elif defined(__aarch64__)
    static const char *armnn_isas(void) { return "neon"; }
    #else
    static const char *armnn_isas(void) { return ""; }
    #endif
    """
    const char* armnn_isas()


def instruction_sets():
    """Their names, best first."""
    return [*armnn_isas().decode().split(), "baseline"]
