//! The whole design in miniature: path copying, the swap, the retired list, and reuse.
//!
//! `cargo run --example miniature` prints what each commit copied and freed, and
//! `docs/concurrency.md` goes through it. Each part says where its real counterpart is in `src/`.
//! To stay small it knows eight words and 64 clients, and its memory neither grows nor shrinks.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::{fmt, iter, mem};

use arc_swap::ArcSwap;

/// What patterns are made of. `*` matches one word of a key, and `#` zero or more.
pub const WORDS: [&str; 8] = ["*", "#", "order", "invoice", "new", "paid", "eu", "us"];
const ONE: usize = 0;
const MANY: usize = 1;

/// A block's place in memory.
type Address = usize;
/// Block 0 is never written, so it stands for every empty subtree.
const EMPTY: Address = 0;
/// Tables are numbered in the order in which they are published.
type Epoch = u64;

/// One node of the trie. Its fields are atomics only so that safe Rust lets the writer fill one
/// block while readers use others. The swap and the reference counts do all the ordering, so
/// `Relaxed` is enough. (`store/blocks.rs`)
#[derive(Default)]
struct Block {
    /// The first table that shows this block.
    born: AtomicU64,
    /// A bit for each client whose pattern ends here.
    clients: AtomicU64,
    children: [AtomicUsize; WORDS.len()],
}

/// One version of the trie. Nothing that it shows changes while anybody holds it. (`table/mod.rs`)
pub struct Table {
    memory: Arc<[Block]>,
    root: Address,
    pub epoch: Epoch,
}

impl Table {
    /// The clients that `key` reaches, in order. (`trie/read/untuned.rs`)
    pub fn route(&self, key: &str) -> Vec<u8> {
        let clients = self.walk(self.root, &key.split('.').collect::<Vec<_>>());
        (0..64).filter(|client| clients >> client & 1 == 1).collect()
    }

    fn walk(&self, at: Address, key: &[&str]) -> u64 {
        if at == EMPTY {
            return 0;
        }
        let block = &self.memory[at];
        let below = |word: usize, rest| self.walk(block.children[word].load(Relaxed), rest);
        let by_many = (0..=key.len()).fold(0, |all, taken| all | below(MANY, &key[taken..]));
        let Some((first, rest)) = key.split_first() else {
            return by_many | block.clients.load(Relaxed);
        };
        by_many | below(ONE, rest) | index_of(first).map_or(0, |word| below(word, rest))
    }
}

fn index_of(word: &str) -> Option<usize> {
    WORDS.iter().position(|&known| known == word)
}

/// What one commit did to the blocks.
#[derive(Debug, Default)]
pub struct Report {
    pub wrote: Vec<Address>,
    pub replaced: Vec<Address>,
    pub freed: Vec<Address>,
}

/// A block that the newest table no longer shows. Tables `born..died` do. (`store/dead.rs`)
struct Dead {
    block: Address,
    born: Epoch,
    died: Epoch,
}

/// What only the writer sees. (`table/writer.rs`, `store/mod.rs`)
struct Writer {
    memory: Arc<[Block]>,
    /// The epoch of the table being made.
    epoch: Epoch,
    /// Replaced tables that readers may still hold.
    retired: Vec<Arc<Table>>,
    dead: Vec<Dead>,
    free: Vec<Address>,
    report: Report,
}

impl Writer {
    /// **Path copying.** Gives the root of a trie like that at `old`, but with `change` made to the
    /// clients at the end of `path`. The two share every block off the path. (`trie/write/`)
    fn copy_path(&mut self, old: Address, path: &[usize], change: impl Fn(u64) -> u64) -> Address {
        let block = &self.memory[old];
        let (born, mut clients) = (block.born.load(Relaxed), block.clients.load(Relaxed));
        let mut children = block.children.each_ref().map(|child| child.load(Relaxed));
        match path {
            [] => clients = change(clients),
            [word, rest @ ..] => children[*word] = self.copy_path(children[*word], rest, change),
        }
        if old != EMPTY {
            self.dead.push(Dead { block: old, born, died: self.epoch });
            self.report.replaced.push(old);
        }
        if clients == 0 && children == [EMPTY; WORDS.len()] {
            return EMPTY;
        }
        let new = self.free.pop().expect("the commit made sure of room");
        let block = &self.memory[new];
        block.born.store(self.epoch, Relaxed);
        block.clients.store(clients, Relaxed);
        iter::zip(&block.children, children).for_each(|(cell, child)| cell.store(child, Relaxed));
        self.report.wrote.push(new);
        new
    }

