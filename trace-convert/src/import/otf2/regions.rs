//! A region's category and meaning, from its paradigm and role in the archive.
//!
//! Which calls wait, and for what, is told from their names, since OTF2's roles are too coarse for that: one stands
//! for every send and receive. The archive's paradigm and role decide all the rest.

use trace_core::model::meaning::{Meaning, Paradigm, Role};
use trace_core::{Category, meta};

use super::definitions::{Definitions, Region};
use super::device_calls::{WorkKind, device_runtime, is_device_call, special_role, work_of_call};
use crate::import::naming::{category_by_name, is_of_device_runtime, plain_name};
use crate::otf2::{paradigm, role};

/// The definition of the region with this id, as it is used on a device's stream or elsewhere.
pub fn name_of(definitions: &Definitions, id: u32, is_on_device: bool) -> meta::Name {
    let Some(region) = definitions.regions.get(&id) else {
        return plain_name(&format!("(undefined region {id})"), Category::User);
    };
    let text = definitions.string(region.name);
    let mut name = plain_name(text, category_of(region, text, is_on_device));
    name.line = region.line;
    name.file = definitions.string(region.file).into();
    name.meaning = meaning_of(region, &name);
    name
}

/// The work that the region with this id is on a device's stream, or that it launches elsewhere.
pub fn work_of(definitions: &Definitions, id: u32, is_on_device: bool) -> Option<WorkKind> {
    let region = definitions.regions.get(&id)?;
    let text = definitions.string(region.name);
    if is_on_device {
        (category_of(region, text, true) == Category::Kernel).then_some(WorkKind::Kernel)
    } else if is_device_call(region, text) {
        work_of_call(text)
    } else {
        None
    }
}

fn category_of(region: &Region, text: &str, is_on_device: bool) -> Category {
    if region.paradigm == paradigm::MEASUREMENT {
        // Score-P fills a stream's gaps with regions of its own.
        return if text.starts_with("rtrace: ") { Category::Tracer } else { Category::User };
    }
    if is_on_device {
        return category_on_device(region, text);
    }
    match (region.paradigm, region.role) {
        (_, role::FILE_IO | role::FILE_IO_METADATA) if text.starts_with("MPI_") => Category::Io,
        (_, role::FILE_IO | role::FILE_IO_METADATA) if region.paradigm != paradigm::MPI => Category::Io,
        (paradigm::PTHREAD, _) => category_of_thread_call(text),
        (paradigm::MPI, _) => match category_by_name(text.as_bytes()) {
            Category::User => Category::Mpi,
            category => category,
        },
        (paradigm::OPENMP, role::BARRIER | role::IMPLICIT_BARRIER | role::TASK_WAIT | role::THREAD_WAIT) => {
            Category::OpenMp
        }
        _ if is_device_call(region, text) => Category::DeviceApi,
        // Some producers give their regions no paradigm.
        _ if text.starts_with("OpenMP") && text.contains("barrier") => Category::OpenMp,
        _ => category_by_name(text.as_bytes()),
    }
}

/// Score-P gives all of these calls one role.
fn category_of_thread_call(text: &str) -> Category {
    let starts_with_any = |starts: &[&str]| starts.iter().any(|start| text.starts_with(start));
    let is_lock =
        starts_with_any(&["pthread_mutex_", "pthread_rwlock_", "pthread_spin_"]) && text.ends_with("lock");
    if (is_lock && !text.contains("_try") && !text.ends_with("unlock")) || text == "pthread_barrier_wait" {
        Category::Lock
    } else if (starts_with_any(&["pthread_cond_", "sem_"])
        && text.ends_with("wait")
        && !text.contains("_try"))
        || text.contains("join")
    {
        Category::Idle
    } else {
        Category::User
    }
}

fn category_on_device(region: &Region, text: &str) -> Category {
    if text.ends_with("IDLE") || region.role == role::CODE {
        return Category::User;
    }
    let lower_case = text.to_ascii_lowercase();
    if region.role == role::DATA_TRANSFER || lower_case.contains("memcpy") || lower_case.contains("memset") {
        Category::Copy
    } else {
        Category::Kernel
    }
}

/// Refines the meaning that `name` has from its text and category by what the archive says.
fn meaning_of(region: &Region, name: &meta::Name) -> Meaning {
    let by_text = name.meaning;
    if by_text.paradigm == Paradigm::Nccl {
        return by_text;
    }
    if is_of_device_runtime(name.category) {
        let runtime = device_runtime(region.paradigm).unwrap_or(by_text.paradigm);
        let special =
            if name.category == Category::DeviceApi { special_role(region, &name.text) } else { None };
        return Meaning::new(runtime, special.unwrap_or(by_text.role));
    }
    if by_text.paradigm == Paradigm::Posix && region.role == role::FILE_IO_METADATA {
        return Meaning::new(Paradigm::Posix, Role::FileMetadata);
    }
    if matches!(by_text.role, Role::Barrier | Role::ImplicitBarrier) && by_text.paradigm != Paradigm::Posix {
        return match region.role {
            role::BARRIER => Meaning::new(Paradigm::OpenMp, Role::Barrier),
            role::IMPLICIT_BARRIER => Meaning::new(Paradigm::OpenMp, Role::ImplicitBarrier),
            _ => by_text,
        };
    }
    if by_text != Meaning::USER {
        return by_text;
    }
    match (region.paradigm, region.role) {
        (paradigm::OPENMP, role::LOOP | role::SECTIONS | role::WORKSHARE) => {
            Meaning::new(Paradigm::OpenMp, Role::Workshare)
        }
        (paradigm::OPENMP, role::TASK) => Meaning::new(Paradigm::OpenMp, Role::Task),
        (paradigm::OPENMP, _) => Meaning::new(Paradigm::OpenMp, Role::Function),
        (paradigm::PTHREAD, _) => Meaning::new(Paradigm::Posix, Role::Function),
        (paradigm::KOKKOS, _) => Meaning::new(Paradigm::Kokkos, Role::Function),
        _ => Meaning::USER,
    }
}
