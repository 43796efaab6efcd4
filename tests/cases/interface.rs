//! Listing, and the traits that callers count on.

use std::collections::BTreeSet;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::sync::Arc;

use topicswap::{
    Batch, Binding, Bindings, Change, CompareError, Config, Destinations, Dialect, Error, Matches,
    Outcome, Pattern, QueueFull, Receipt, Router, Routes, Snapshot, Stats, SyntaxError, Ticket,
};

use crate::{DIALECTS, reached, router_with, spelled};

type Listing = BTreeSet<(Pattern, u32, u8)>;

fn listing(bindings: Bindings<'_, u32, u8>) -> Listing {
    let count = bindings.clone().count();
    let listing: Listing = bindings.map(|b| (b.pattern(), *b.destination(), *b.value())).collect();
    assert_eq!(listing.len(), count, "a binding is listed twice");
    listing
}

#[test]
fn the_three_listings_agree_and_reload() {
    let mut rng = fastrand::Rng::with_seed(7);
    for dialect in DIALECTS {
        let words = ["a", "b", "", "*", "#", "$x", "größer-als-sechzehn-bytes"];
        let mut expected = Listing::new();
        while expected.len() < 3000 {
            let text: Vec<_> = (0..rng.usize(..5)).map(|_| words[rng.usize(..7)]).collect();
            let destination = rng.u32(..100);
            if let Ok(pattern) = Pattern::parse(spelled(&text.join("."), dialect), dialect) {
                let value = pattern.as_bytes().len() as u8 ^ destination as u8;
                expected.insert((pattern, destination, value));
            }
        }
        let original: Router<u32, u8> = Router::with_config(Config::new(dialect));
        for (pattern, destination, value) in &expected {
            original.bind_with(pattern, *destination, *value).unwrap();
        }
        // Saved as text, the way a file would hold it.
        let saved = listing(original.snapshot().bindings());
        let reloaded = Router::with_config(original.config().clone());
        reloaded.commit(saved.iter().map(|(p, d, v)| (p.to_string(), *d, *v)).collect()).unwrap();

        for router in [original, reloaded] {
            let snapshot = router.snapshot();
            assert_eq!((listing(snapshot.bindings()), snapshot.len()), (expected.clone(), 3000));

            let patterns: BTreeSet<_> = expected.iter().map(|(pattern, ..)| pattern).collect();
            let by_pattern =
                patterns.iter().flat_map(|p| listing(snapshot.bindings_at(p).unwrap()));
            assert!(by_pattern.eq(expected.iter().cloned()));

            let mut by_destination: Vec<_> = (0..100)
                .flat_map(|d| router.all_bindings_of(&d))
                .map(|it| (it.pattern, it.destination, it.value))
                .collect();
            by_destination.sort();
            assert!(by_destination.iter().eq(&expected));
        }
    }
}

#[test]
fn listing_one_pattern_takes_its_wildcards_literally() {
    let snapshot =
        router_with(Dialect::Nats, &[("a.b", 'A'), ("a.*", 'B'), ("a.>", 'C'), ("a.*.>", 'D')])
            .snapshot();
    for (pattern, expected) in
        [("a.b", "A"), ("a.*", "B"), ("a.>", "C"), ("a.*.>", "D"), ("a", ""), (">", "")]
    {
        let bindings = snapshot.bindings_at(pattern).unwrap();
        assert_eq!(bindings.map(|b| b.destination()).collect::<String>(), expected, "{pattern}");
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn routes_outlive_awaits_changes_and_the_router() {
    let router: Router<Arc<str>> = Router::new();
    // More than the eight that a thread can hold without counting references.
    let held: Vec<_> = (0..20)
        .map(|round| {
            router.bind("a", format!("client{round}").into()).unwrap();
            router.route("a").unwrap()
        })
        .collect();
    // `spawn` compiles only if what is held across an `.await` is `Send`.
    let task = tokio::spawn(async move {
        let (routes, matches) = (router.route("a").unwrap(), router.matches("a").unwrap());
        for destination in &routes {
            let mut batch = Batch::new();
            batch.unbind_all(destination.clone());
            router.submit(batch).unwrap().await.unwrap();
        }
        router.reclaim();
        assert!(router.route("a").unwrap().is_empty());
        drop(router);
        tokio::task::yield_now().await;

        assert_eq!(matches.iter().count(), 20);
        for (round, routes) in held.iter().enumerate() {
            let names: BTreeSet<_> = routes.iter().map(|name| name.to_string()).collect();
            assert_eq!(names, (0..=round).map(|round| format!("client{round}")).collect());
        }
    });
    task.await.unwrap();
}

/// Checked by the compiler.
const _: () = {
    const fn shared<T: Clone + Debug + Send + Sync>() {}
    const fn with_default<T: Default>() {}
    const fn key<T: Clone + Debug + Eq + Hash + Send + Sync>() {}
    const fn text<T: Display + Ord>() {}
    const fn error<T: std::error::Error + Send + Sync + 'static>() {}
    const fn awaited<T: IntoFuture<IntoFuture: Send + Unpin> + Debug + Send + 'static>() {}

    shared::<Router<u32, u8>>();
    shared::<Snapshot<u32, u8>>();
    shared::<Batch<u32, u8>>();
    shared::<Routes<'_, u32, u8>>();
    shared::<Destinations<'_, u32>>();
    shared::<Matches<'_, u32, u8>>();
    shared::<Bindings<'_, u32, u8>>();
    shared::<Binding<'_, u32, u8>>();
    shared::<(Config, Receipt, Change, Stats, Error, SyntaxError, CompareError)>();
    with_default::<(Router<u32, u8>, Batch<u32, u8>, Config, Dialect)>();
    key::<(Pattern, Dialect, Outcome)>();
    text::<Pattern>();
    text::<Dialect>();
    error::<Error>();
    error::<SyntaxError>();
    error::<CompareError>();
    error::<QueueFull<u32, u8>>();
    awaited::<Ticket<u32, u8>>();
    awaited::<QueueFull<u32, u8>>();
};

#[test]
fn a_destination_needs_only_the_stated_traits() {
    #[derive(Clone, PartialEq, Eq, Hash)]
    struct Opaque;

    let router: Router<Opaque, Opaque> = Router::default();
    router.bind_with("a", Opaque, Opaque).unwrap();
    assert_eq!(format!("{:?}", router.snapshot()), "Snapshot { version: 1, len: 1, .. }");
}

#[test]
fn clones_share_a_table_and_snapshots_do_not_follow_it() {
    let router: Router<char> = Router::default();
    let (clone, before) = (router.clone(), router.snapshot());
    clone.bind("a.*", 'A').unwrap();
    drop(clone);
    assert_eq!(reached(&router, "a.b"), "A");
    assert!(before.is_empty() && before.route("a.b").unwrap().is_empty());
    assert_eq!((&router.snapshot()).into_iter().count(), 1);
}

#[test]
fn debug_output_shows_the_contents() {
    let router = router_with(Dialect::Amqp, &[(b"\xff.*", 'A')]);
    let (routes, matches) = (router.route(b"\xff.b").unwrap(), router.matches(b"\xff.b").unwrap());
    assert_eq!(format!("{routes:?}"), "['A']");
    assert_eq!(
        format!("{matches:?}"),
        r#"[Binding { pattern: Pattern(AMQP, "\xff.*"), destination: 'A', value: () }]"#
    );
    assert_eq!(format!("{:>4}", router.all_bindings_of(&'A')[0].pattern), " \u{fffd}.*");
}
