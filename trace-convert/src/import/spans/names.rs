//! From the numbers of a file's texts to a process's names.

use trace_core::model::meaning::{Meaning, Paradigm, Role, annotation, group_collective};
use trace_core::{Category, Detail, NameId, meta};

use super::item::RegionClass;
use super::texts::Texts;
use crate::import::naming::{fill_in_runtime, is_of_gloo, plain_name};
use crate::sink::ProcessSink;

/// A process has a name for each text that it uses, and for each class that the text comes with.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct NameKey {
    text: NameId,
    class: RegionClass,
}

/// One thread's way to write one process.
pub type Out<'a> = ProcessSink<'a, NameKey>;

/// Turns the numbers of a file's texts into a process's names.
#[derive(Clone, Copy)]
pub struct Naming<'a> {
    pub texts: &'a Texts,
    pub device_runtime: Paradigm,
}

impl Naming<'_> {
    #[inline]
    pub fn id(self, out: &mut Out, text: NameId, class: RegionClass) -> NameId {
        out.name_id(NameKey { text, class }, || self.definition(text, class))
    }

    /// `detail` with the process's names in place of the file's texts.
    #[inline]
    pub fn detail(self, out: &mut Out, detail: Detail) -> Detail {
        // The only name in a collective is that of its operation.
        let class = match detail {
            Detail::Collective { .. } => RegionClass::of(Category::Mpi),
            Detail::IntervalCollective { operation, .. }
                if is_of_gloo(self.texts.get(operation).as_bytes()) =>
            {
                RegionClass::GLOO
            }
            Detail::IntervalCollective { .. } => RegionClass::NCCL,
            _ => RegionClass::USER,
        };
        detail.map_names(|text| self.id(out, text, class))
    }

    fn definition(self, text: NameId, class: RegionClass) -> meta::Name {
        let text = self.texts.get(text);
        let mut name = plain_name(text, class.category());
        let operation_of = |library| match group_collective(text) {
            Some(operation) => Meaning::of_collective(library, operation),
            None => Meaning::new(library, Role::Function),
        };
        match class {
            RegionClass::POSIX => name.meaning.paradigm = Paradigm::Posix,
            RegionClass::BRACKET => name.meaning = Meaning::new(Paradigm::PyTorch, Role::Bracket),
            RegionClass::STEP => name.meaning = annotation(text.as_bytes(), true),
            RegionClass::GLOO => name.meaning = operation_of(Paradigm::Gloo),
            RegionClass::NCCL => name.meaning = operation_of(Paradigm::Nccl),
            RegionClass::USER if name.meaning == Meaning::USER => {
                name.meaning = annotation(text.as_bytes(), false);
            }
            _ => fill_in_runtime(&mut name, self.device_runtime),
        }
        name
    }
}
