//! A bound on work that could otherwise grow much faster than the input.

use std::cell::Cell;
use std::fmt::Display;

// Set by `give_up`, so that a gate cannot pass on a search that was cut short.
thread_local!(static HAS_GIVEN_UP: Cell<bool> = const { Cell::new(false) });

/// Warns of work that is left undone. From then on, to find nothing is no pass.
pub fn give_up(what: impl Display) {
    HAS_GIVEN_UP.set(true);
    warning!("{what}");
}

/// Fails if nothing was found, but not everything was looked at.
pub fn ensure_settled(has_found: bool) -> anyhow::Result<()> {
    let is_settled = !HAS_GIVEN_UP.take() || has_found;
    anyhow::ensure!(is_settled, "nothing was found, but the search is incomplete");
    Ok(())
}

/// Counts steps, not time, so that the same input always gets the same answer.
pub struct Budget {
    most: usize,
    spent: Cell<usize>,
    job: &'static str,
}

impl Budget {
    /// Two million steps, and 50 more for each of the things that `job` goes through.
    pub fn new(job: &'static str, things: usize) -> Self {
        Self { most: 2_000_000 + 50 * things, spent: Cell::new(0), job }
    }

    /// Whether the work may go on. Warns the first time that it may not.
    pub fn spend(&self, steps: usize) -> bool {
        let Self { job, most, spent } = self;
        if spent.replace(spent.get().saturating_add(steps)) <= *most && self.is_spent() {
            give_up(format!("{job} stopped at its budget of {most} steps, and is incomplete"));
        }
        !self.is_spent()
    }

    pub fn is_spent(&self) -> bool {
        self.spent.get() > self.most
    }
}
