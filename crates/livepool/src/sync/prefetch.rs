//! A hint to the processor's cache.

/// Starts to load `value`, which will be needed in a moment.
#[inline(always)]
pub(crate) fn prefetch<T>(value: *const T) {
    for offset in (0..size_of::<T>() + 63).step_by(64) {
        let _line = value.cast::<i8>().wrapping_add(offset);
        #[cfg(all(target_arch = "x86_64", target_feature = "sse"))]
        // SAFETY: the target has SSE, and a prefetch of any address has no effect on the program.
        unsafe {
            std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_line);
        }
    }
}
