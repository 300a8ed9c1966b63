//! From a kernel's symbol to its region. A kernel that has been met costs a hash, and no lock.

use std::ffi::CStr;
use std::hash::BuildHasher;
use std::sync::Mutex;

use rustc_hash::FxBuildHasher;
use trace_core::Paradigm;
use trace_core::model::meaning::device_kernel;
use trace_writer::Region;
use trace_writer::adapter::{self, IdTable, ProcessLocal, lock};

use crate::symbols::demangle::demangle;

/// From the hash of a symbol to its [`Kernel`]. An address would not do: an unloaded module's may be used again.
static KERNELS: IdTable = IdTable::new();
/// Held while writing to [`KERNELS`].
static ADDING_KERNEL: ProcessLocal<Mutex<()>> = ProcessLocal::new();

/// What is known of a kernel: its region in the low 32 bits, and flags above those.
#[derive(Clone, Copy)]
pub struct Kernel(u64);

impl Kernel {
    const IS_NCCL: u64 = 1 << 32;
    const IS_ADMITTED: u64 = 1 << 33;
    /// Set for every kernel, since the table cannot hold 0.
    const IS_KNOWN: u64 = 1 << 34;

    pub fn of(symbol: Option<&CStr>) -> Self {
        let symbol = symbol.unwrap_or(c"(unnamed kernel)").to_bytes();
        // No key may be 0.
        let key = FxBuildHasher.hash_one(symbol) | 1;
        match KERNELS.get(key) {
            Some(bits) => Self(bits),
            None => Self::add(key, symbol),
        }
    }

    /// What stands for all of a graph's nodes.
    pub fn whole_graph() -> Self {
        Self::of(Some(c"CUDA graph"))
    }

    #[cold]
    fn add(key: u64, symbol: &[u8]) -> Self {
        let bits = adapter::within_guest(|guest| {
            let name = demangle(symbol);
            let meaning = device_kernel(Paradigm::Cuda, &String::from_utf8_lossy(&name));
            let mut bits = Self::IS_KNOWN | adapter::id_from_region(adapter::region_of(&name, meaning));
            if meaning.paradigm == Paradigm::Nccl {
                bits |= Self::IS_NCCL;
            }
            if !adapter::is_excluded(guest, &name) {
                bits |= Self::IS_ADMITTED;
            }
            if let Some(_adding) = ADDING_KERNEL.get_or_init(Mutex::default).map(lock) {
                KERNELS.set(key, bits);
            }
            bits
        });
        Self(bits.unwrap_or(Self::IS_KNOWN))
    }

    pub fn region(self) -> Region {
        adapter::region_from_id(self.0)
    }

    pub fn is_nccl(self) -> bool {
        self.0 & Self::IS_NCCL != 0
    }

    /// Whether the filter lets the kernel's runs into the trace.
    pub fn is_admitted(self) -> bool {
        self.0 & Self::IS_ADMITTED != 0
    }
}
