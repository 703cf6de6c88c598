//! The one parallel driver: every thread takes the next item when it is free, so memory stays flat.

use crate::error::Result;
use std::cell::Cell;
use std::sync::{Condvar, Mutex};

thread_local! {
    /// Whether this thread is inside some call's `work`, when the other threads are busy too.
    static IS_WORKING: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work` on each item across rayon's threads and hands the results to `sink` in item order.
///
/// Each thread holds one item at a time and consumes its own result when its turn comes, while the
/// bytes are still in its cache. The first error, in item order, stops everything. A call from inside
/// another's `work` stays on its own thread.
pub(crate) fn map_in_order<T, U>(
    items: impl Iterator<Item = T> + Send,
    work: impl Fn(T) -> Result<U> + Sync,
    sink: impl FnMut(U) -> Result<()> + Send,
) -> Result<()> {
    let items = Mutex::new(items.fuse().enumerate());
    let turn = Mutex::new(Turn { index: 0, sink, outcome: Ok(()) });
    let turn_changed = Condvar::new();
    let worker = || {
        // Wakes the others if this thread panics, so that they fail too and do not wait for ever.
        let _wake = WakeOnDrop(&turn, &turn_changed);
        while let Some((index, item)) = { items.lock().ok().and_then(|mut items| items.next()) } {
            let was_working = IS_WORKING.replace(true);
            let result = work(item);
            IS_WORKING.set(was_working);
            let waiting = |turn: &mut Turn<_>| turn.index != index && turn.outcome.is_ok();
            let Some(mut turn) =
                turn.lock().ok().and_then(|turn| turn_changed.wait_while(turn, waiting).ok())
            else {
                return;
            };
            if turn.outcome.is_err() {
                return;
            }
            turn.outcome = result.and_then(&mut turn.sink);
            turn.index += 1;
            turn_changed.notify_all();
        }
    };
    on_threads(usize::MAX, worker);
    turn.into_inner().expect("a panic has already left the scope").outcome
}

/// Folds the items into one accumulator a thread, for results that join in any order.
pub(crate) fn fold<T, A: Send>(
    items: impl Iterator<Item = T> + Clone + Send,
    start: impl Fn() -> A + Sync,
    work: impl Fn(&mut A, T) + Sync,
) -> Vec<A> {
    let useful = items.clone().take(rayon::current_num_threads()).count();
    let items = Mutex::new(items);
    on_threads(useful, || {
        let mut sum = start();
        while let Some(item) = { items.lock().ok().and_then(|mut items| items.next()) } {
            work(&mut sum, item);
        }
        sum
    })
}

/// Runs `worker` on this thread and on others, `most` in all, and returns what each gave.
///
/// They are plain threads: a rayon worker that waits inside its work could take up a second `worker`.
fn on_threads<R: Send>(most: usize, worker: impl Fn() -> R + Sync) -> Vec<R> {
    let threads = if IS_WORKING.get() { 1 } else { rayon::current_num_threads().min(most) };
    std::thread::scope(|scope| {
        let others: Vec<_> = (1..threads).map(|_| scope.spawn(&worker)).collect();
        let own = worker();
        let joined = others
            .into_iter()
            .map(|other| other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        joined.chain([own]).collect()
    })
}

struct Turn<S> {
    index: usize,
    sink: S,
    outcome: Result<()>,
}

struct WakeOnDrop<'a, S>(&'a Mutex<Turn<S>>, &'a Condvar);

impl<S> Drop for WakeOnDrop<'_, S> {
    fn drop(&mut self) {
        if let (true, Ok(mut turn)) = (std::thread::panicking(), self.0.lock()) {
            turn.outcome = Err(crate::Error::new("a worker failed"));
        }
        self.1.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Error;

    #[test]
    fn results_arrive_in_order_until_the_first_error() {
        let mut seen = Vec::new();
        let work = |n| if n % 500 == 499 { Err(Error::new(n)) } else { Ok(n) };
        let outcome = map_in_order(0..2000, work, |n| {
            seen.push(n);
            Ok(())
        });
        assert_eq!(outcome.unwrap_err().cause(), "499");
        assert_eq!(seen, (0..499).collect::<Vec<_>>());
    }
}
