//! Gives each of a process's call stacks an id.

use rustc_hash::FxHashMap;
use trace_core::format::stacks::{StackTables, append_symbols};
use trace_core::samples::{AddressId, CodeAddress, PathId, PathStep};

use crate::unwind::{Binaries, BinaryId, Place};

/// The ids of paths are forgotten once there are this many. A path that comes again then gets a second id.
const MAX_KEPT_PATHS: usize = 100_000;

/// One process's ids, and the definitions that are not yet written.
#[derive(Default)]
pub struct PathTable {
    binary_indexes: FxHashMap<BinaryId, u32>,
    address_ids: FxHashMap<Place, AddressId>,
    path_ids: FxHashMap<(PathId, Place), PathId>,
    unwritten: StackTables,
    /// The binaries and addresses that are not yet written, in the order of their ids.
    new_binaries: Vec<BinaryId>,
    new_places: Vec<Place>,
}

impl PathTable {
    /// The id of the stack with these places, innermost first.
    pub fn id_of(&mut self, places: &[Place], is_whole: bool) -> PathId {
        if self.path_ids.len() >= MAX_KEPT_PATHS {
            self.path_ids.clear();
        }
        let mut path = if is_whole { PathId::ROOT } else { PathId::CUT };
        for &place in places.iter().rev() {
            path = match self.path_ids.get(&(path, place)) {
                Some(&known) => known,
                None => self.add_path(path, place),
            };
        }
        path
    }

    fn add_path(&mut self, caller: PathId, place: Place) -> PathId {
        let address = self.address_id(place);
        let path = PathId(self.unwritten.paths.push(PathStep { caller, address }));
        self.path_ids.insert((caller, place), path);
        path
    }

    fn address_id(&mut self, place: Place) -> AddressId {
        let next_index = self.binary_indexes.len() as u32;
        let binary = *self.binary_indexes.entry(place.binary).or_insert_with(|| {
            self.new_binaries.push(place.binary);
            next_index
        });
        *self.address_ids.entry(place).or_insert_with(|| {
            self.new_places.push(place);
            AddressId(self.unwritten.addresses.push(CodeAddress { binary, address: place.address }))
        })
    }

    /// Appends the frames that define the new paths. Their functions are named now, while the binaries are at hand.
    pub fn flush_into(&mut self, out: &mut Vec<u8>, process: u32, binaries: &Binaries) {
        for binary in self.new_binaries.drain(..) {
            self.unwritten.binaries.push(binaries.describe(binary));
        }
        let ids = (self.unwritten.addresses.first..).map(AddressId);
        self.unwritten.flush_into(out, process);
        let name = |place| vec![binaries.source_frame(place)];
        append_symbols(out, process, ids.zip(self.new_places.drain(..).map(name)));
    }
}
