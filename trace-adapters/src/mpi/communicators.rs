//! Communicators, and an identity for each that its members agree on without a message.
//!
//! The members of a new communicator all made it from the same one, and made any others of the same
//! members from that in the same order. So its key is a hash of that one's key, its members and a count.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::sync::{Mutex, OnceLock};

use trace_core::text::mix;
use trace_core::{Detail, NameId, meta};
use trace_writer::adapter::{self, IdTable, lock};

use super::Invocation;
use super::library::Mpi;
use super::table::{Kind, Role};

/// The keys of those that no recorded call made.
const WORLD: u64 = 1;
const SELF: u64 = 2;
const FOUND: u64 = 3;

/// From a handle to the address of its boxed communicator. Writers hold `WRITING`.
static BY_HANDLE: IdTable = IdTable::new();
static WRITING: Mutex<()> = Mutex::new(());
static LAST_ID: AtomicU32 = AtomicU32::new(0);
static WITHOUT_PARENT: Made = Mutex::new(BTreeMap::new());

/// How many communicators have been made, by the hash of their members.
type Made = Mutex<BTreeMap<u64, u64>>;

pub struct Communicator {
    pub id: u32,
    pub rank: u32,
    pub size: u32,
    /// The size of its other side, or 0 if it has none.
    pub remote_size: u32,
    key: u64,
    collectives: AtomicU64,
    children: Made,
    neighbours: OnceLock<[Vec<bool>; 2]>,
}

fn hash_of((members, remote): &(Vec<u32>, Vec<u32>)) -> u64 {
    let hash = |ranks: &[u32]| ranks.iter().fold(1, |hash, &rank| mix(hash ^ u64::from(rank)));
    // The other side of an intercommunicator has the two the other way round.
    hash(members).wrapping_add(hash(remote))
}

impl Communicator {
    /// Nothing for the null handle, or if the program has no world.
    #[inline(always)]
    pub fn of(mpi: &Mpi, handle: u64) -> Option<&'static Self> {
        let address = BY_HANDLE.get(handle).or_else(|| Self::find(mpi, handle))?;
        // SAFETY: it is freed only with the communicator, which no call may be using by then.
        Some(unsafe { &*ptr::with_exposed_provenance(address as usize) })
    }

    #[cold]
    fn find(mpi: &Mpi, handle: u64) -> Option<u64> {
        if handle == mpi.no_communicator || handle == 0 || !mpi.has_world() {
            return None;
        }
        let (key, name) = match handle {
            _ if handle == mpi.world => (WORLD, "MPI_COMM_WORLD"),
            _ if handle == mpi.own => (SELF, "MPI_COMM_SELF"),
            _ => (FOUND, ""),
        };
        let (rank, members) = (mpi.rank_in(handle), mpi.members_of(handle));
        let _held = lock(&WRITING);
        if key == WORLD {
            adapter::set_rank(rank, members.0.len() as u32);
        }
        Some(BY_HANDLE.get(handle).unwrap_or_else(|| Self::add(handle, rank, members, key, 0, name.into())))
    }

    /// The caller holds `WRITING`.
    fn add(
        handle: u64,
        rank: u32,
        members: (Vec<u32>, Vec<u32>),
        key: u64,
        parent: u32,
        name: String,
    ) -> u64 {
        let (id, (members, remote_members)) = (LAST_ID.fetch_add(1, Relaxed) + 1, members);
        let (size, remote_size) = (members.len() as u32, remote_members.len() as u32);
        adapter::define(&meta::Communicator { id, parent, key, name, members, remote_members });
        let (collectives, children, neighbours) = Default::default();
        let new = Self { id, rank, size, remote_size, key, collectives, children, neighbours };
        let address = Box::into_raw(Box::new(new)).expose_provenance() as u64;
        BY_HANDLE.set(handle, address);
        address
    }

    /// How many ranks its messages can go to.
    pub fn peers(&self) -> u32 {
        if self.remote_size > 0 { self.remote_size } else { self.size }
    }

    /// See [`Mpi::neighbours_in`].
    pub fn neighbours(&self, mpi: &Mpi, handle: u64) -> &[Vec<bool>; 2] {
        self.neighbours.get_or_init(|| mpi.neighbours_in(handle))
    }

    /// Its next collective operation.
    #[inline]
    pub fn collective(&self, operation: NameId, root: i64, sent_bytes: u64, received_bytes: u64) -> Detail {
        let (communicator, sequence) = (self.id, self.collectives.fetch_add(1, Relaxed));
        Detail::Collective { communicator, operation, root, sent_bytes, received_bytes, request: 0, sequence }
    }
}

/// Forgets a handle that is about to be freed, and so to be used again.
pub fn forget(handle: u64) {
    let _held = lock(&WRITING);
    if let Some(address) = BY_HANDLE.get(handle) {
        BY_HANDLE.set(handle, 0);
        // SAFETY: it came from `Box::into_raw`, and is no longer in the table.
        drop(unsafe { Box::<Communicator>::from_raw(ptr::with_exposed_provenance_mut(address as usize)) });
    }
}

impl Invocation {
    /// The communicator that the call is on.
    #[inline(always)]
    pub(super) fn communicator(&self) -> Option<&'static Communicator> {
        Communicator::of(self.mpi, self.arguments.handle(Role::Comm))
    }

    #[inline(never)]
    pub(super) fn create(&self, kind: Kind) -> i32 {
        let (mpi, arguments) = (self.mpi, self.arguments);
        let parent = self.communicator();
        let collective =
            parent.filter(|_| kind != Kind::Assemble).map(|parent| parent.collective(self.name, -1, 0, 0));
        self.operation(collective, || {
            let new = arguments.handle_at(Role::New, 0);
            if new == mpi.no_communicator || new == 0 || !mpi.has_world() {
                return;
            }
            // A copy that is made without blocking may not be asked anything yet.
            let model = if kind == Kind::Duplicate { arguments.handle(Role::Comm) } else { new };
            let (rank, members) = (mpi.rank_in(model), mpi.members_of(model));
            let family = mix(hash_of(&members) ^ u64::from(arguments.int(Role::Tag) as u32));
            let mut made = lock(parent.map_or(&WITHOUT_PARENT, |parent| &parent.children));
            let count = made.entry(family).or_default();
            *count += 1;
            let (parent_key, parent_id) = parent.map_or((0, 0), |parent| (parent.key, parent.id));
            let key = mix(mix(parent_key ^ family) ^ *count);
            let _held = lock(&WRITING);
            Communicator::add(new, rank, members, key, parent_id, format!("MPI_{}", self.route.function()));
        })
    }
}
