//! A feed that another peer reads. The leader asks for each batch, so a fast peer cannot flood it.

use trace_core::read::Cancelled;

use super::batch::{Batch, batch_len};
use super::feed::{CuePlan, Feed};
use crate::base::peers::{Failure, Peers, guarded, pack, unpack};
use crate::base::readers::{OwnProcess, Team};

/// The name of this work among the peers.
pub const CUES: &str = "cues";
const NEXT_BATCH: &[u8] = &[1];
const STOP: &[u8] = &[0];

/// Reads the cues of a peer's share, and sends them to the leader for as long as that asks. Each batch is read beforehand.
pub fn send_cues(peers: &dyn Peers, work: Result<(&CuePlan, &[OwnProcess]), Failure>) {
    let mut feed = work.map(|(plan, processes)| Feed::new(plan, processes, batch_len(peers.count())));
    let mut batch = Batch::default();
    loop {
        let read = guarded(peers, || {
            feed.as_mut().map_err(|failure| failure.clone())?.read(&mut batch);
            Ok(())
        });
        let bytes = pack(&read.map(|()| &batch));
        if peers.receive(0) != NEXT_BATCH {
            return;
        }
        peers.send(0, &bytes);
    }
}

/// The leader's end of one peer's feed.
pub struct RemoteFeed<'a> {
    pub team: &'a Team<'a>,
    pub peer: usize,
}

impl RemoteFeed<'_> {
    pub fn next_batch(&self) -> Result<Batch, Cancelled> {
        self.team.peers.send(self.peer, NEXT_BATCH);
        unpack(&self.team.peers.receive(self.peer)).map_err(|failure| self.team.fail(failure))
    }
}

impl Drop for RemoteFeed<'_> {
    fn drop(&mut self) {
        self.team.peers.send(self.peer, STOP);
    }
}
