//! A destination that shows on which thread the router works, and can hold a writer mid-commit.

use std::cell::Cell;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, Barrier};
use std::thread;

use topicswap::Router;

thread_local! {
    static HASHES: Cell<usize> = const { Cell::new(0) };
    static DROPS: Cell<usize> = const { Cell::new(0) };
}

/// Calls of a [`Probe`]'s code.
#[derive(Debug, PartialEq)]
pub struct Calls {
    pub hashes: usize,
    pub drops: usize,
}

/// The calls that `work` makes on this thread.
pub fn calls_in(work: impl FnOnce()) -> Calls {
    let (hashes, drops) = (HASHES.get(), DROPS.get());
    work();
    Calls { hashes: HASHES.get() - hashes, drops: DROPS.get() - drops }
}

#[derive(Clone)]
pub struct Probe {
    id: u32,
    /// `Eq` meets the test here twice: to say that it has begun, and to be let go.
    pause: Option<Arc<Barrier>>,
}

pub fn probe(id: u32) -> Probe {
    Probe { id, pause: None }
}

impl Hash for Probe {
    fn hash<H: Hasher>(&self, state: &mut H) {
        HASHES.set(HASHES.get() + 1);
        self.id.hash(state);
    }
}

impl PartialEq for Probe {
    fn eq(&self, other: &Self) -> bool {
        for pause in self.pause.iter().chain(&other.pause) {
            pause.wait();
            pause.wait();
        }
        self.id == other.id
    }
}

impl Eq for Probe {}

impl Drop for Probe {
    fn drop(&mut self) {
        DROPS.set(DROPS.get() + 1);
    }
}

/// Runs `work` while another thread is in the middle of a commit. Leaves one binding, of `busy`.
pub fn while_busy<V, T>(router: &Router<Probe, V>, work: impl FnOnce() -> T) -> T
where
    V: Clone + Default + Send + Sync + 'static,
{
    router.bind_with("busy", probe(u32::MAX), V::default()).unwrap();
    let (pause, writer) = (Arc::new(Barrier::new(2)), router.clone());
    let pausing = Probe { id: u32::MAX, pause: Some(pause.clone()) };
    let writer = thread::spawn(move || writer.bind_with("busy", pausing, V::default()));
    pause.wait();
    let result = work();
    pause.wait();
    writer.join().unwrap().unwrap();
    result
}
