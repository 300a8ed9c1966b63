//! Starting requests, and waiting and testing for them.

use std::cell::Cell;

use super::library::StatusSpace;
use super::table::Role;
use super::{Invocation, requests};

/// So many requests' handles and statuses fit on the stack.
const FEW: usize = 8;
const STATUS_WORDS: usize = size_of::<StatusSpace>() / 8;

thread_local! {
    /// Space for more, which is kept since allocating takes system calls.
    static SPARE: Cell<Vec<u64>> = const { Cell::new(Vec::new()) };
}

impl Invocation {
    #[inline(always)]
    fn requests(&self) -> usize {
        if self.arguments.has(Role::N) { self.arguments.int(Role::N).max(0) as usize } else { 1 }
    }

    #[inline(never)]
    pub(super) fn start(&self) -> i32 {
        self.span(|| {
            let mut requests = requests::table();
            (0..self.requests())
                .for_each(|index| requests.start(self.arguments.handle_at(Role::Requests, index)));
        })
    }

    #[inline(never)]
    pub(super) fn complete(&self, polls: bool) -> i32 {
        let (count, mut small, mut large) = (self.requests(), [0; FEW * (1 + STATUS_WORDS)], Vec::new());
        let space = if count <= FEW {
            &mut small[..]
        } else {
            large = SPARE.try_with(Cell::take).unwrap_or_default();
            large.resize(large.len().max(count * (1 + STATUS_WORDS)), 0);
            &mut large[..]
        };
        // Completion overwrites the handles.
        let (handles, statuses) = space.split_at_mut(count);
        (0..)
            .zip(&mut *handles)
            .for_each(|(index, handle)| *handle = self.arguments.handle_at(Role::Requests, index));
        let role = if self.arguments.has(Role::Status) { Role::Status } else { Role::Statuses };
        if self.arguments.word(role) == self.mpi.is.status_ignore {
            self.arguments.redirect(role, statuses.as_mut_ptr());
        }
        let mark = requests::mark();
        let error = if polls {
            self.poll_or_fail(|error| self.record_completed(handles, mark, role, error))
        } else {
            self.enter(None);
            let error = self.call();
            self.record_completed(handles, mark, role, error);
            self.leave();
            error
        };
        if count > FEW {
            let _ = SPARE.try_with(|spare| spare.set(large));
        }
        error
    }

    /// Records the requests that the call has completed, and says whether it is of no use to call again.
    #[inline(always)]
    fn record_completed(&self, handles: &[u64], mark: u64, role: Role, error: i32) -> bool {
        let (mpi, arguments) = (self.mpi, self.arguments);
        let each_has_error = error != 0 && mpi.class_of(error) == mpi.is.in_status;
        if !each_has_error && !mpi.has_received(error) {
            return true;
        }
        let (count, indices) = match role {
            _ if arguments.has(Role::Flag) && arguments.int_at(Role::Flag, 0) == 0 => return error != 0,
            _ if arguments.has(Role::Index) => (1, Some(Role::Index)),
            _ if arguments.has(Role::Done) => match arguments.int_at(Role::Done, 0) {
                0 => return false,
                done => (handles.len().min(done.max(0) as usize), Some(Role::Indices)),
            },
            _ => (handles.len(), None),
        };
        let mut requests = requests::table();
        for nth in 0..count {
            // An index that is `MPI_UNDEFINED` is far out of range.
            let index = indices.map_or(nth, |indices| arguments.int_at(indices, nth) as usize);
            let status = mpi.status(arguments, role, nth);
            if let Some(&handle) =
                handles.get(index).filter(|_| !each_has_error || mpi.has_received(status.error))
            {
                requests.complete(handle, mark, status);
            }
        }
        true
    }
}
