//! A device's clock, as an offset from the host's. Few drivers can read the two together.

/// What the host knows of when a command was queued and when it ended.
#[derive(Clone, Copy)]
pub struct Bracket {
    /// The host's time before and after the call that enqueued it, if we saw that.
    pub enqueue: Option<(u64, u64)>,
    /// A time at which it was complete.
    pub seen: u64,
}

#[derive(Default)]
pub struct DeviceClock {
    offset: Option<i128>,
}

impl DeviceClock {
    /// The host's time for a command's `start`, given its `queued` and `end` on the device's clock.
    ///
    /// The offset moves only as far as each command demands. So it settles on the tightest bound,
    /// follows drift, and never puts a command before its enqueue.
    pub fn place(&mut self, [queued, start, end]: [u64; 3], bracket: Bracket) -> u64 {
        let distance = |host: u64, device: u64| i128::from(host) - i128::from(device);
        let mut most = distance(bracket.seen, end);
        let mut least = None;
        if let Some((before, after)) = bracket.enqueue {
            most = most.min(distance(after, queued));
            least = Some(distance(before, queued.min(start)));
        }
        let offset = self.offset.or(least).unwrap_or(most).min(most).max(least.unwrap_or(i128::MIN));
        self.offset = Some(offset);
        (i128::from(start) + offset).max(0) as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_stay_near_their_true_times_under_offset_and_drift() {
        for (offset, drift) in [(137e6, 0.0), (-9e11, 1e-4), (4e15, -1e-4)] {
            let device = |host: u64| (host as f64 * (1.0 + drift) + offset) as u64;
            let mut clock = DeviceClock::default();
            for turn in 0..10_000_u64 {
                // The call takes 3 to 12 µs, and the driver reads its clock 1 to 2 µs into it.
                let before = 1_000_000_000_000 + turn * 1_000_000;
                let (queued, after) =
                    (before + 1000 + turn * 7919 % 1000, before + 3000 + turn * 104_729 % 9000);
                let (start, end) = (queued + 20_000, queued + 500_000);
                let bracket = Bracket { enqueue: Some((before, after)), seen: end + 50_000 };
                let placed = clock.place([queued, start, end].map(device), bracket);
                assert!(
                    placed >= before && placed.abs_diff(start) < 11_000,
                    "{offset} {drift} {turn}: {placed} for {start}"
                );
            }
        }
    }
}
