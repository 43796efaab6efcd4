//! Removing bindings by a rule, beside other writers.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc;
use std::thread;

use topicswap::{Batch, Config, Router};

use crate::{DIALECTS, destinations, in_time, router, spelled};

fn topics<V: Clone + Send + Sync + 'static>(count: u32, value: V) -> Router<u32, V> {
    Router::load(Config::default(), (0..count).map(|n| (format!("t.{n}"), n, value.clone())))
        .unwrap()
}

#[test]
fn it_removes_just_what_the_rule_rejects_in_groups_too() {
    for dialect in DIALECTS {
        let (router, mut batch) = (router(dialect), Batch::new());
        for n in 0..1000 {
            batch.bind_with(spelled(&format!("a.{}.#", n % 7), dialect), n, n % 3);
            batch.join(spelled("a.0.#", dialect), format!("crew{}", n % 5), n, n % 2);
        }
        router.commit(batch).unwrap();
        let mut seen = 0;
        let removed = router.retain(|binding| {
            seen += 1;
            *binding.value() > 0
        });
        assert_eq!((seen, removed), (2000, Ok(334 + 500)));
        let left = router.snapshot();
        assert!(left.len() == 2000 - 834 && left.bindings().all(|it| *it.value() > 0));

        assert_eq!(router.retain(|_| true), Ok(0));
        assert_eq!(router.snapshot().version(), left.version());
    }
}

/// Rejects everything, while four in five of the bindings are made anew, each in its own way.
fn spares_what_is_bound_meanwhile<V: Clone + Send + Sync + 'static>(value: V) {
    let (router, mut is_first) = (topics(500, value.clone()), true);
    let removed = router.retain(|_| {
        for n in (0..500).filter(|_| is_first) {
            let topic = format!("t.{n}");
            let bind = |to| router.bind_with(&topic, to, value.clone()).unwrap();
            match n % 5 {
                0 => _ = bind(n),
                1 => _ = (router.unbind_all(&n), bind(n)),
                2 => _ = router.transfer(&n, n),
                3 => _ = (bind(n + 1000), router.transfer(&(n + 1000), n)),
                // Neither another destination on the pattern, nor another pattern, renews it.
                _ => _ = (bind(n + 1000), router.bind_with("other", n, value.clone())),
            }
        }
        is_first = false;
        false
    });
    assert_eq!(removed, Ok(100));
    for n in 0..500 {
        let expected = if n % 5 == 4 { n + 1000 } else { n };
        assert_eq!(destinations(&router.matches(format!("t.{n}")).unwrap()), [expected]);
    }
    assert_eq!(router.retain(|_| false), Ok(600));
}

#[test]
fn what_is_bound_meanwhile_stays_with_values_or_without() {
    in_time(|| {
        spares_what_is_bound_meanwhile(());
        spares_what_is_bound_meanwhile(7_u8);
        spares_what_is_bound_meanwhile(String::from("message"));
    });
}

#[test]
fn no_refresh_is_lost_to_sweeps_on_other_threads() {
    in_time(|| {
        let (router, refreshed) = (topics(10_000, false), AtomicU32::new(0));
        thread::scope(|scope| {
            for _ in 0..2 {
                scope.spawn(|| {
                    while refreshed.load(Ordering::Relaxed) < 10_000 {
                        router.retain(|binding| *binding.value()).unwrap();
                    }
                });
            }
            for n in 0..10_000 {
                router.bind_with(format!("t.{n}"), n, true).unwrap();
                refreshed.fetch_add(1, Ordering::Relaxed);
            }
        });
        assert_eq!(router.snapshot().len(), 10_000);
    });
}

#[test]
fn it_removes_and_drops_a_few_at_a_time() {
    /// Notes how many bindings are left when it is dropped.
    #[derive(Clone)]
    struct Witness(Router<u32, Witness>, mpsc::Sender<usize>);

    impl Drop for Witness {
        fn drop(&mut self) {
            _ = self.1.send(self.0.snapshot().len());
        }
    }

    let (router, (sender, left)) = (Router::new(), mpsc::channel());
    let witness = || Witness(router.clone(), sender.clone());
    router.commit((0..1000).map(|n| ("t", n, witness())).collect()).unwrap();
    assert_eq!(router.retain(|_| false), Ok(1000));
    let left: Vec<_> = left.try_iter().collect();
    assert_eq!(left.len(), 1000);
    assert!(left.chunk_by(|one, other| one == other).all(|together| together.len() <= 40));
}

#[test]
fn a_rule_that_panics_removes_nothing() {
    let router = topics(100, ());
    let sweep = || router.retain(|it| *it.destination() == 99 && panic!("the rule"));
    assert!(catch_unwind(AssertUnwindSafe(sweep)).is_err());
    assert_eq!(router.retain(|_| false), Ok(100));
}
