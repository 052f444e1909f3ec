//! Runs a loop with the widest vectors that this processor has. On ARM, every loop has NEON.

/// Runs `body`, which is compiled a second time for AVX2. Mark it `#[inline(always)]`.
#[inline(always)]
pub(crate) fn vectorized<R>(body: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn with_avx2<R>(body: impl FnOnce() -> R) -> R {
            body()
        }
        // SAFETY: the processor has AVX2.
        return unsafe { with_avx2(body) };
    }
    body()
}

/// [`vectorized`], and a third time for AVX-512: for the few loops that are worth the code.
#[inline(always)]
pub(crate) fn widest<R>(body: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx512bw") && is_x86_feature_detected!("avx512vl") {
        #[target_feature(enable = "avx512bw,avx512vl")]
        fn with_avx512<R>(body: impl FnOnce() -> R) -> R {
            body()
        }
        // SAFETY: the processor has both extensions.
        return unsafe { with_avx512(body) };
    }
    vectorized(body)
}
