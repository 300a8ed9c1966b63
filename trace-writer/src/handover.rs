//! How slots pass from a ring's producer to its consumer, and back. The tests run it under loom.

use std::sync::atomic::Ordering::{self, Acquire, Release};

/// An atomic position.
pub trait Position {
    fn load(&self, order: Ordering) -> u64;
    fn store(&self, value: u64, order: Ordering);
}

impl Position for std::sync::atomic::AtomicU64 {
    #[inline(always)]
    fn load(&self, order: Ordering) -> u64 {
        self.load(order)
    }

    #[inline(always)]
    fn store(&self, value: u64, order: Ordering) {
        self.store(value, order);
    }
}

/// The consumer owns the slots from the tail to the head, and the producer all others.
pub struct Ends<'a, P> {
    pub head: &'a P,
    pub tail: &'a P,
}

impl<P: Position> Ends<'_, P> {
    /// Hands the slots before `head` to the consumer. Pairs with [`Ends::head`].
    #[inline(always)]
    pub fn publish(&self, head: u64) {
        self.head.store(head, Release);
    }

    pub fn head(&self) -> u64 {
        self.head.load(Acquire)
    }

    /// Hands the slots before `tail` back. Pairs with [`Ends::tail`].
    pub fn free(&self, tail: u64) {
        self.tail.store(tail, Release);
    }

    pub fn tail(&self) -> u64 {
        self.tail.load(Acquire)
    }
}

#[cfg(test)]
mod tests {
    use std::mem::ManuallyDrop;
    use std::rc::Rc;

    use loom::cell::Cell;
    use loom::sync::Mutex;
    use loom::sync::atomic::AtomicU64;

    use super::*;

    const CAPACITY: u64 = 2;
    const EVENTS: u64 = 5;

    /// With the flag, it ignores the ordering that it is asked for.
    struct Modelled(AtomicU64, bool);

    impl Position for Modelled {
        fn load(&self, order: Ordering) -> u64 {
            self.0.load(if self.1 { Ordering::Relaxed } else { order })
        }

        fn store(&self, value: u64, order: Ordering) {
            self.0.store(value, if self.1 { Ordering::Relaxed } else { order });
        }
    }

    struct Track {
        positions: [Modelled; 2],
        slots: [Cell<u64>; CAPACITY as usize],
        /// Whoever holds it is the consumer.
        trace: Mutex<Vec<u64>>,
    }

    impl Track {
        fn ends(&self) -> Ends<'_, Modelled> {
            Ends { head: &self.positions[0], tail: &self.positions[1] }
        }

        fn write_chunk(&self) {
            // Unlocking while a finding unwinds would abort loom.
            let mut trace = ManuallyDrop::new(self.trace.lock().unwrap());
            let (tail, head) = (self.ends().tail(), self.ends().head());
            trace.extend((tail..head).map(|at| self.slots[(at % CAPACITY) as usize].get()));
            self.ends().free(head);
            drop(ManuallyDrop::into_inner(trace));
        }
    }

    /// A thread goes round its ring, and drains it when it is full, while the writer comes twice.
    fn explore(relaxed: [bool; 2]) {
        loom::model(move || {
            let positions = relaxed.map(|relaxed| Modelled(AtomicU64::new(0), relaxed));
            // Loom runs its threads by turns on one.
            let track = Rc::new(Track { positions, slots: [0, 0].map(Cell::new), trace: Mutex::default() });
            let shared = track.clone();
            let writer = loom::thread::spawn(move || (0..2).for_each(|_| shared.write_chunk()));
            for at in 0..EVENTS {
                if at == track.ends().tail() + CAPACITY {
                    track.write_chunk();
                }
                track.slots[(at % CAPACITY) as usize].set(100 + at);
                track.ends().publish(at + 1);
            }
            writer.join().unwrap();
            track.write_chunk();
            assert_eq!(*track.trace.lock().unwrap(), Vec::from_iter(100..100 + EVENTS));
        });
    }

    #[test]
    fn every_interleaving_gives_each_event_once_and_in_order() {
        explore([false, false]);
    }

    #[test]
    #[should_panic(expected = "Causality violation")]
    fn the_model_finds_a_head_that_orders_nothing() {
        explore([true, false]);
    }

    #[test]
    #[should_panic(expected = "Causality violation")]
    fn the_model_finds_a_tail_that_orders_nothing() {
        explore([false, true]);
    }
}
