//! `Router::load`.

use std::hash::{Hash, Hasher};

use topicswap::{Batch, Config, Dialect, Error, OwnedBinding, Router};

use crate::{DIALECTS, router, sorted, spelled};

#[test]
fn a_load_is_one_batch() {
    // Later bindings replace the values of earlier ones.
    let bindings = || (0..5000_u32).map(|n| (format!("a.{}.#", n % 700), n % 3, n));
    let loaded: Router<u32, u32> = Router::load(Config::default(), bindings()).unwrap();
    let committed: Router<u32, u32> = Router::new();
    committed.commit(bindings().collect()).unwrap();

    let state = |router: &Router<u32, u32>| {
        let (snapshot, stats) = (router.snapshot(), router.stats());
        let all = sorted(snapshot.bindings().map(|b| (b.pattern(), *b.destination(), *b.value())));
        (all, stats.version, stats.commits, stats.bindings, stats.destinations)
    };
    assert_eq!(state(&loaded), state(&committed));
    for router in [&loaded, &committed] {
        assert_eq!(router.unbind_all(&1).unwrap().changes().len(), 700);
    }
    assert_eq!(state(&loaded), state(&committed));
}

#[test]
fn every_value_replaced_after_a_load_is_in_the_difference() {
    for replaced in [0, 1500, 2500, 3500] {
        let bindings = (0..4000_u32).map(|n| (n.to_string(), n, "loaded".to_owned()));
        let router: Router<u32, String> = Router::load(Config::default(), bindings).unwrap();
        let loaded = router.snapshot();
        // Several times, so that the binding gets its first value's slot back.
        for time in 0..4 {
            router.bind_with(replaced.to_string(), replaced, time.to_string()).unwrap();
            let added = router.snapshot().since(&loaded).unwrap().added().len();
            assert_eq!(added, 1, "binding {replaced}, replacement {time}");
        }
    }
}

#[test]
fn an_empty_load_is_a_new_router() {
    let router: Router<u32> = Router::load(Config::new(Dialect::Nats), [("", 0); 0]).unwrap();
    assert_eq!((router.snapshot().version(), router.config().dialect()), (0, Dialect::Nats));
}

#[test]
fn a_bad_pattern_is_named_by_its_place_and_ends_the_reading() {
    let config = Config::new(Dialect::Mqtt);
    let binding = |n: u32| (if n == 3000 { "#/a".to_owned() } else { n.to_string() }, n);
    let mut bindings = (0..100_000).map(binding);
    let error = Router::<u32>::load(config.clone(), &mut bindings).unwrap_err();
    assert!(bindings.len() > 90_000);
    let batch: Batch<u32> = (0..4000).map(binding).collect();
    assert_eq!(error, Router::with_config(config).commit(batch).unwrap_err());
}

#[test]
fn the_limit_on_bindings_counts_each_once() {
    let config = Config::default().with_max_bindings(2000);
    let load = |distinct: u32| {
        Router::<u32>::load(config.clone(), (0..5000).map(|n| ("a", n % distinct))).map(drop)
    };
    assert_eq!(load(2000), Ok(()));
    assert!(matches!(load(2001), Err(Error::TooManyBindings { limit: 2000, .. })));
}

#[test]
fn a_snapshot_loads_back_as_the_same_table() {
    for dialect in DIALECTS {
        let (router, mut batch) = (router(dialect), Batch::new());
        for n in 0..1500 {
            let pattern = spelled(&format!("a.{}.*", n % 70), dialect);
            batch.bind_with(&pattern, n % 11, n);
            batch.join(&pattern, format!("crew{}", n % 3), n % 13, n);
        }
        router.commit(batch).unwrap();
        let all = |router: &Router<u32, u32>| {
            sorted(router.snapshot().bindings().map(OwnedBinding::from))
        };
        let copy = Router::load(router.config().clone(), all(&router)).unwrap();
        assert_eq!(all(&copy), all(&router));
        assert_eq!(copy.matches(spelled("a.7.b", dialect)).unwrap().groups().count(), 3);
    }
}

/// The pool may be busy with the program's own work, or have been lost in a fork.
#[test]
fn a_large_commit_does_not_depend_on_rayons_pool() {
    #[derive(Clone, PartialEq, Eq)]
    struct OffThePool;

    impl Hash for OffThePool {
        fn hash<H: Hasher>(&self, _: &mut H) {
            assert_eq!(rayon::current_thread_index(), None);
        }
    }

    let router: Router<OffThePool> = Router::new();
    router.commit((0..10_000).map(|n| (n.to_string(), OffThePool)).collect()).unwrap();
    assert_eq!(router.snapshot().len(), 10_000);
}
