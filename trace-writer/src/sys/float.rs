//! Keeping the program's floating-point traps, rounding mode and flags apart from ours.

use std::hint::black_box;

/// Runs `compute` with no traps and the usual rounding, and leaves the thread's flags as they were.
#[inline]
pub fn with_default_state<R>(compute: impl FnOnce() -> R) -> R {
    let saved = state::replace_with_default();
    // The compiler knows nothing of this state. `black_box` keeps the arithmetic between the two calls.
    let result = black_box(black_box(compute)());
    state::restore(&saved);
    result
}

/// Rust's arithmetic uses only the SSE unit, whose whole state is the MXCSR register.
#[cfg(target_arch = "x86_64")]
mod state {
    use std::arch::asm;

    /// Every exception masked, rounding to nearest, and no flag raised.
    const DEFAULT: u32 = 0x1f80;

    #[inline]
    pub fn replace_with_default() -> u32 {
        let mut saved = 0;
        // SAFETY: the instruction writes four bytes, to a local.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut saved, options(nostack)) };
        restore(&DEFAULT);
        saved
    }

    #[inline]
    pub fn restore(saved: &u32) {
        // SAFETY: the value is the default or was read from the register, so it is valid.
        unsafe { asm!("ldmxcsr [{}]", in(reg) saved, options(nostack)) };
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod state {
    use std::ffi::c_int;

    /// Room for any platform's `fenv_t`.
    type Environment = [u64; 8];

    unsafe extern "C" {
        fn feholdexcept(saved: &mut Environment) -> c_int;
        fn fesetenv(environment: *const Environment) -> c_int;
    }

    pub fn replace_with_default() -> Environment {
        const FE_DFL_ENV: *const Environment = std::ptr::without_provenance(usize::MAX);
        let mut saved = Environment::default();
        // SAFETY: the first call fills in a local, and the second takes the C library's own constant.
        unsafe {
            feholdexcept(&mut saved);
            fesetenv(FE_DFL_ENV);
        }
        saved
    }

    pub fn restore(saved: &Environment) {
        // SAFETY: `feholdexcept` filled in the environment.
        unsafe { fesetenv(saved) };
    }
}
