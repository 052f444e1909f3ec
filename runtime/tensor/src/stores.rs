//! Writing large results past the cache, which saves reading what is about to be overwritten.

/// Past the cache, a copy gains a third at 64 MiB and loses up to half at 1 MiB.
const STREAM_FROM: usize = 16 << 20;

/// How to write memory that has been touched before. Fresh pages are already in the cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stores {
    /// For what will still be in the cache when it is read.
    Cached,
    /// For more than the cache holds.
    Streaming,
}

impl Stores {
    /// The better way to write a tensor of `bytes`.
    pub fn for_size(bytes: usize) -> Self {
        if bytes >= STREAM_FROM { Self::Streaming } else { Self::Cached }
    }

    /// Copies `bytes` bytes, which other cores then see as they see any store.
    ///
    /// # Safety
    /// As for [`std::ptr::copy_nonoverlapping`].
    pub unsafe fn copy(self, source: *const u8, target: *mut u8, bytes: usize) {
        // SAFETY: by the caller's promise, and the fence follows.
        unsafe { self.copy_unfenced(source, target, bytes) };
        self.fence();
    }

    /// # Safety
    /// As for [`Self::copy`], and nothing touches `target` until [`Self::fence`].
    #[inline(always)]
    pub(crate) unsafe fn copy_unfenced(self, source: *const u8, target: *mut u8, bytes: usize) {
        #[cfg(target_arch = "x86_64")]
        if self == Self::Streaming && is_x86_feature_detected!("avx") {
            // SAFETY: by the caller's promise, and the processor has AVX.
            return unsafe { stream(source, target, bytes) };
        }
        // SAFETY: by the caller's promise.
        unsafe { target.copy_from_nonoverlapping(source, bytes) }
    }

    /// Asks for the cache line some way after `source`. The processor's own prefetching stops at each
    /// page, and shared memory has only small ones.
    #[inline(always)]
    pub(crate) fn read_ahead(self, source: *const u8) {
        #[cfg(target_arch = "x86_64")]
        if self == Self::Streaming {
            use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
            // SAFETY: every x86-64 processor has SSE, and a prefetch may name any address.
            unsafe { _mm_prefetch::<_MM_HINT_T0>(source.wrapping_add(1024).cast()) };
        }
        #[cfg(not(target_arch = "x86_64"))]
        let _ = source;
    }

    pub(crate) fn fence(self) {
        #[cfg(target_arch = "x86_64")]
        if self == Self::Streaming {
            // SAFETY: every x86-64 processor has SSE.
            unsafe { std::arch::x86_64::_mm_sfence() };
        }
    }
}

/// # Safety
/// As for [`Stores::copy_unfenced`].
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx")]
#[inline]
unsafe fn stream(source: *const u8, target: *mut u8, bytes: usize) {
    use std::arch::x86_64::{__m256i, _mm256_loadu_si256, _mm256_stream_si256};
    const WIDTH: usize = size_of::<__m256i>();
    let start = target.align_offset(WIDTH).min(bytes);
    let end = bytes - (bytes - start) % WIDTH;
    // SAFETY: the three parts make up the `bytes`, and the middle one is aligned in `target`.
    unsafe {
        for at in (start..end).step_by(WIDTH) {
            Stores::Streaming.read_ahead(source.add(at));
            _mm256_stream_si256(target.add(at).cast(), _mm256_loadu_si256(source.add(at).cast()));
        }
        if end - start < bytes {
            target.copy_from_nonoverlapping(source, start);
            target.add(end).copy_from_nonoverlapping(source.add(end), bytes - end);
        }
    }
}

#[test]
fn a_streamed_copy_writes_its_bytes_and_no_others() {
    let source: Vec<u8> = (1..=200).collect();
    for (start, length) in (0..40).flat_map(|start| [0, 5, 32, 97].map(|length| (start, length))) {
        let (mut target, mut expected) = ([0; 200], [0; 200]);
        expected[start..][..length].copy_from_slice(&source[..length]);
        // SAFETY: both hold more than `start + length` bytes.
        unsafe { Stores::Streaming.copy(source.as_ptr(), target[start..].as_mut_ptr(), length) };
        assert_eq!(target, expected);
    }
}
