//! One route, in one function: the place to start reading.
//!
//! This walks the real trie, and finds just the rows that the tuned [walk](super::walk) finds. It
//! leaves out all that only makes that one quick: signatures, prefetching, and memory that is kept
//! from key to key. Routers do not use it, and the tests hold the tuned walk against it.

use std::collections::{BTreeMap, HashSet};

use crate::syntax::{Grammar, Words};
use crate::trie::format::{
    Bucket, Inner, Kind, MANY, ONE, Row, Step, View, encode_word, ends_word,
};

/// The trie has a pattern's words in this order: its head, its tail backwards, and its middle. In
/// `a.b.#.m.#.y.z` the head is `a.b`, the tail `y.z` and the middle `m`. The head must match the
/// key's start and the tail its end, so only the middle needs a search.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Part {
    Head,
    Tail,
    Middle,
}

/// The rows whose patterns match the valid `key`, by their ids.
pub(crate) fn matching_rows<'a>(
    view: View<'a>,
    grammar: Grammar,
    key: &[u8],
) -> BTreeMap<u32, Row<'a>> {
    // A row holds each word as a few 8-byte cells, and nodes and branches go by a hash of those.
    let mut cells = Vec::new();
    for word in Words::new(key, grammar.separator) {
        encode_word(key, word, grammar.separator, |cell| cells.push(cell));
    }
    let words = split_into_words(&cells);
    let add = |state: u64, cell: &u64| view.hasher.add(state, *cell);
    let step_for = |word: &[u64]| Step::word(word.iter().fold(view.hasher.start(), add));

    // Each place is a link, and the words of the key that the way to it has not used.
    let mut places = vec![(view.root, Part::Head, 0..words.len())];
    let (mut visited, mut found) = (HashSet::new(), BTreeMap::new());
    while let Some(place) = places.pop() {
        // Under a `#`, many ways lead to one place. Going on from each would take exponential time.
        if !visited.insert(place.clone()) {
            continue;
        }
        let (link, part, mut left) = place;
        match link.kind() {
            Kind::None => {}
            // The way here went by hashes, so it only narrowed the search. Each row's text decides.
            Kind::Bucket => {
                for row in Bucket::read(view.blocks, link).rows() {
                    let cells: Vec<u64> = row.pattern().iter().map(|cell| cell.get()).collect();
                    // In MQTT, a leading wildcard does not match a key that starts with `$`. `ONE`
                    // and `MANY` are the cells of `*` and `#`.
                    let is_hidden =
                        grammar.hides_from_wildcards(key) && matches!(cells[..], [ONE | MANY, ..]);
                    if !is_hidden && matches(&split_into_words(&cells), &words) {
                        found.insert(row.id(), row);
                    }
                }
            }
            // This branch is under a node's `end`, where it tells one pattern's groups apart.
            Kind::Branch => {
                let children = Inner::read(view.blocks, link).children();
                places.extend(children.map(|child| (child, part, left.clone())));
            }
            Kind::Node => {
                // The links for a literal word, for `*`, for `#`, and for patterns that end here.
                let [literal, one, many, end] = Inner::read(view.blocks, link).edges();
                places.push((end, part, left.clone()));
                if part == Part::Head {
                    places.push((many, Part::Tail, left.clone()));
                } else {
                    // What follows this `#` may start at any word.
                    let starts = left.start..=left.end;
                    places.extend(starts.map(|start| (many, Part::Middle, start..left.end)));
                }
                let next_word = if part == Part::Tail { left.next_back() } else { left.next() };
                if let Some(word) = next_word {
                    places.push((one, part, left.clone()));
                    // Branches divide the literal words by their hashes, so only one can have ours.
                    places.push((view.past_branches(literal, step_for(words[word])), part, left));
                }
            }
        }
    }
    found
}

fn split_into_words(cells: &[u64]) -> Vec<&[u64]> {
    cells.split_inclusive(|&cell| ends_word(cell)).collect()
}

/// The definition of a match: `*` takes one word, `#` any number, and any other word itself.
fn matches(pattern: &[&[u64]], key: &[&[u64]]) -> bool {
    match (pattern, key) {
        ([], _) => key.is_empty(),
        ([[MANY], rest @ ..], _) => (0..=key.len()).any(|taken| matches(rest, &key[taken..])),
        ([wanted, rest @ ..], [word, words @ ..]) => {
            (*wanted == [ONE] || wanted == word) && matches(rest, words)
        }
        (_, []) => false,
    }
}
