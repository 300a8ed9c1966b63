//! Regions, and the guards and call sites behind the macros.

use std::sync::atomic::{AtomicU32, Ordering};

use trace_core::ring::{enter_word, leave_word};
use trace_core::{Detail, NameId};

use crate::producer::{Entrance, Hidden};
use crate::sys::fork::Inherited;
use crate::{ENABLED, adapter, forward, names, producer};

/// A name that is ready to be recorded. Equal names are the same region.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Region(pub(crate) NameId);

impl Region {
    #[doc(hidden)]
    pub const NONE: Self = Self(NameId::NONE);

    /// The region with a name made at run time. This is a hash lookup; keep the result if it is hot.
    #[inline(always)]
    pub fn named(name: &str) -> Self {
        Self::at(name, "", 0)
    }

    #[doc(hidden)]
    #[inline(always)]
    pub fn at(name: &str, file: &str, line: u32) -> Self {
        if ENABLED { adapter::region_at(name.as_bytes(), || file.as_bytes(), line) } else { Self::NONE }
    }

    /// The region with this one's name, an underscore and `number`.
    #[inline(always)]
    pub fn numbered(self, number: i64) -> Self {
        if ENABLED { Self(names::numbered(self.0, number)) } else { self }
    }

    /// Enters it until the guard is dropped.
    #[inline(always)]
    pub fn scope(self) -> Scope {
        self.start();
        Scope { region: self, hidden: None }
    }

    /// Enters it.
    #[inline(always)]
    pub fn start(self) {
        if ENABLED {
            producer::record(enter_word(self.0));
        }
    }

    /// Leaves it.
    #[inline(always)]
    pub fn end(self) {
        if ENABLED {
            producer::record(leave_word(self.0));
        }
    }

    /// Records an instant with this name.
    #[inline(always)]
    pub fn mark(self) {
        record(Detail::Mark { name: self.0 });
    }

    /// Records the new value of the counter with this name.
    #[inline(always)]
    pub fn counter(self, value: f64) {
        record(Detail::Counter { name: self.0, value });
    }

    /// Attaches `value` to the innermost open region, with this name for a key.
    #[inline(always)]
    pub fn attribute(self, value: impl Value) {
        if ENABLED {
            record(value.under(self.0));
        }
    }
}

#[inline(always)]
pub(crate) fn record(detail: Detail) {
    if ENABLED {
        detail.with_words(producer::record_detail);
    }
}

/// What an attribute can hold: an integer, a float, a `bool` or a text.
///
/// Each distinct text is kept, once, for the life of the process.
pub trait Value: sealed::Sealed {}

impl<T: sealed::Sealed + ?Sized> Value for T {}

mod sealed {
    use super::{Detail, NameId, Region};

    pub trait Sealed {
        fn under(&self, key: NameId) -> Detail;
    }

    macro_rules! values {
        ($($($type:ty),* => |$value:ident, $key:ident| $detail:expr;)*) => {$($(
            impl Sealed for $type {
                #[inline]
                fn under(&self, $key: NameId) -> Detail {
                    let $value = self;
                    $detail
                }
            }
        )*)*};
    }

    values! {
        i64 => |value, key| Detail::AttributeInt { key, value: *value };
        i8, i16, i32, u8, u16, u32 => |value, key| i64::from(*value).under(key);
        // Past 63 bits, a text keeps every digit.
        u64, usize, isize, i128, u128 => |value, key| {
            i64::try_from(*value).map_or_else(|_| value.to_string().under(key), |value| value.under(key))
        };
        f64 => |value, key| Detail::AttributeFloat { key, value: *value };
        f32 => |value, key| f64::from(*value).under(key);
        bool => |value, key| if *value { "true" } else { "false" }.under(key);
        str, String => |value, key| Detail::AttributeText { key, value: Region::named(value).0 };
    }

    impl<T: Sealed + ?Sized> Sealed for &T {
        #[inline]
        fn under(&self, key: NameId) -> Detail {
            T::under(self, key)
        }
    }
}

/// Leaves its region when dropped.
#[must_use = "the region ends when this is dropped"]
#[cfg_attr(feature = "disable", expect(dead_code))]
pub struct Scope {
    region: Region,
    /// Its pointer also keeps the scope on its thread.
    hidden: Option<Hidden>,
}

#[cfg(not(feature = "disable"))]
impl Drop for Scope {
    #[inline(always)]
    fn drop(&mut self) {
        match &self.hidden {
            None => self.region.end(),
            Some(hidden) => hidden.end(),
        }
    }
}

/// One use of a macro, which remembers its region.
pub struct Site {
    file: &'static str,
    line: u32,
    id: AtomicU32,
    entrance: Inherited<Entrance>,
}

impl Site {
    /// A site whose name is not defined yet.
    pub const fn new(file: &'static str, line: u32) -> Self {
        Self { file, line, id: AtomicU32::new(0), entrance: Inherited::new() }
    }

    /// Its region. `name` is the same every time.
    #[inline(always)]
    pub fn region(&self, name: impl FnOnce() -> &'static str) -> Region {
        // Pairs with the store in `define`: the definition is in the file before the id is used.
        match self.id.load(Ordering::Acquire) {
            0 => self.define(name()),
            id => Region(NameId(id)),
        }
    }

    /// Enters its region, unless that is paused or filtered out. `name` is the same every time.
    #[inline(always)]
    pub fn scope(&self, name: impl FnOnce() -> &'static str) -> Scope {
        let Some(entrance) = self.entrance.get().or_else(|| self.define_scope(name())) else {
            return Region::NONE.scope();
        };
        if entrance.is_skipped() {
            return Scope { region: Region::NONE, hidden: Some(Hidden::begin(entrance)) };
        }
        Region(entrance.name).scope()
    }

    #[cold]
    fn define_scope(&self, name: &str) -> Option<&'static Entrance> {
        let entrance = Some(Entrance::for_rust(name.as_bytes(), self.file.as_bytes(), self.line));
        let entrance = entrance.filter(Entrance::lasts)?;
        forward::unseen(|| Some(self.entrance.get_or_init(|| entrance)))
    }

    #[cold]
    fn define(&self, name: &str) -> Region {
        let region = Region::at(name, self.file, self.line);
        self.id.store(region.0.0, Ordering::Release);
        region
    }
}

/// The path of the function in which `closure` is written.
pub fn function_around<F: Fn()>(_closure: F) -> &'static str {
    std::any::type_name::<F>().trim_end_matches("::{{closure}}")
}
