//! A device's clock, as an offset from the host's. Few drivers can read the two together.

/// The four times of a command, on its device's clock.
#[derive(Clone, Copy)]
pub struct DeviceTimes {
    pub queued: u64,
    pub submitted: u64,
    pub start: u64,
    pub end: u64,
}

/// The host's times just before and just after the call that enqueued a command.
#[derive(Clone, Copy)]
pub struct EnqueueCall {
    pub before: u64,
    pub after: u64,
}

/// What the host knows of when a command was queued and when it ended.
#[derive(Clone, Copy)]
pub struct HostBounds {
    /// The call that enqueued the command, if rtrace saw that.
    pub enqueue: Option<EnqueueCall>,
    /// A time at which the command was complete.
    pub seen_complete: u64,
}

#[derive(Default)]
pub struct DeviceClock {
    /// What is added to the device's time to get the host's, once a command has been seen.
    offset: Option<i128>,
}

impl DeviceClock {
    /// The host's time for a command's start.
    ///
    /// The offset moves only as far as each command demands. So it settles on the tightest bound,
    /// follows drift, and never puts a command before its enqueue.
    pub fn start_on_host(&mut self, times: DeviceTimes, bounds: HostBounds) -> u64 {
        let offset_between = |host: u64, device: u64| i128::from(host) - i128::from(device);
        let mut largest_offset = offset_between(bounds.seen_complete, times.end);
        let mut smallest_offset = None;
        if let Some(call) = bounds.enqueue {
            largest_offset = largest_offset.min(offset_between(call.after, times.queued));
            smallest_offset = Some(offset_between(call.before, times.queued.min(times.start)));
        }
        let guess = self.offset.or(smallest_offset).unwrap_or(largest_offset);
        // If the two bounds disagree, the lower one holds.
        let offset = guess.min(largest_offset).max(smallest_offset.unwrap_or(i128::MIN));
        self.offset = Some(offset);
        (i128::from(times.start) + offset).max(0) as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_stay_near_their_true_times_under_offset_and_drift() {
        for (offset, drift) in [(137e6, 0.0), (-9e11, 1e-4), (4e15, -1e-4)] {
            let on_device = |host: u64| (host as f64 * (1.0 + drift) + offset) as u64;
            let mut clock = DeviceClock::default();
            for turn in 0..10_000_u64 {
                // The call takes 3 to 12 µs, and the driver reads its clock 1 to 2 µs into it.
                let before = 1_000_000_000_000 + turn * 1_000_000;
                let queued = before + 1000 + turn * 7919 % 1000;
                let after = before + 3000 + turn * 104_729 % 9000;
                let start = queued + 20_000;
                let end = queued + 500_000;
                let times = DeviceTimes {
                    queued: on_device(queued),
                    submitted: on_device(queued),
                    start: on_device(start),
                    end: on_device(end),
                };
                let bounds =
                    HostBounds { enqueue: Some(EnqueueCall { before, after }), seen_complete: end + 50_000 };
                let placed = clock.start_on_host(times, bounds);
                assert!(
                    placed >= before && placed.abs_diff(start) < 11_000,
                    "{offset} {drift} {turn}: {placed} for {start}"
                );
            }
        }
    }
}
