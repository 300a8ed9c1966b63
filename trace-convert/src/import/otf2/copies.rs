//! The copies on a device's stream.
//!
//! Score-P writes a copy as a one-sided operation of the stream, from its start to its completion. The stream gets
//! what is copied to the device, and puts what is copied from it. The operation's window has the host's threads and the
//! streams as its members.

use trace_core::{Category, Meaning, Paradigm, Role, meta};

use super::definitions::Definitions;
use super::device_calls::{Direction, device_runtime};
use super::local::{IdKind, LocalDefinitions};
use super::records::Fields;
use crate::import::naming::plain_name;
use crate::otf2::{event, group, location};

/// What ties a copy's completion to its start.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct CopyId {
    /// The location's own id of the window.
    window: u32,
    number: u64,
}

impl CopyId {
    /// The copy that a record of a completion ends.
    pub fn of_completion(fields: &mut Fields) -> Option<Self> {
        Some(Self { window: fields.id()?, number: fields.varint()? })
    }
}

/// A put or a get on a stream.
pub struct DeviceCopy {
    pub id: CopyId,
    pub bytes: u64,
    /// `None` if the archive does not define the other side.
    pub direction: Option<Direction>,
    runtime: Paradigm,
}

impl DeviceCopy {
    pub fn parse(
        kind: u8,
        fields: &mut Fields,
        definitions: &Definitions,
        local: &LocalDefinitions,
    ) -> Option<Self> {
        let window = fields.id()?;
        let remote = fields.id()?;
        let bytes = fields.varint()?;
        let id = CopyId { window, number: fields.varint()? };
        let Some(other_side) = OtherSide::find(definitions, local.global_id(IdKind::Window, window), remote)
        else {
            return Some(Self { id, bytes, direction: None, runtime: Paradigm::OtherDevice });
        };
        let direction = match kind {
            _ if other_side.is_stream => Direction::BetweenDevices,
            event::GET => Direction::ToDevice,
            _ => Direction::ToHost,
        };
        let runtime = device_runtime(other_side.paradigm).unwrap_or(Paradigm::OtherDevice);
        Some(Self { id, bytes, direction: Some(direction), runtime })
    }

    /// The name that a recording of CUDA gives such a copy.
    pub fn name(&self) -> meta::Name {
        let text = match self.direction {
            Some(Direction::ToDevice) => "memcpy HtoD",
            Some(Direction::ToHost) => "memcpy DtoH",
            Some(Direction::BetweenDevices) => "memcpy DtoD",
            None => "memcpy",
        };
        meta::Name { meaning: Meaning::new(self.runtime, Role::Copy), ..plain_name(text, Category::Copy) }
    }
}

/// The member of a window that a stream copies to or from.
struct OtherSide {
    is_stream: bool,
    /// OTF2's code of the window's paradigm.
    paradigm: u8,
}

impl OtherSide {
    fn find(definitions: &Definitions, window: u32, rank: u32) -> Option<Self> {
        let comm = definitions.comms.get(definitions.window_comms.get(&window)?)?;
        let members =
            definitions.groups.get(&comm.group).filter(|members| members.kind == group::COMM_GROUP)?;
        let world_rank =
            if members.has_global_ranks { rank.into() } else { *members.members.get(rank as usize)? };
        let id = definitions.worlds.get(&members.paradigm)?.get(world_rank as usize)?;
        let is_stream = definitions.locations.get(id)?.kind == location::STREAM;
        Some(Self { is_stream, paradigm: members.paradigm })
    }
}
