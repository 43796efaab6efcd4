//! Operations for a transaction, which know what they take of etcd's two limits.
//!
//! `--max-request-bytes` bounds the encoded request. `--max-txn-ops` does not bound the number of
//! operations: a transaction may hold others, and the limit is on the sum of their lengths along any
//! path inwards. That sum is the *width*. So a long list is sent as a tree, which etcd still applies
//! in one revision. It evaluates every condition in the tree before it changes anything.

use std::ops::Range;

use etcd_client::{
    Compare, CompareOp, DeleteOptions, KeyValue, Txn, TxnOp, TxnOpResponse, TxnResponse,
};

use super::layout::Key;

/// The length of each list in a tree. A tree of 32,768 operations is then 40 wide.
const FAN_OUT: usize = 8;

pub(crate) struct Condition {
    compare: Compare,
    bytes: usize,
}

impl Condition {
    /// At least one of `keys` exists.
    pub fn any_exists(keys: &Range<Key>) -> Self {
        // A comparison must hold for each key in a range, and an empty range compares as zero.
        Self::new(keys, Compare::version, CompareOp::Greater, 0)
    }

    /// None of `keys` was written at `revision` or later. With 1, none exists.
    pub fn written_before(keys: &Range<Key>, revision: i64) -> Self {
        Self::new(keys, Compare::mod_revision, CompareOp::Less, revision)
    }

    /// The key was last written at `revision`.
    pub fn written_at(key: &Range<Key>, revision: i64) -> Self {
        Self::new(key, Compare::mod_revision, CompareOp::Equal, revision)
    }

    fn new(
        keys: &Range<Key>,
        compare: fn(Key, CompareOp, i64) -> Compare,
        relation: CompareOp,
        number: i64,
    ) -> Self {
        let compare = compare(keys.start.clone(), relation, number).with_range(end_of(keys));
        // The relation and its subject take two bytes each.
        Self { compare, bytes: field(range_bytes(keys) + 4 + 1 + varint(number as usize)) }
    }
}

pub(crate) struct Operation {
    operation: TxnOp,
    /// An upper bound on its encoded size.
    pub bytes: usize,
    pub width: usize,
}

impl Operation {
    fn new(operation: TxnOp, content_bytes: usize, width: usize) -> Self {
        Self { operation, bytes: field(field(content_bytes)), width }
    }

    pub fn put(key: &[u8], value: &[u8]) -> Self {
        Self::new(TxnOp::put(key, value, None), field(key.len()) + field(value.len()), 0)
    }

    /// etcd answers with the entries that it deleted.
    pub fn delete(keys: &Range<Key>) -> Self {
        let options = DeleteOptions::new().with_range(end_of(keys)).with_prev_key();
        Self::new(TxnOp::delete(keys.start.clone(), Some(options)), range_bytes(keys) + 2, 0)
    }

    /// Does `then` if all the conditions hold, or else `otherwise`. Both may be of any length.
    pub fn branch(conditions: Vec<Condition>, then: Vec<Self>, otherwise: Vec<Self>) -> Self {
        let (then, otherwise) = (nest(then), nest(otherwise));
        let inner = || then.iter().chain(&otherwise);
        let bytes =
            inner().map(|one| one.bytes).chain(conditions.iter().map(|one| one.bytes)).sum();
        let length = conditions.len().max(then.len()).max(otherwise.len());
        let width = length + inner().map(|one| one.width).max().unwrap_or(0);

        let list = |list: Vec<Self>| list.into_iter().map(|one| one.operation).collect::<Vec<_>>();
        let compares: Vec<_> = conditions.into_iter().map(|one| one.compare).collect();
        let txn = Txn::new().when(compares).and_then(list(then)).or_else(list(otherwise));
        Self::new(TxnOp::txn(txn), bytes, width)
    }

    /// Does all of `operations`. One alone is left as it is, since each branch costs etcd time.
    pub fn all(operations: Vec<Self>) -> Self {
        match <[Self; 1]>::try_from(operations) {
            Ok([only]) => only,
            Err(several) => Self::branch(Vec::new(), several, Vec::new()),
        }
    }

    /// A request for this operation. It adds one to the width.
    ///
    /// Some etcds check permissions, and many the storage quota, only for a request's outermost
    /// operations, in both of its branches. So `likeness`, which must need what this operation needs
    /// of both, goes in the branch that is never taken.
    pub fn into_request(self, likeness: Self) -> Txn {
        Txn::new().and_then([self.operation]).or_else([likeness.operation])
    }
}

/// Makes a tree of a long list. All the operations end up equally deep.
fn nest(mut operations: Vec<Operation>) -> Vec<Operation> {
    while operations.len() > FAN_OUT {
        let (lists, mut rest) = (operations.len().div_ceil(FAN_OUT), operations.into_iter());
        let list = |_| Operation::branch(vec![], rest.by_ref().take(FAN_OUT).collect(), vec![]);
        operations = (0..lists).map(list).collect();
    }
    operations
}

/// The most that the tree for `count` operations adds to the widest of them.
pub(crate) fn tree_width(count: usize) -> usize {
    if count > FAN_OUT { FAN_OUT + tree_width(count.div_ceil(FAN_OUT)) } else { count }
}

/// The answer to each of `count` operations, from the answer to the branch that did them.
pub(crate) fn answers_in(branch: &TxnResponse, count: usize) -> Vec<TxnOpResponse> {
    if count <= FAN_OUT {
        return branch.op_responses();
    }
    let lists = answers_in(branch, count.div_ceil(FAN_OUT));
    lists.iter().filter_map(as_branch).flat_map(TxnResponse::op_responses).collect()
}

pub(crate) fn as_branch(answer: &TxnOpResponse) -> Option<&TxnResponse> {
    match answer {
        TxnOpResponse::Txn(branch) => Some(branch),
        _ => None,
    }
}

/// What an operation did.
#[derive(Default)]
pub(crate) struct Changes {
    pub has_put: bool,
    pub deleted: Vec<KeyValue>,
}

impl Changes {
    pub fn of(answer: TxnOpResponse) -> Self {
        let (mut changes, mut unread) = (Self::default(), vec![answer]);
        while let Some(answer) = unread.pop() {
            match answer {
                TxnOpResponse::Put(_) => changes.has_put = true,
                TxnOpResponse::Delete(mut delete) => changes.deleted.extend(delete.take_prev_kvs()),
                TxnOpResponse::Txn(branch) => unread.extend(branch.op_responses()),
                TxnOpResponse::Get(_) => {}
            }
        }
        changes
    }

    pub fn is_empty(&self) -> bool {
        !self.has_put && self.deleted.is_empty()
    }
}

/// To etcd, a range with an empty end is one key, which saves spelling it twice.
fn end_of(keys: &Range<Key>) -> &[u8] {
    if keys.end.strip_suffix(&[0]) == Some(&keys.start) { &[] } else { &keys.end }
}

fn range_bytes(keys: &Range<Key>) -> usize {
    // The end is a comparison's field number 64, whose tag takes two bytes.
    field(keys.start.len()) + field(end_of(keys).len()) + 1
}

/// The size in protobuf of a field that holds `bytes`: a tag, a length, and the bytes.
fn field(bytes: usize) -> usize {
    1 + varint(bytes) + bytes
}

fn varint(number: usize) -> usize {
    number.max(1).ilog2() as usize / 7 + 1
}
