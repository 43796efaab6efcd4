//! Going through the rows that may stand in some relation to a pattern, the *query*.
//!
//! A search prunes by hashes and signatures alone. It gives every row that does stand in the
//! relation and some that do not, and the caller tests each exactly. It visits a block at most once.

use smallvec::SmallVec;

use crate::trie::format::{Bucket, Edge, Inner, Kind, Link, Path, Row, Signature, Step, View};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Relation {
    /// The row has the query's pattern, in any group.
    Same,
    /// The query matches every key that the row does.
    Covered,
    /// Some key matches both.
    Overlapping,
}

/// A lazy, depth-first search.
#[derive(Clone)]
pub(crate) struct Search<'a> {
    view: View<'a>,
    relation: Relation,
    /// The query's head and then its tail, backwards. Each ends with a `#`, or the end. A query
    /// without `#` is all head, and all tail too.
    guide: SmallVec<[Step; 24]>,
    tail: usize,
    /// The bits that a row must have.
    required: Signature,
    /// Links to visit, each with the place in `guide` of the next step below it.
    pending: SmallVec<[(Link, usize); 8]>,
    /// The bucket that is being read, and its next row.
    bucket: Option<(Bucket<'a>, usize)>,
}

/// A place in no guide: take everything below.
const EVERYTHING: usize = usize::MAX;

impl<'a> Search<'a> {
    /// Every row.
    pub fn all(view: View<'a>) -> Self {
        Self {
            view,
            relation: Relation::Overlapping,
            guide: SmallVec::new(),
            tail: 0,
            required: Signature::default(),
            pending: SmallVec::from_slice(&[(view.root, EVERYTHING)]),
            bucket: None,
        }
    }

    pub fn new(view: View<'a>, query: &Path, relation: Relation) -> Self {
        let mut search = Self { relation, ..Self::all(view) };
        search.pending[0].1 = 0;
        let (steps, guide) = (&query.steps[1..], &mut search.guide);
        if relation == Relation::Same {
            guide.extend_from_slice(steps);
            search.required = query.signature;
            return search;
        }
        let mut parts = steps.split_inclusive(|step| matches!(step.edge(), Edge::Many | Edge::End));
        let (&last, mut head) =
            parts.next().and_then(<[Step]>::split_last).expect("a path has an end");
        // `*.#` covers `#.a`, so a `*` before a `#` says nothing of the step that a row has there.
        while last == Step::MANY
            && let [rest @ .., Step::ONE] = head
        {
            head = rest;
        }
        guide.extend_from_slice(head);
        guide.push(last);
        search.tail = guide.len();
        match parts.next().and_then(<[Step]>::split_last) {
            Some((_, tail)) => guide.extend_from_slice(tail),
            None => guide.extend(head.iter().rev().copied()),
        }
        guide.push(last);
        if relation == Relation::Covered {
            search.required = query.head_signature;
        }
        search
    }

    fn visit_node(&mut self, node: Inner<'_>, at: usize) {
        let [words, one, many, end] = node.edges();
        let (step, next) = (self.guide[at], at + 1);
        if self.relation == Relation::Same {
            return match step.edge() {
                Edge::End => self.push(end, EVERYTHING),
                edge => self.follow(node.child(edge as usize), step, next),
            };
        }
        // A row that is covered overlaps too, which is all that is used of its tail.
        let in_tail = at >= self.tail;
        let overlaps = in_tail || self.relation == Relation::Overlapping;
        match step.edge() {
            Edge::Word => {
                self.follow(words, step, next);
                self.push(if overlaps { one } else { Link::NONE }, next);
            }
            Edge::One => [words, one].into_iter().for_each(|link| self.push(link, next)),
            Edge::Many => [words, one].into_iter().for_each(|link| self.push(link, at)),
            Edge::End => {}
        }
        if overlaps || step == Step::MANY {
            self.push(many, if in_tail { EVERYTHING } else { self.tail });
        }
        if in_tail || matches!(step.edge(), Edge::Many | Edge::End) {
            self.push(end, EVERYTHING);
        }
    }

    /// Goes on below `link` where `step` leads, if anywhere.
    fn follow(&mut self, link: Link, step: Step, next: usize) {
        let link = self.view.past_branches(link, step);
        if link.kind() != Kind::Node || Inner::read(self.view.blocks, link).step() == step {
            self.push(link, next);
        }
    }

    fn push(&mut self, link: Link, at: usize) {
        if link.is_bucket() {
            self.view.prefetch_bucket(link);
        }
        if link != Link::NONE {
            self.pending.push((link, at));
        }
    }
}

impl<'a> Iterator for Search<'a> {
    type Item = Row<'a>;

    fn next(&mut self) -> Option<Row<'a>> {
        loop {
            if let Some((bucket, first)) = self.bucket.take()
                && let Some(index) = (first..bucket.len())
                    .find(|&index| self.required.is_within(bucket.signature(index)))
            {
                self.bucket = Some((bucket, index + 1));
                return Some(bucket.row(index));
            }
            let ((link, at), blocks) = (self.pending.pop()?, self.view.blocks);
            match link.kind() {
                Kind::None => {}
                Kind::Bucket => self.bucket = Some((Bucket::read(blocks, link), 0)),
                Kind::Node if at != EVERYTHING => self.visit_node(Inner::read(blocks, link), at),
                Kind::Node | Kind::Branch => {
                    self.pending
                        .extend(Inner::read(blocks, link).children().map(|child| (child, at)));
                }
            }
        }
    }
}
