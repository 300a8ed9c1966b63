//! Names' definitions, and what importers must read from a name because their format says no more.

use trace_core::model::meaning::{Collective, Paradigm, mpi_call};
use trace_core::text::name_from_bytes;
use trace_core::{Category, NameId, meta};

/// How PyTorch's names for gloo's operations start.
pub const GLOO_PREFIX: &str = "gloo:";

/// A definition that has no source location and no id yet. Its meaning is what its text and category suggest.
pub fn plain_name(text: &str, category: Category) -> meta::Name {
    meta::Name::classified(NameId::NONE, name_from_bytes(text.as_bytes()), category)
}

/// Whether regions of this category belong to a device's runtime.
pub fn is_of_device_runtime(category: Category) -> bool {
    matches!(category, Category::DeviceApi | Category::Kernel | Category::Copy)
}

/// Gives a device call, a kernel or a copy its runtime, unless its own text names one.
pub fn fill_in_runtime(name: &mut meta::Name, runtime: Paradigm) {
    if is_of_device_runtime(name.category) && name.meaning.paradigm == Paradigm::OtherDevice {
        name.meaning.paradigm = runtime;
    }
}

/// Whether this is the name of an MPI function, as C or a Fortran compiler spells it.
#[inline]
pub fn is_mpi_name(name: &[u8]) -> bool {
    name.starts_with(b"MPI_") || name.strip_prefix(b"mpi_").is_some_and(|rest| rest.ends_with(b"_"))
}

/// Whether this is PyTorch's name for an operation of gloo's.
#[inline]
pub fn is_of_gloo(name: &[u8]) -> bool {
    name.starts_with(GLOO_PREFIX.as_bytes())
}

/// The category of a region whose producer gives it none.
#[inline]
pub fn category_by_name(name: &[u8]) -> Category {
    if is_mpi_name(name) {
        return mpi_call(&String::from_utf8_lossy(name)).category();
    }
    let after_runtime = name.strip_prefix(b"cuda").or_else(|| name.strip_prefix(b"hip"));
    match after_runtime {
        Some([next, ..]) if next.is_ascii_uppercase() => Category::DeviceApi,
        _ => Category::User,
    }
}

/// Whether a collective has a root rank.
pub fn has_root(operation: Collective) -> bool {
    use Collective::{Bcast, Gather, Gatherv, Reduce, Scatter, Scatterv};
    matches!(operation, Bcast | Gather | Gatherv | Scatter | Scatterv | Reduce)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_names_of_mpi_and_of_device_runtimes_leave_the_users_category() {
        for (name, category) in [
            ("MPI_Send", Category::Mpi),
            ("mpi_send_", Category::Mpi),
            ("MPI_File_read", Category::Io),
            ("cudaMalloc", Category::DeviceApi),
            ("hipFree", Category::DeviceApi),
            ("mpi_helper", Category::User),
            ("mpi_", Category::User),
            ("hippo", Category::User),
            ("cuda", Category::User),
        ] {
            assert_eq!(category_by_name(name.as_bytes()), category, "{name}");
        }
    }
}
