//! The pool of job slots: GNU make's jobserver, with a queue in front for our own requests.
//!
//! We hold one slot for each command that we run, and any make in it draws more. `-j` is never
//! passed, as make would then leave the pool.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::{Condvar, Mutex, PoisonError};

use crate::base::error::Result;
use crate::base::interrupt;
use crate::base::parallel::lock;

pub type Slot = jobserver::Acquired;

pub struct Slots {
    pool: jobserver::Client,
    queue: Mutex<Queue>,
    changed: Condvar,
}

#[derive(Default)]
struct Queue {
    /// Most urgent first, then first come.
    waiting: BTreeSet<(Reverse<usize>, u64)>,
    tickets: u64,
    /// Whether one of the waiters is reading the pool.
    drawing: bool,
    /// Drawn, and due to whoever heads the queue by now.
    drawn: Option<Slot>,
}

impl Slots {
    pub fn new(jobs: usize) -> Result<Self> {
        Ok(Self {
            pool: jobserver::Client::new(jobs)?,
            queue: Mutex::default(),
            changed: Condvar::new(),
        })
    }

    pub fn pool(&self) -> &jobserver::Client {
        &self.pool
    }

    pub fn acquire(&self, urgency: usize) -> Result<Slot> {
        let mut queue = lock(&self.queue);
        queue.tickets += 1;
        let place = (Reverse(urgency), queue.tickets);
        queue.waiting.insert(place);
        let slot = loop {
            if queue.waiting.first() == Some(&place)
                && let Some(slot) = queue.drawn.take()
            {
                break Ok(slot);
            }
            if queue.drawing || queue.drawn.is_some() {
                queue = self.changed.wait(queue).unwrap_or_else(PoisonError::into_inner);
                continue;
            }
            queue.drawing = true;
            drop(queue);
            let drawn = self.pool.acquire();
            queue = lock(&self.queue);
            queue.drawing = false;
            match drawn {
                Ok(slot) => queue.drawn = Some(slot),
                Err(error) => break Err(error),
            }
            self.changed.notify_all();
        };
        queue.waiting.remove(&place);
        self.changed.notify_all();
        drop(queue);
        interrupt::check()?;
        Ok(slot?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_freed_slot_goes_to_the_most_urgent_waiter() {
        let slots = Slots::new(1).unwrap();
        let served = Mutex::new(Vec::new());
        std::thread::scope(|scope| {
            let held = slots.acquire(0).unwrap();
            for (queued, urgency) in [1, 5, 3].into_iter().enumerate() {
                let (slots, served) = (&slots, &served);
                scope.spawn(move || {
                    let _slot = slots.acquire(urgency).unwrap();
                    lock(served).push(urgency);
                });
                while lock(&slots.queue).waiting.len() <= queued {
                    std::thread::yield_now();
                }
            }
            drop(held);
        });
        assert_eq!(*lock(&served), [5, 3, 1]);
    }
}
