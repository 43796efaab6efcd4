//! Three ways to share the baseline's trie between threads.

use std::sync::Arc;

use arc_swap::ArcSwap;
use left_right::{Absorb, ReadHandle, ReadHandleFactory, WriteHandle};
use parking_lot::{Mutex, RwLock};
use smallvec::SmallVec;

use super::baseline::{Scratch, Trie};
use crate::Dialect;
use crate::bench::contender::{Contender, Edit};

/// The baseline: one mutable trie behind a reader-writer lock.
pub struct Locked(pub RwLock<Trie>);

impl Contender for Locked {
    type Local = Scratch;

    fn with_bindings<'p>(dialect: Dialect, all: impl Iterator<Item = (&'p [u8], u32)>) -> Self {
        Self(RwLock::new(Trie::new(dialect, all)))
    }

    fn local(&self) -> Scratch {
        Scratch::default()
    }

    #[inline]
    fn route(&self, key: &[u8], scratch: &mut Scratch, deliver: impl FnMut(u32)) {
        // The lock is released before delivery starts.
        let found = self.0.read().route(key, scratch);
        found.iter().copied().for_each(deliver);
    }

    fn commit(&self, edits: &[Edit<'_>]) {
        self.0.write().apply(edits);
    }
}

/// Two copies of the baseline's trie inside the `left-right` crate. Readers never wait. The writer
/// changes the copy that they have left, sends them to it, and repeats the change on the other.
pub struct LeftRight {
    readers: ReadHandleFactory<Trie>,
    /// The crate allows one writer, and its docs put several behind a mutex.
    writer: Mutex<WriteHandle<Trie, LoggedEdit>>,
}

/// The log outlives a commit, so it owns its patterns. Those of ordinary length allocate nothing.
enum LoggedEdit {
    Bind(SmallVec<[u8; 64]>, u32),
    Unbind(SmallVec<[u8; 64]>, u32),
}

impl From<Edit<'_>> for LoggedEdit {
    fn from(edit: Edit<'_>) -> Self {
        match edit {
            Edit::Bind(pattern, to) => Self::Bind(SmallVec::from_slice(pattern), to),
            Edit::Unbind(pattern, to) => Self::Unbind(SmallVec::from_slice(pattern), to),
        }
    }
}

impl Absorb<LoggedEdit> for Trie {
    fn absorb_first(&mut self, edit: &mut LoggedEdit, _: &Self) {
        match edit {
            LoggedEdit::Bind(pattern, to) => self.apply(&[Edit::Bind(pattern, *to)]),
            LoggedEdit::Unbind(pattern, to) => self.apply(&[Edit::Unbind(pattern, *to)]),
        }
    }

    fn sync_with(&mut self, first: &Self) {
        self.clone_from(first);
    }
}

impl Contender for LeftRight {
    /// A handle for each thread, made once: making one takes a lock.
    type Local = (ReadHandle<Trie>, Scratch);

    fn with_bindings<'p>(dialect: Dialect, all: impl Iterator<Item = (&'p [u8], u32)>) -> Self {
        let (mut writer, reader) = left_right::new_from_empty(Trie::new(dialect, []));
        // Until the first `publish`, edits skip the log. The second makes the other copy, which
        // would otherwise fall to the first commit.
        writer.extend(all.map(|(pattern, to)| LoggedEdit::from(Edit::Bind(pattern, to))));
        writer.publish().publish();
        Self { readers: reader.factory(), writer: Mutex::new(writer) }
    }

    fn local(&self) -> Self::Local {
        (self.readers.handle(), Scratch::default())
    }

    #[inline]
    fn route(&self, key: &[u8], (handle, scratch): &mut Self::Local, deliver: impl FnMut(u32)) {
        // The guard holds up the writer, so it is released before delivery starts.
        let found = handle.enter().expect("the table owns its writer").route(key, scratch);
        found.iter().copied().for_each(deliver);
    }

    fn commit(&self, edits: &[Edit<'_>]) {
        let mut writer = self.writer.lock();
        writer.extend(edits.iter().copied().map(LoggedEdit::from));
        writer.publish();
    }
}

/// The naive snapshot: each commit builds a whole new trie, as a copy of the last, and swaps it in.
pub struct Rebuilt {
    current: ArcSwap<Trie>,
    writer: Mutex<()>,
}

impl Contender for Rebuilt {
    type Local = Scratch;

    fn with_bindings<'p>(dialect: Dialect, all: impl Iterator<Item = (&'p [u8], u32)>) -> Self {
        Self { current: ArcSwap::from_pointee(Trie::new(dialect, all)), writer: Mutex::new(()) }
    }

    fn local(&self) -> Scratch {
        Scratch::default()
    }

    #[inline]
    fn route(&self, key: &[u8], scratch: &mut Scratch, deliver: impl FnMut(u32)) {
        let found = self.current.load().route(key, scratch);
        found.iter().copied().for_each(deliver);
    }

    fn commit(&self, edits: &[Edit<'_>]) {
        let _only_writer = self.writer.lock();
        let mut next = Trie::clone(&self.current.load());
        next.apply(edits);
        self.current.store(Arc::new(next));
    }
}
