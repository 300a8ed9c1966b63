//! The table of the functions that have been named, which the hooks read at every call.

use trace_writer::Region;
use trace_writer::adapter;

use crate::symbols::{AddressTable, Modules};

/// From a function's address to its [`KnownFunction`].
static FUNCTIONS: AddressTable = AddressTable::new(0);

/// What the hooks need of a function: the length of its code in the high 32 bits, and its region in the low 32.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct KnownFunction(u64);

impl KnownFunction {
    /// A function that is not recorded.
    pub const IGNORED: Self = Self(u64::MAX);

    /// A function that is recorded. `code_len` is 0 if no symbol gives it.
    pub fn new(region: Region, code_len: u64) -> Self {
        Self(code_len.min(u32::MAX.into()) << 32 | adapter::id_from_region(region))
    }

    /// The function that starts at `address`, if it has been named.
    #[inline(always)]
    pub fn at(address: u64) -> Option<Self> {
        FUNCTIONS.get(address).map(Self)
    }

    /// Has [`KnownFunction::at`] give this from now on.
    pub fn remember(self, modules: &mut Modules, address: u64) {
        FUNCTIONS.set(modules, address, self.0);
    }

    #[inline(always)]
    pub fn region(self) -> Region {
        adapter::region_from_id(self.0)
    }

    #[inline(always)]
    pub fn code_len(self) -> u64 {
        self.0 >> 32
    }
}