    fn sweep(&mut self) {
        // **The retired list.** No reader can load these tables any more, so once the writer is the
        // only owner of one, it stays so. `try_unwrap` also orders all that the readers did before
        // all that the writer does next. (`swap/retired.rs`)
        let tables = mem::take(&mut self.retired).into_iter();
        self.retired = tables.filter_map(|table| Arc::try_unwrap(table).err()).collect();

        // **Reuse.** A dead block is free once no retired table shows it. (`store/dead.rs`)
        let is_unseen = |dead: &mut Dead| {
            !self.retired.iter().any(|table| (dead.born..dead.died).contains(&table.epoch))
        };
        for dead in self.dead.extract_if(.., is_unseen) {
            self.free.push(dead.block);
            self.report.freed.push(dead.block);
        }
    }
}

/// Readers touch only `current`, so they never wait for the writer. (`swap/shared.rs`)
pub struct Router {
    current: ArcSwap<Table>,
    writer: Mutex<Writer>,
}

impl Router {
    pub fn with_blocks(blocks: usize) -> Self {
        let memory: Arc<[Block]> = iter::repeat_with(Block::default).take(blocks + 1).collect();
        let table = Table { memory: memory.clone(), root: EMPTY, epoch: 0 };
        let (retired, dead, free) = (Vec::new(), Vec::new(), (1..=blocks).rev().collect());
        let writer = Writer { memory, epoch: 1, retired, dead, free, report: Report::default() };
        Self { current: ArcSwap::from_pointee(table), writer: Mutex::new(writer) }
    }

    pub fn snapshot(&self) -> Arc<Table> {
        self.current.load_full()
    }

    /// Binds `pattern` to `client`, or unbinds it.
    pub fn commit(&self, pattern: &str, client: u8, is_bound: bool) -> Result<Report, String> {
        // All that can fail comes before any change, so nothing needs undoing. (`table/admit.rs`)
        let known = |word| index_of(word).ok_or(format!("{word:?} is not one of {WORDS:?}"));
        let path = pattern.split('.').map(known).collect::<Result<Vec<_>, _>>()?;
        let bit = 1u64.checked_shl(client.into()).ok_or("clients are numbered from 0 to 63")?;
        let mut writer = self.writer.lock().expect("no commit panics");
        writer.sweep();
        if writer.free.len() <= path.len() {
            return Err("too few blocks are free".to_owned());
        }

        let change = |clients| if is_bound { clients | bit } else { clients & !bit };
        let old_root = self.current.load().root;
        let root = writer.copy_path(old_root, &path, change);

        // **The swap.** One step shows readers all the new blocks at once. (`swap/locked.rs`)
        let table = Table { memory: writer.memory.clone(), root, epoch: writer.epoch };
        let replaced = self.current.swap(Arc::new(table));
        writer.epoch += 1;
        writer.retired.push(replaced);
        writer.sweep();
        Ok(mem::take(&mut writer.report))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [wrote, replaced] = [&self.wrote, &self.replaced].map(|list| format!("{list:?}"));
        write!(f, "wrote {wrote:<12} replaced {replaced:<12} freed {:?}", self.freed)
    }
}

/// Gives `say` each line to print.
pub fn demonstrate(say: impl Fn(String)) -> Result<(), String> {
    let router = Router::with_blocks(16);
    let bind = |pattern, client| {
        let (report, epoch) = (router.commit(pattern, client, true)?, router.snapshot().epoch);
        say(format!("table {epoch}: bind {pattern:<11} {report}"));
        Ok::<(), String>(())
    };
    bind("order.new", 1)?;
    bind("invoice.#", 2)?;
    bind("order.*", 3)?;

    let held = router.snapshot();
    say(format!("a reader takes table {}", held.epoch));
    (4..=6).try_for_each(|client| bind("order.new", client))?;
    for table in [held, router.snapshot()] {
        say(format!("table {} routes order.new to {:?}", table.epoch, table.route("order.new")));
    }
    say("the reader lets go".to_owned());
    bind("invoice.#", 7)
}

fn main() -> Result<(), String> {
    demonstrate(|line| println!("{line}"))
}
