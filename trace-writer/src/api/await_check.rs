//! Keeps a region on a thread's track from being held across an `await`, where it would get other tasks' times.
//!
//! Stable Rust has no attribute for that. So a macro declares a huge temporary, in a branch that never runs. Ordinary
//! code loses the temporary with its branch, before any layout is computed. An `async` body keeps the temporary's type:
//!
//! - [`NotForAsyncCode`] has no layout, so the body does not compile. The error quotes the type, which names the remedy.
//! - [`FillsAFuture`] has a layout, but leaves no room in a future. The body compiles unless an `await` is in its scope.
//!
//! `tests/rust_api/await_check.rs` holds the compiler to all of this.
#![allow(clippy::large_enum_variant, reason = "the size is the point")]
#![expect(non_camel_case_types, reason = "these names are read as advice, in the compiler's message")]

use std::marker::PhantomData;

use super::enabled::ENABLED;

/// Half of the smallest size that the compiler refuses. A build that records nothing needs no check.
const HALF_LIMIT: usize = if ENABLED { 1 << (usize::BITS - 4) } else { 0 };

/// The remedy for `function!`.
pub struct use_async_function_instead;
/// The remedy for `scope!`.
pub struct use_async_scope_or_section_instead;
/// The remedy for a `section!` that awaits.
pub struct use_async_scope_instead;

/// A type that no `async` body may mention. `LINE` is the macro's, since the compiler's own place may be far from it.
pub enum NotForAsyncCode<Remedy, const LINE: u32> {
    /// The variant that the macro writes.
    Unused,
    /// The variant that gives the size. The pointer has the type named where a future must be `Send`, too.
    Huge([u8; HALF_LIMIT], [u8; HALF_LIMIT], PhantomData<*const Remedy>),
}

/// A type that no `async` body may hold across an `await`.
pub enum FillsAFuture {
    /// The variant that the macro writes.
    Unused,
    /// The variant that, with the tag, gives the largest size that there is.
    Huge([u8; (2 * HALF_LIMIT).saturating_sub(2)]),
}

/// Declares a temporary of this type, which lasts to the end of the enclosing block and leaves no code.
///
/// No function or constant may have the type, since the compiler looks at those even in a branch that never runs.
/// So the value is written out, and the borrow is mutable, which keeps it from becoming a constant.
#[doc(hidden)]
#[macro_export]
macro_rules! hold_unused {
    ($type:ty) => {
        let _ = if false { &mut ((), <$type>::Unused).0 } else { &mut () };
    };
}

/// Does not compile in an `async` body, and names `$remedy`.
#[doc(hidden)]
#[macro_export]
macro_rules! refuse_async {
    ($remedy:ident) => {
        $crate::hold_unused!(
            $crate::await_check::NotForAsyncCode<$crate::await_check::$remedy, { ::core::line!() }>
        );
    };
}

/// Does not compile in an `async` body if the word `await` is in this tree of tokens.
#[doc(hidden)]
#[macro_export]
macro_rules! refuse_await_in {
    (await) => {
        $crate::refuse_async!(use_async_scope_instead);
    };
    (($($inner:tt)*)) => {
        $($crate::refuse_await_in!($inner);)*
    };
    ([$($inner:tt)*]) => {
        $($crate::refuse_await_in!($inner);)*
    };
    ({$($inner:tt)*}) => {
        $($crate::refuse_await_in!($inner);)*
    };
    ($other:tt) => {};
}
