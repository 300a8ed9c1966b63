//! Enters and leaves, of regions and of calling contexts.

use trace_core::{Category, Detail, Event, Role, meta};

use super::{BLOCKING, EventReader, Region};
use crate::import::otf2::contexts::{self, Step};
use crate::import::otf2::local::IdKind;
use crate::import::otf2::records::Fields;
use crate::import::otf2::regions;
use crate::import::otf2::track::Awaited;
use crate::otf2::event;

/// Regions whose ids in the location are below this are found in a table, and others in a map.
const REGION_TABLE_LIMIT: usize = 1 << 16;

impl EventReader<'_, '_> {
    /// The region that has this id in the location.
    #[inline(always)]
    pub(super) fn local_region(&mut self, own_id: u32) -> Region {
        let index = own_id as usize;
        if let Some(&Some(region)) = self.region_table.get(index) {
            return region;
        }
        let region = self.global_region(self.local.global_id(IdKind::Region, own_id));
        if index < REGION_TABLE_LIMIT {
            if index >= self.region_table.len() {
                self.region_table.resize(index + 1, None);
            }
            self.region_table[index] = Some(region);
        }
        region
    }

    /// The region that has this id in the archive.
    #[inline(never)]
    fn global_region(&mut self, id: u32) -> Region {
        let definitions = self.definitions();
        *self.regions.entry(id).or_insert_with(|| {
            let name = regions::name_of(definitions, id, self.is_on_device);
            let is_mpi = name.category == Category::Mpi;
            let is_blocking_receive = is_blocking_receive(&name);
            let system_call = name.meaning.is_system_call().then_some(name.meaning.role);
            let may_have_link = regions::work_of(definitions, id, self.is_on_device).is_some();
            Region {
                name: self.process.name_id(name),
                is_mpi,
                is_blocking_receive,
                system_call,
                may_have_link,
            }
        })
    }

    #[inline(always)]
    pub(super) fn enter(&mut self, region: Region) {
        self.track.add(self.process, self.now, Event::Enter(region.name));
        self.mpi_call = if region.is_mpi { Some(region.name) } else { None };
        if let Some(role) = region.system_call {
            self.system_calls.enter(region.name, role, self.now);
            self.awaits_name = matches!(role, Role::Lock | Role::Barrier | Role::Idle);
        }
        if region.is_blocking_receive {
            self.track.reserve(self.now, Awaited::BlockingReceive);
        }
        if region.may_have_link {
            self.add_link();
        }
        self.add_attributes();
    }

    /// Gives the call or kernel that has just been entered its link, if it has one.
    fn add_link(&mut self) {
        match self.links.take(self.now) {
            0 => {}
            link if self.is_on_device => self.add(Detail::LinkTarget { link }),
            link => self.add(Detail::LinkSource { link }),
        }
    }

    #[inline(always)]
    pub(super) fn leave(&mut self, region: Region) {
        self.add_attributes();
        if region.is_mpi {
            self.track.give_up(Awaited::BlockingReceive);
            self.track.give_up(Awaited::Collective { request: BLOCKING });
        }
        if region.system_call.is_some() {
            self.leave_system_call();
            self.awaits_name = false;
        }
        self.mpi_call = None;
        self.track.add(self.process, self.now, Event::Leave(region.name));
    }

    pub(super) fn take_context(&mut self, kind: u8, fields: &mut Fields) -> Option<()> {
        let context = self.local.global_id(IdKind::Context, fields.id()?);
        let path = contexts::path_of(self.definitions(), context);
        let innermost = *path.last()?;
        let steps = match kind {
            event::CONTEXT_ENTER => self.contexts.enter(&path, fields.id()?),
            event::CONTEXT_LEAVE => self.contexts.leave(innermost),
            _ => self.contexts.unwind(&path, fields.id()?),
        };
        self.take_steps(steps);
        if kind == event::CONTEXT_SAMPLE {
            let name = self.global_region(innermost).name;
            self.process.report.samples += 1;
            self.add(Detail::Mark { name });
        }
        Some(())
    }

    pub(super) fn take_steps(&mut self, steps: Vec<Step>) {
        for step in steps {
            let (Step::Enter(id) | Step::Leave(id) | Step::EnterCaller(id) | Step::LeaveCaller(id)) = step;
            let region = self.global_region(id);
            match step {
                Step::Enter(_) => self.enter(region),
                Step::Leave(_) => self.leave(region),
                Step::EnterCaller(_) => {
                    self.process.report.callers += 1;
                    self.track.add(self.process, self.now, Event::Enter(region.name));
                }
                Step::LeaveCaller(_) => self.track.add(self.process, self.now, Event::Leave(region.name)),
            }
        }
    }
}

fn is_blocking_receive(name: &meta::Name) -> bool {
    // A role covers all forms of a call. The others have an `_i`, as `MPI_Irecv` and `MPI_Recv_init` do.
    matches!(name.meaning.role, Role::Receive | Role::SendReceive)
        && !name.text.to_ascii_lowercase().contains("_i")
}
