use mockalloc::record_allocs;

use crate::cache::Call;
use crate::cache::entries::{Admission, Entries};
use crate::cache::entry::{Entry, Question};
use crate::cache::key::{Key, KeyHasher};
use crate::{Config, Router, Snapshot};

/// Entries, and a table in which the key `N.anything` reaches N destinations.
struct Shelf {
    entries: Entries,
    router: Router<u32>,
    snapshot: Snapshot<u32>,
}

impl Shelf {
    fn new(max_keys: usize, max_bytes: usize) -> Self {
        let lists = [1, 5, 100, 1000].into_iter();
        let bindings = lists.flat_map(|len| (0..len).map(move |to| (format!("{len}.#"), to)));
        let router = Router::load(Config::default(), bindings).unwrap();
        Self { entries: Entries::new(max_keys, max_bytes), snapshot: router.snapshot(), router }
    }

    fn entry(&self, call: Call, key: &str) -> Entry {
        let table = &*self.snapshot.table;
        Entry::new(table, call, key.as_bytes(), &table.anchors(key.as_bytes()))
    }

    fn question(&self) -> Question {
        Question::new(self.snapshot.table.router(), Call::Route)
    }

    fn keep(&mut self, key: &str) -> Admission {
        self.entries.link_some();
        let position = self.entries.position(self.question(), key.as_bytes()).unwrap();
        self.entries.keep(position, self.entry(Call::Route, key))
    }

    fn find(&mut self, key: &str) -> Option<&mut Entry> {
        let question = self.question();
        let entry = self.entries.find(question, key.as_bytes())?;
        assert!(entry.is_for(question, &Key::new(key.as_bytes())), "{key}");
        Some(entry)
    }

    /// Keeps `key`, and gives the bytes by which the entries have grown.
    fn growth_from(&mut self, key: &str) -> isize {
        // The thread keeps what a walk first needs, and that is no part of the entries.
        drop(self.entry(Call::Route, key));
        let counts = record_allocs(|| _ = self.keep(key));
        counts.mem_allocated() as isize - counts.mem_freed() as isize
    }

    fn count_found(&mut self, keys: &[String]) -> usize {
        keys.iter().filter(|key| self.find(key).is_some()).count()
    }
}

fn keys(reached: usize, count: usize) -> Vec<String> {
    (0..count).map(|number| format!("{reached}.{number:0width$}", width = number % 80)).collect()
}

#[test]
fn an_entry_knows_what_it_has_allocated() {
    let shelf = Shelf::new(0, 0);
    let many_words = format!("100.{}", ["word"; 30].join("."));
    for call in [Call::Route, Call::Matches, Call::Patterns, Call::HasMatch] {
        for key in ["1.a", "5.a", "100.a", &many_words] {
            let mut entry = shelf.entry(call, key);
            let bytes = entry.bytes();
            let freed = record_allocs(|| entry = Entry::default()).mem_freed();
            assert_eq!(bytes, freed as usize, "{key}");
        }
    }
}

#[test]
fn an_entry_is_for_one_key_and_one_call() {
    let shelf = Shelf::new(0, 0);
    let long = |middle: char| format!("5.{0}{middle}{0}", "x".repeat(40));
    let router = shelf.snapshot.table.router();
    for (key, other) in [("5.a".into(), "5.b".into()), (long('a'), long('b'))] {
        let entry = shelf.entry(Call::Route, &key);
        let is_for = |router, call, key: &String| {
            entry.is_for(Question::new(router, call), &Key::new(key.as_bytes()))
        };
        assert!(is_for(router, Call::Route, &key) && !is_for(router, Call::Route, &other));
        assert!(!is_for(router, Call::HasMatch, &key) && !is_for(router + 1, Call::Route, &key));
    }
}

#[test]
fn an_entry_has_the_hash_of_its_key() {
    let (shelf, hasher) = (Shelf::new(0, 0), KeyHasher::random());
    for call in [Call::Route, Call::Matches] {
        let question = Question::new(shelf.snapshot.table.router(), call);
        for key in keys(1, 80) {
            let hash = hasher.hash(question.0, &Key::new(key.as_bytes()));
            assert_eq!(shelf.entry(call, &key).hash(&hasher), hash, "{key}");
        }
    }
}

