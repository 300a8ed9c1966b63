//! The unit that is sorted.

use std::cmp::Reverse;

use trace_core::Category;
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// The `end` of a span that never ends.
pub const NO_END: i64 = i64::MAX;
/// The `end` of a point, which sorts it after the spans that start at its time.
pub const POINT_END: i64 = i64::MIN;
/// This is added to every time that is written, since a file's times may be negative.
pub const TIME_BIAS: i64 = 1 << 56;

/// The values of [`Item::kind`]. An importer may use others for items that it sorts by itself.
pub mod kind {
    pub const SPAN: u8 = 0;
    /// Only details, which go in whatever span is open. Its end is [`super::POINT_END`].
    pub const POINT: u8 = 1;
    /// Only details, which go in the next span. Its end is [`super::NO_END`], so that it sorts before the spans
    /// that start at its time.
    pub const FOR_NEXT_SPAN: u8 = 2;
}

/// A span or a point at some location. Its details travel beside it, as words.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Item {
    /// The importer's number for the thread, stream or queue.
    pub location: u32,
    /// The number of the span's name in the file's texts.
    pub name: u32,
    pub start: i64,
    pub end: i64,
    /// The item's position in the file.
    pub order: u64,
    /// Where the item's words start in its batch. Only the batch uses this.
    pub first_word: u32,
    pub word_count: u16,
    /// One of the constants in [`kind`].
    pub kind: u8,
    pub class: RegionClass,
}

/// Items sort by their starts. Of two that start together the longer is first, and then the file's order decides.
pub type SortKey = (i64, Reverse<i64>, u64);

impl Item {
    /// How many words an item takes in a sorted run, without its details.
    pub const WORDS: usize = size_of::<Self>() / size_of::<u64>();

    #[inline]
    pub fn sort_key(&self) -> SortKey {
        (self.start, Reverse(self.end), self.order)
    }
}

/// What a format says about a span's region, in one byte: a category, or one of the constants here.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, FromBytes, IntoBytes, Immutable)]
#[repr(transparent)]
pub struct RegionClass(u8);

impl RegionClass {
    /// The class of a span about which the format says nothing. Such a span takes its location's category.
    pub const USER: Self = Self::of(Category::User);
    /// A call of the C library, which counts as the program's own time.
    pub const POSIX: Self = Self(u8::MAX);
    /// A frame of Python's, from PyTorch's profiler. It gives way to any other span that it crosses.
    pub const PYTHON: Self = Self(u8::MAX - 1);
    /// A profiler's bracket around other work.
    pub const BRACKET: Self = Self(u8::MAX - 2);
    /// A step of a training loop, whose number is an attribute.
    pub const STEP: Self = Self(u8::MAX - 3);
    /// An operation of gloo's.
    pub const GLOO: Self = Self(u8::MAX - 4);
    /// The name of a collective of NCCL's.
    pub const NCCL: Self = Self(u8::MAX - 5);

    pub const fn of(category: Category) -> Self {
        Self(category as u8)
    }

    /// The classes that are no category's count as the program's own.
    pub fn category(self) -> Category {
        Category::from_code(self.0.into())
    }
}
