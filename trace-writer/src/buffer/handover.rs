//! How slots pass from a ring's producer to its consumer, and back. The tests run it under loom.

use std::sync::atomic::Ordering::{self, Acquire, Release};

/// An atomic position in a ring: a real one, or one of loom's.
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

    /// The position after the last slot that the producer has published.
    pub fn head(&self) -> u64 {
        self.head.load(Acquire)
    }

    /// Hands the slots before `tail` back. Pairs with [`Ends::tail`].
    pub fn free(&self, tail: u64) {
        self.tail.store(tail, Release);
    }

    /// The position of the first slot that the consumer has not freed.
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

    /// A position under loom.
    struct ModelledPosition {
        value: AtomicU64,
        /// Whether the position ignores the ordering that it is asked for.
        is_relaxed: bool,
    }

    impl ModelledPosition {
        fn new(is_relaxed: bool) -> Self {
            Self { value: AtomicU64::new(0), is_relaxed }
        }

        fn ordering(&self, asked: Ordering) -> Ordering {
            if self.is_relaxed { Ordering::Relaxed } else { asked }
        }
    }

    impl Position for ModelledPosition {
        fn load(&self, order: Ordering) -> u64 {
            self.value.load(self.ordering(order))
        }

        fn store(&self, value: u64, order: Ordering) {
            self.value.store(value, self.ordering(order));
        }
    }

    /// Which end of the ring loses its ordering.
    #[derive(Clone, Copy, PartialEq)]
    enum Flaw {
        None,
        RelaxedHead,
        RelaxedTail,
    }

    struct Track {
        head: ModelledPosition,
        tail: ModelledPosition,
        slots: [Cell<u64>; CAPACITY as usize],
        /// Whoever holds this lock is the consumer.
        trace: Mutex<Vec<u64>>,
    }

    impl Track {
        fn ends(&self) -> Ends<'_, ModelledPosition> {
            Ends { head: &self.head, tail: &self.tail }
        }

        fn slot(&self, position: u64) -> &Cell<u64> {
            &self.slots[(position % CAPACITY) as usize]
        }

        fn write_chunk(&self) {
            // Unlocking while a finding unwinds would abort loom.
            let mut trace = ManuallyDrop::new(self.trace.lock().unwrap());
            let tail = self.ends().tail();
            let head = self.ends().head();
            trace.extend((tail..head).map(|position| self.slot(position).get()));
            self.ends().free(head);
            drop(ManuallyDrop::into_inner(trace));
        }
    }

    /// A thread goes round its ring, and drains it when it is full, while the writer comes twice.
    fn explore(flaw: Flaw) {
        loom::model(move || {
            // Loom runs its threads by turns on one.
            let track = Rc::new(Track {
                head: ModelledPosition::new(flaw == Flaw::RelaxedHead),
                tail: ModelledPosition::new(flaw == Flaw::RelaxedTail),
                slots: std::array::from_fn(|_| Cell::new(0)),
                trace: Mutex::default(),
            });
            let shared = track.clone();
            let writer = loom::thread::spawn(move || {
                shared.write_chunk();
                shared.write_chunk();
            });
            for position in 0..EVENTS {
                if position == track.ends().tail() + CAPACITY {
                    track.write_chunk();
                }
                track.slot(position).set(100 + position);
                track.ends().publish(position + 1);
            }
            writer.join().unwrap();
            track.write_chunk();
            assert_eq!(*track.trace.lock().unwrap(), Vec::from_iter(100..100 + EVENTS));
        });
    }

    #[test]
    fn every_interleaving_gives_each_event_once_and_in_order() {
        explore(Flaw::None);
    }

    #[test]
    #[should_panic(expected = "Causality violation")]
    fn the_model_finds_a_head_that_orders_nothing() {
        explore(Flaw::RelaxedHead);
    }

    #[test]
    #[should_panic(expected = "Causality violation")]
    fn the_model_finds_a_tail_that_orders_nothing() {
        explore(Flaw::RelaxedTail);
    }
}
