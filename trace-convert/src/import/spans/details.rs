//! An item's details, packed into words for sorting.

use trace_core::Detail;

/// In a detail's header word, the detail's kind is the low half. The number of its words is the byte from this bit.
const LENGTH_SHIFT: u32 = 32;
/// The bit of a header word which says that the detail belongs at its span's end.
const AT_END: u64 = 1 << 40;
/// Details leave this many of an item's words free, for an importer's own use.
const RESERVED_WORDS: usize = 8;

/// The details of one item, each a header word and its own words. Names in them are numbers of the file's texts.
#[derive(Default)]
pub struct PackedDetails {
    pub words: Vec<u64>,
}

pub struct UnpackedDetail {
    pub detail: Detail,
    /// Whether the detail belongs at its span's end, and not at its start.
    pub is_at_end: bool,
}

impl PackedDetails {
    /// The most words that an item can have.
    pub const MAX_WORDS: usize = u16::MAX as usize;

    /// Adds a detail at the item's start, unless the item has thousands.
    #[inline]
    pub fn add(&mut self, detail: Detail) {
        self.pack(detail, 0);
    }

    /// Adds a detail at the item's end, unless the item has thousands.
    pub fn add_at_end(&mut self, detail: Detail) {
        self.pack(detail, AT_END);
    }

    #[inline(always)]
    fn pack(&mut self, detail: Detail, flags: u64) {
        detail.with_words(|kind, words| {
            if self.words.len() + words.len() + RESERVED_WORDS < Self::MAX_WORDS {
                self.words.push(flags | (words.len() as u64) << LENGTH_SHIFT | u64::from(kind));
                self.words.extend_from_slice(words);
            }
        });
    }

    #[inline]
    pub fn clear(&mut self) {
        self.words.clear();
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }
}

/// The details in the words of an item.
#[inline]
pub fn unpack(mut words: &[u64]) -> impl Iterator<Item = UnpackedDetail> {
    std::iter::from_fn(move || {
        let &header = words.split_off_first()?;
        let length = usize::from((header >> LENGTH_SHIFT) as u8);
        let detail = Detail::from_words(header as u32, words.split_off(..length)?)?;
        Some(UnpackedDetail { detail, is_at_end: header & AT_END != 0 })
    })
}