#[test]
fn keys_of_any_length_are_found_after_growth_and_evictions() {
    let (mut shelf, keys) = (Shelf::new(200, usize::MAX / 2), keys(5, 700));
    for kept in [64, 65, 200, 700] {
        keys[..kept].iter().for_each(|key| _ = shelf.keep(key));
        (0..10).for_each(|_| shelf.entries.link_some());
        // Now and then five keys want one set.
        let (len, found) = (shelf.entries.len(), shelf.count_found(&keys));
        assert!(len <= kept.min(200) && found <= len && found + 10 > kept.min(200), "{found}");
    }
    assert!(shelf.entries.position(shelf.question(), &vec![b'a'; 1 << 16]).is_none());
}

#[test]
fn entries_fill_their_bytes_and_never_exceed_them() {
    // The first page just fits somewhere in the first range.
    for max_bytes in (3060..3120).step_by(8).chain((3000..40_000).step_by(601)) {
        let mut shelf = Shelf::new(usize::MAX, max_bytes as usize);
        let keys = [keys(1, 250), keys(5, 150), keys(100, 40), keys(1, 20)].concat();
        let (mut held, mut most) = (0, 0);
        for key in keys.iter().flat_map(|key| [key; 2]) {
            held += shelf.growth_from(key);
            most = most.max(held);
        }
        assert!(
            most <= max_bytes && (most + 600 > max_bytes || most == 0),
            "{most} of {max_bytes}"
        );
    }
}

#[test]
fn answers_that_grow_stay_within_the_limit() {
    let (mut shelf, keys) = (Shelf::new(usize::MAX, 16_000), keys(0, 50));
    let mut held: isize = keys.iter().map(|key| shelf.growth_from(key)).sum();
    (0..100).for_each(|to| _ = shelf.router.bind("0.#", to).unwrap());
    shelf.snapshot = shelf.router.snapshot();
    for key in &keys {
        held += shelf.growth_from(key);
        assert!(held <= 16_000, "{held}");
    }
}

#[test]
fn the_pages_of_short_answers_make_room_for_a_long_one() {
    let mut shelf = Shelf::new(usize::MAX, 20_000);
    (0..200).for_each(|number| _ = shelf.keep(&format!("1.{number}")));
    shelf.keep("1000.a");
    assert!(shelf.find("1000.a").is_some());
}

#[test]
fn an_answer_is_not_kept_if_it_would_crowd_out_too_much() {
    let mut shelf = Shelf::new(usize::MAX, 16_000);
    assert!(shelf.keep("1000.a").is_wasted && shelf.find("1000.a").is_none());
    assert!(!shelf.keep("100.a").is_wasted && shelf.find("100.a").is_some());

    let mut no_room = Shelf::new(0, 16_000);
    assert!(no_room.keep("1.a").is_wasted && no_room.entries.len() == 0);
}

#[test]
fn a_new_answer_takes_the_place_of_the_old_one_even_when_full() {
    let (mut shelf, keys) = (Shelf::new(4, 5000), keys(100, 4));
    keys.iter().for_each(|key| _ = shelf.keep(key));
    let len = shelf.entries.len();
    for key in keys.iter().cycle().take(40) {
        if shelf.find(key).is_some() {
            assert!(!shelf.keep(key).is_wasted);
        }
    }
    assert_eq!((shelf.entries.len(), shelf.count_found(&keys)), (len, len));
}

#[test]
fn the_hand_spares_entries_in_use_and_an_eviction_is_wasted_before_four_hits() {
    for (hits, is_wasted) in [(0, true), (3, true), (4, false), (5, false)] {
        let (mut shelf, keys) = (Shelf::new(4, usize::MAX / 2), keys(1, 5));
        keys[..4].iter().for_each(|key| _ = shelf.keep(key));
        [0, 1, 2].into_iter().for_each(|at| shelf.find(&keys[at]).unwrap().mark_used());
        (0..hits).for_each(|_| shelf.find(&keys[3]).unwrap().count_hit());

        let admission = shelf.keep(&keys[4]);
        assert_eq!((admission.is_wasted, admission.spared), (is_wasted, 2));
        assert_eq!((shelf.count_found(&keys), shelf.find(&keys[3]).is_some()), (4, false));
    }
}
