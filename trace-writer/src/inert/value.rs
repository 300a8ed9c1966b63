//! Attributes that are not recorded.

use super::region::Region;

/// What an attribute can hold: an integer, a float, a `bool` or a text.
pub trait Value: sealed::Sealed {}

impl<T: sealed::Sealed + ?Sized> Value for T {}

impl Region {
    /// Does nothing.
    pub fn attribute(self, _value: impl Value) {}
}

mod sealed {
    pub trait Sealed {}

    macro_rules! values {
        ($($type:ty),*) => {
            $(impl Sealed for $type {})*
        };
    }

    values!(i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize, f32, f64, bool, str, String);

    impl<T: Sealed + ?Sized> Sealed for &T {}
}
