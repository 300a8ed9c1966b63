//! Attributes, and the values that they can hold.

use trace_core::Detail;

use super::enabled::ENABLED;
use super::region::{Region, record_detail};

/// What an attribute can hold: an integer, a float, a `bool` or a text.
///
/// Each distinct text is kept, once, for the life of the process.
pub trait Value: sealed::Sealed {}

impl<T: sealed::Sealed + ?Sized> Value for T {}

impl Region {
    /// Attaches `value` to the innermost open region, with this name for a key.
    #[inline(always)]
    pub fn attribute(self, value: impl Value) {
        if ENABLED {
            record_detail(value.attribute_under(self.0));
        }
    }
}

/// The attribute that has this key and this value.
#[inline]
pub(super) fn attribute_of(key: Region, value: &impl Value) -> Detail {
    value.attribute_under(key.0)
}

mod sealed {
    use trace_core::{Detail, NameId};

    use super::Region;

    pub trait Sealed {
        /// The attribute that has this value and `key`.
        fn attribute_under(&self, key: NameId) -> Detail;
    }

    /// Implements [`Sealed`] for each list of types, by the expression after it.
    macro_rules! values {
        ($($($type:ty),* => |$value:ident, $key:ident| $detail:expr;)*) => {$($(
            impl Sealed for $type {
                #[inline]
                fn attribute_under(&self, $key: NameId) -> Detail {
                    let $value = self;
                    $detail
                }
            }
        )*)*};
    }

    values! {
        i64 => |value, key| Detail::AttributeInt { key, value: *value };
        i8, i16, i32, u8, u16, u32 => |value, key| i64::from(*value).attribute_under(key);
        u64, usize, isize, i128, u128 => |value, key| match i64::try_from(*value).ok() {
            Some(small) => small.attribute_under(key),
            // Past 63 bits, a text keeps every digit.
            None => value.to_string().attribute_under(key),
        };
        f64 => |value, key| Detail::AttributeFloat { key, value: *value };
        f32 => |value, key| f64::from(*value).attribute_under(key);
        bool => |value, key| if *value { "true" } else { "false" }.attribute_under(key);
        str, String => |value, key| Detail::AttributeText { key, value: Region::named(value).0 };
    }

    impl<T: Sealed + ?Sized> Sealed for &T {
        #[inline]
        fn attribute_under(&self, key: NameId) -> Detail {
            T::attribute_under(self, key)
        }
    }
}
