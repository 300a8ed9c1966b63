//! The devices and queues that have been met. Each gets a number from 0, in the order of meeting.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use trace_writer::adapter::{TrackKey, lock};

use super::clock::{DeviceClock, DeviceTimes};
use super::dispatch::Word;

/// When a command started, on both clocks.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct StartTimes {
    on_device: u64,
    on_host: u64,
}

/// A command queue, as the trace knows it.
pub struct KnownQueue {
    device_number: u32,
    number: u64,
    /// The start of the latest command that has been placed on the host's clock.
    latest_start: Mutex<StartTimes>,
}

impl KnownQueue {
    /// One of the queue's tracks, whose name starts with `prefix`.
    pub fn track(&self, prefix: &str) -> TrackKey {
        TrackKey::device(self.device_number, self.number, &format!("{prefix}queue {}", self.number))
    }

    /// Moves a command's start on the host's clock back, if the command would overlap a later one.
    ///
    /// Callbacks come in any order, and the offset between the clocks moves meanwhile.
    pub fn keep_order(&self, times: DeviceTimes, start_on_host: u64) -> u64 {
        let mut latest = lock(&self.latest_start);
        if times.end <= latest.on_device {
            let duration = times.end - times.start;
            return start_on_host.min(latest.on_host.saturating_sub(duration));
        }
        *latest = StartTimes { on_device: times.start, on_host: start_on_host }.max(*latest);
        start_on_host
    }
}

struct Device {
    handle: Word,
    clock: DeviceClock,
}

#[derive(Default)]
pub struct KnownQueues {
    /// By their numbers.
    devices: Vec<Device>,
    by_handle: HashMap<Word, Arc<KnownQueue>>,
    next_number: u64,
}

impl KnownQueues {
    pub fn get(&self, handle: Word) -> Option<Arc<KnownQueue>> {
        self.by_handle.get(&handle).cloned()
    }

    /// The queue with this handle, which is added if it is new.
    pub fn get_or_add(&mut self, handle: Word, device_handle: Word) -> Arc<KnownQueue> {
        let device_number = self.device_number(device_handle);
        let queue = self.by_handle.entry(handle).or_insert_with(|| {
            let number = self.next_number;
            self.next_number += 1;
            Arc::new(KnownQueue { device_number, number, latest_start: Mutex::default() })
        });
        queue.clone()
    }

    fn device_number(&mut self, handle: Word) -> u32 {
        if let Some(number) = self.devices.iter().position(|device| device.handle == handle) {
            return number as u32;
        }
        self.devices.push(Device { handle, clock: DeviceClock::default() });
        self.devices.len() as u32 - 1
    }

    pub fn forget(&mut self, handle: Word) {
        self.by_handle.remove(&handle);
    }

    /// The clock of a queue's device.
    pub fn clock_of(&mut self, queue: &KnownQueue) -> &mut DeviceClock {
        &mut self.devices[queue.device_number as usize].clock
    }
}
