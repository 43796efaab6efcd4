//! Every invariant of the trie's shape, for tests to check after each change.

use std::collections::HashSet;

use super::format::{
    Bucket, Chunk, Edge, Inner, Kind, Link, List, Path, Row, Shape, Step, Subtree, link_to,
};
use super::write::Trie;
use crate::store::{Address, born};

/// What a trie is made of, so that a test can tell that it reached the rare shapes.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Census {
    pub entries: usize,
    pub nodes: usize,
    pub nested_branches: usize,
    pub tall_lists: usize,
}

impl Census {
    /// The most of each.
    pub fn max(self, other: Self) -> Self {
        Self {
            entries: self.entries.max(other.entries),
            nodes: self.nodes.max(other.nodes),
            nested_branches: self.nested_branches.max(other.nested_branches),
            tall_lists: self.tall_lists.max(other.tall_lists),
        }
    }
}

/// What the way down to a block demands of the rows under it.
#[derive(Clone, Default)]
struct Way {
    /// The steps of the nodes passed.
    steps: Vec<Step>,
    /// Of the next step: its edge, and the first `used` bits of its hash.
    edge: Option<Edge>,
    prefix: u32,
    used: u32,
}

impl Way {
    fn admits(&self, step: Step) -> bool {
        self.edge.is_none_or(|edge| edge == step.edge())
            && step.0.checked_shr(u32::BITS - self.used).unwrap_or(0) == self.prefix
    }
}

struct Checker<'a> {
    trie: &'a Trie,
    blocks: HashSet<Address>,
    paths: HashSet<(Vec<u64>, Option<u32>)>,
    census: Census,
}

impl Trie {
    /// Panics at the first thing that is wrong.
    pub fn check(&self) -> Census {
        let (view, mut pending) = (self.view(), vec![(self.view().root, Way::default(), u64::MAX)]);
        let mut checker = Checker {
            trie: self,
            blocks: HashSet::new(),
            paths: HashSet::new(),
            census: Census::default(),
        };
        while let Some((link, way, parent_born)) = pending.pop() {
            if link == Link::NONE {
                continue;
            }
            let born = checker.enter(link.address(), parent_born);
            assert_eq!(
                link_to(view.blocks, link.address()),
                Some(link),
                "a tag disagrees with its link"
            );
            if link.is_bucket() {
                checker.bucket(Bucket::read(view.blocks, link), &way, born);
            } else {
                pending.extend(
                    checker.inner(link, &way).into_iter().map(|(link, way)| (link, way, born)),
                );
            }
        }
        assert!(
            checker.blocks == self.store.live_blocks().collect(),
            "the live blocks are not the trie's"
        );
        checker.census
    }
}

impl Checker<'_> {
    fn enter(&mut self, block: Address, parent_born: u64) -> u64 {
        assert!(self.blocks.insert(block), "a block has two parents");
        let born = born(self.trie.store.blocks().get(block));
        assert!(born <= parent_born, "a block is younger than its parent");
        born
    }

    fn inner(&mut self, link: Link, way: &Way) -> Vec<(Link, Way)> {
        let inner = Inner::read(self.trie.store.blocks(), link);
        assert!(inner.children().next().is_some(), "a block is empty");
        if link.kind() == Kind::Node {
            self.census.nodes += 1;
            assert!(
                way.admits(inner.step()) && inner.step().edge() != Edge::End,
                "a node is misplaced"
            );
            let steps = [&way.steps[..], &[inner.step()]].concat();
            let below = |edge| Way { steps: steps.clone(), edge: Some(edge), ..Way::default() };
            return inner.edges().into_iter().zip(Edge::ALL.map(below)).collect();
        }
        assert!(
            matches!(way.edge, Some(Edge::Word | Edge::End)),
            "a wildcard has no hash to branch on"
        );
        assert!(
            (0..inner.slots()).any(|slot| inner.run(slot).len() == 1),
            "a branch is wider than need be"
        );
        let runs = (0..inner.slots()).filter(|&slot| inner.run(slot).start == slot);
        runs.map(|slot| {
            let (child, shared) = (inner.child(slot), inner.run(slot).len().ilog2());
            if child.is_branch() {
                self.census.nested_branches += 1;
                assert_eq!((link.width(), shared), (self.trie.tuning().branch_width, 0));
            }
            let prefix = (way.prefix << link.width() | slot as u32) >> shared;
            (child, Way { prefix, used: way.used + link.width() - shared, ..way.clone() })
        })
        .collect()
    }

    fn bucket(&mut self, bucket: Bucket<'_>, way: &Way, born: u64) {
        assert!(bucket.len() > 0, "a bucket is empty");
        assert_eq!(bucket.shape(), bucket.rows().map(Row::shape).fold(Shape::Open, Shape::max));
        let paths: Vec<_> =
            bucket.rows().map(|row| Path::of_row(row, self.trie.view().hasher)).collect();
        let collide = paths.iter().all(|path| path.steps == paths[0].steps);
        assert!(bucket.len() <= self.trie.tuning().bucket_rows || collide, "a bucket is overfull");
        for (index, (row, path)) in bucket.rows().zip(paths).enumerate() {
            assert!(
                path.steps.starts_with(&way.steps) && way.admits(path.steps[way.steps.len()]),
                "a row is misplaced"
            );
            assert_eq!((bucket.signature(index), row.shape()), (path.signature, path.shape));
            assert!(self.trie.row(row.id()).is_at(&path), "an id leads to another row");
            assert!(self.paths.insert((path.cells.to_vec(), path.group)), "a pattern has two rows");
            self.list(row, born);
        }
    }

    fn list(&mut self, row: Row<'_>, born: u64) {
        let entries: Vec<_> = self.trie.view().entries(row, 0).collect();
        assert!(entries.is_sorted_by(|a, b| a.label < b.label) && entries.len() == row.len());
        self.census.entries += entries.len();
        match row.list() {
            List::Short(_) => assert!(entries.len() <= self.trie.tuning().row_entries),
            List::Long(subtree) => {
                self.census.tall_lists += usize::from(self.chunk(subtree, row.id(), born).0 > 1);
            }
        }
    }

    /// Gives its height and first label.
    fn chunk(&mut self, subtree: Subtree, owner: u32, parent_born: u64) -> (u8, u64) {
        let born = self.enter(subtree.chunk, parent_born);
        let chunk = Chunk::read(self.trie.store.blocks(), subtree.chunk);
        let (count, most) = (chunk.run.labels.len(), self.trie.tuning().chunk_entries);
        assert!(chunk.owner == owner && (2..=most).contains(&count), "a chunk has {count} entries");
        if chunk.height == 0 {
            assert_eq!(count, subtree.len);
        } else {
            assert_eq!(chunk.children().map(|child| child.len).sum::<usize>(), subtree.len);
            for (entry, child) in chunk.run.entries().zip(chunk.children()) {
                assert_eq!(self.chunk(child, owner, born), (chunk.height - 1, entry.label));
            }
        }
        (chunk.height, chunk.run.get(0).label)
    }
}
