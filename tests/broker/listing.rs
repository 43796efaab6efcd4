//! Listing in pages, and writing patterns out.

use std::io::ErrorKind;

use mockalloc::record_allocs;
use topicswap::{Batch, Config, Cursor, Dialect, Error, Router};

use crate::{DIALECTS, router, sorted, spelled};

/// Patterns of their own, one popular pattern, and many groups on one pattern.
fn add(batch: &mut Batch<u32>, id: u32) {
    match id % 3 {
        0 => batch.bind(format!("site.{}.{id}.#", id % 50), id),
        1 => batch.bind("all", id),
        _ => batch.join("jobs.*", format!("crew{}", id / 6), id, ()),
    }
}

fn filled(count: u32) -> Router<u32> {
    let (router, mut batch) = (Router::new(), Batch::new());
    (0..count).for_each(|id| add(&mut batch, id));
    router.commit(batch).unwrap();
    router
}

#[test]
fn a_binding_that_stays_is_listed_once_whatever_else_changes() {
    let (router, mut rng) = (filled(3000), fastrand::Rng::with_seed(1));
    let (mut after, mut listed) = (Cursor::default(), Vec::new());
    loop {
        let snapshot = router.snapshot();
        let page: Vec<_> = snapshot.bindings_after(&after).unwrap().take(25).collect();
        let Some(last) = page.last() else { break };
        listed.extend(page.iter().map(|binding| *binding.destination()));
        after = last.cursor().to_string().parse().unwrap();

        // Odd destinations come and go. The cursor's own is stored anew, with other ids.
        let (mut batch, own) = (Batch::new(), *last.destination());
        batch.unbind_all(own);
        for _ in 0..30 {
            batch.unbind_all(rng.u32(..6000) | 1);
            add(&mut batch, rng.u32(..6000) | 1);
        }
        if own % 2 == 0 {
            add(&mut batch, own);
            batch.transfer(own, own);
        }
        router.commit(batch).unwrap();
    }
    listed.retain(|id| id % 2 == 0);
    assert!(sorted(listed).into_iter().eq((0..3000).step_by(2)));
}

#[test]
fn a_malformed_cursor_is_an_error() {
    let valid = "0".repeat(40);
    for text in ["0", "start", &valid[2..], &format!("{valid}0"), &format!("{valid}+1"), "é"] {
        assert!(matches!(text.parse::<Cursor>(), Err(Error::Cursor { .. })), "{text}");
    }
    assert_eq!(Cursor::default().to_string().parse(), Ok(Cursor::default()));
}

#[test]
fn a_foreign_altered_or_shortened_cursor_is_refused() {
    let (router, mut rng) = (filled(150), fastrand::Rng::with_seed(2));
    let (snapshot, restarted) = (router.snapshot(), filled(150).snapshot());
    for binding in &snapshot {
        let (cursor, text) = (binding.cursor(), binding.cursor().to_string());
        assert!(router.clone().snapshot().bindings_after(&cursor).is_ok());
        assert!(matches!(restarted.bindings_after(&cursor), Err(Error::ForeignCursor { .. })));

        let (mut altered, at) = (text.clone(), rng.usize(..text.len()));
        altered.replace_range(at..=at, if &text[at..=at] == "0" { "1" } else { "0" });
        for text in [&altered, &text[..text.len() - 2]] {
            let listed = snapshot.bindings_after(&text.parse().unwrap());
            assert!(matches!(listed, Err(Error::ForeignCursor { .. })), "{text}");
        }
    }
}

#[test]
fn the_empty_pattern_and_bytes_that_are_not_text_have_cursors() {
    let patterns: [&[u8]; 3] = [b"", b"\xff.\0", b"a/b?c=%"];
    let router = Router::<u32>::load(Config::default(), patterns.map(|it| (it, 1))).unwrap();
    let snapshot = router.snapshot();
    for (binding, left) in snapshot.bindings_after(&Cursor::default()).unwrap().zip([2, 1, 0]) {
        let text = binding.cursor().to_string();
        assert!(text.bytes().all(|byte| byte.is_ascii_alphanumeric()));
        assert_eq!(snapshot.bindings_after(&text.parse().unwrap()).unwrap().count(), left);
    }
}

#[test]
fn a_pattern_is_written_without_allocating() {
    for dialect in DIALECTS {
        let (router, text) =
            (router(dialect), spelled("größer-als-sechzehn.*.eight888.#", dialect));
        router.bind(&text, 1).unwrap();
        let (snapshot, mut out) = (router.snapshot(), Vec::with_capacity(100));
        let binding = snapshot.bindings().next().unwrap();
        assert_eq!(record_allocs(|| binding.write_pattern(&mut out).unwrap()).num_allocs(), 0);
        assert_eq!(out, text.as_bytes());
        let full = binding.write_pattern(&mut [0; 10][..]);
        assert_eq!(full.unwrap_err().kind(), ErrorKind::WriteZero);
    }
}

#[test]
fn a_pattern_counts_once_however_many_groups_it_has() {
    for (dialect, groups) in [(Dialect::Mqtt, 501), (Dialect::Nats, 500)] {
        let (router, mut batch) = (router(dialect), Batch::new());
        (0..1000).for_each(|id| batch.join("a", format!("crew{}", id / 2), id, ()));
        batch.join("b", "crew0", 0, ());
        batch.bind("a", 0);
        router.commit(batch).unwrap();
        assert_eq!((router.stats().patterns, router.stats().groups), (2, groups));
        assert_eq!(router.snapshot().count_at("a"), Ok(1001));
    }
}
