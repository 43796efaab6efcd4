//! What a broker asks beside routing, each beside a plainer call.

use std::hash::Hash;
use std::hint::black_box;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Waker};
use std::time::Instant;

use futures::FutureExt;
use futures::executor::block_on;
use topicswap::{Batch, Bindings, Config, Cursor, Dialect, Error, Router, Snapshot};

use crate::calls::Timed;
use crate::support::case::Case;
use crate::support::report::Report;

/// Other calls are held against a walk through the trie, and not against a remembered answer.
const MQTT: Config = Config::new(Dialect::Mqtt).with_thread_cache(false);
/// The size of the table that a large one is held against.
const SMALL: usize = 1_000;

/// Inputs made from random numbers below `bound`. There are so many that what they touch in a large
/// table does not stay in the processor's cache.
fn inputs<I>(bound: usize, make: impl FnMut(usize) -> I) -> Vec<I> {
    (0..1 << 20).map(|_| fastrand::usize(..bound)).map(make).collect()
}

/// A table in which a tenth of the bindings have been removed and bound again, in random order.
pub fn aged<D, V>(config: Config, bindings: impl Iterator<Item = (String, D, V)>) -> Router<D, V>
where
    D: Clone + Eq + Hash + Send + Sync + 'static,
    V: Clone + Send + Sync + 'static,
{
    let mut bindings = Vec::from_iter(bindings);
    let router = Router::load(config, bindings.iter().cloned()).unwrap();
    fastrand::shuffle(&mut bindings);
    for (pattern, destination, value) in bindings.into_iter().step_by(10) {
        router.unbind(&pattern, &destination).unwrap();
        router.bind_with(pattern, destination, value).unwrap();
    }
    router
}

/// Unbinds a binding and binds it again, and gives the time of one of those commits.
fn rebinding(
    report: &Report,
    name: &str,
    router: &Router<u32>,
    all: &[(String, u32, ())],
) -> Timed {
    let rebind = |(filter, to, ()): &(String, u32, ())| {
        router.unbind(filter, to).and_then(|_| router.bind(filter, *to)).unwrap()
    };
    report.time(name, all, rebind).per(2)
}

/// Routes keys that each reach one destination, and reads it.
fn routing<D: Copy, V>(report: &Report, name: &str, of: &Snapshot<D, V>, keys: &[String]) -> Timed {
    report.time(name, keys, |key| of.route(key).unwrap().iter().copied().last().unwrap())
}

/// Reads the destination and the value of each binding, of which there must be so many.
fn read_all<D: Copy, V: Copy>(found: Result<Bindings<'_, D, V>, Error>, hits: usize) {
    let read = found.unwrap().inspect(|it| _ = black_box((*it.destination(), *it.value())));
    assert_eq!(read.count(), hits);
}

fn topic(n: usize) -> String {
    format!("site/{}/device/{}/temp", n / 1000, n % 1000)
}

fn filter(n: usize) -> String {
    format!("site/{}/device/{}/+", n / 1000, n % 1000)
}

pub fn retained_messages(&Case { size, .. }: &Case, report: &mut Report) {
    let snapshot = aged(MQTT, (0..size).map(|n| (topic(n), (), n as u32))).snapshot();
    let route = routing(report, "a route", &snapshot, &inputs(size, topic));
    let mut ask = |title, make: fn(usize) -> String, hits| {
        let query = |filter: &String| read_all(snapshot.covered_by(filter), hits);
        let query = report.time(&format!("covered_by, {title}"), &inputs(size, make), query);
        report.compare(&query.per(hits), &route);
    };
    ask("no wildcard", topic, 1);
    ask("+ last", filter, 1);
    ask("a hash last", |n| filter(n).replace('+', "#"), 1);
    ask("+ in the middle", |n| topic(n).replace("device", "+"), 1);
    ask("each hit under a site", |n| format!("site/{}/#", n / 1000), 1000);
    ask("each hit across sites", |n| format!("site/+/device/{}/temp", n % 1000), size / 1000);
}

pub fn access_rules(&Case { size, .. }: &Case, report: &mut Report) {
    // Each tenant has one rule that allows a subtree, and one that denies a part of it.
    let rule = |n: usize| (format!("tenant/{}/{}", n / 2, ["#", "+/secret"][n % 2]), n % 2, ());
    let rules = aged(MQTT, (0..size).map(rule)).snapshot();
    let keys = inputs(size / 2, |n| format!("tenant/{n}/barn/secret"));
    let filters = inputs(size / 2, |n| format!("tenant/{n}/barn/+"));
    let route = routing(report, "a route", &rules, &keys);
    let all = |filter: &&str| read_all(rules.overlapping(filter), size);
    for query in [
        report.time("covering, 1 hit", &filters, |it| read_all(rules.covering(it), 1)),
        report.time("overlapping, 2 hits", &filters, |it| read_all(rules.overlapping(it), 2)),
        report.time("overlapping, each of all rules", &["tenant/+/barn/+"], all).per(size),
    ] {
        report.compare(&query, &route);
    }
}

/// A plain binding on `logs/+` and a group on `jobs/+`, of which a tenth have left and joined again.
fn crew(members: usize) -> Router<u32> {
    let (router, mut batch) = (Router::with_config(MQTT), Batch::new());
    batch.bind("logs/+", 0);
    (0..members as u32).for_each(|member| batch.join("jobs/+", "crew", member, ()));
    router.commit(batch).unwrap();
    for member in (0..members as u32).step_by(10) {
        router.leave("jobs/+", "crew", &member).unwrap();
        router.join("jobs/+", "crew", member, ()).unwrap();
    }
    router
}

pub fn groups(case: &Case, report: &mut Report) {
    let snapshot = crew(case.size).snapshot();
    let group = routing(report, "a route to the group", &snapshot, &["jobs/print".into()]);
    report.compare(&group, &routing(report, "to one binding", &snapshot, &["logs/print".into()]));
}

pub fn many_filters(&Case { size, .. }: &Case, report: &mut Report) {
    let binding = |n| (filter(n), n as u32, ());
    let (router, keys) = (aged(MQTT, (0..size).map(binding)), inputs(size, topic));
    let since = report.time_part("since, one change", || {
        let (older, filter) = (router.snapshot(), filter(fastrand::usize(..size)));
        router.bind(&filter, u32::MAX).unwrap();
        let (newer, began) = (router.snapshot(), Instant::now());
        assert_eq!(newer.since(&older).unwrap().added().count(), 1);
        let took = began.elapsed();
        router.unbind(&filter, &u32::MAX).unwrap();
        took
    });
    report.compare(&since, &routing(report, "a route", &router.snapshot(), &keys));
    async_commits(&router, &inputs(size, binding), (0..size / 4).map(binding).collect(), report);

    let with_qos = aged(MQTT, (0..size).map(|n| (filter(n), n as u32, n as u8 % 3))).snapshot();
    let many = report.time("matches_many, a key", &Vec::from_iter(keys.chunks(64)), |burst| {
        with_qos.matches_many(burst, |_, matches| read_all(Ok(matches.unwrap().iter()), 1));
    });
    let one = |key: &String| read_all(Ok(with_qos.matches(key).unwrap().iter()), 1);
    report.compare(&many.per(64), &report.time("matches", &keys, one));
}

fn async_commits(
    router: &Router<u32>,
    all: &[(String, u32, ())],
    huge: Batch<u32>,
    report: &mut Report,
) {
    let blocking = rebinding(report, "a blocking commit", router, all);
    let commit = |batch| router.commit_async(batch).now_or_never().expect("uncontended").unwrap();
    let rebind = report.time("commit_async", all, |(filter, to, ())| {
        let (mut unbind, mut bind) = (Batch::new(), Batch::new());
        unbind.unbind(filter, *to);
        bind.bind(filter, *to);
        [commit(unbind), commit(bind)]
    });
    report.compare(&rebind.per(2), &blocking);

    let first_poll = report.time_part("the first poll of a quarter as many binds", || {
        let router = Router::with_config(MQTT);
        let (mut commit, began) = (pin!(router.commit_async(huge.clone())), Instant::now());
        let polled = commit.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        let took = began.elapsed();
        if polled.is_pending() {
            block_on(commit).unwrap();
        }
        took
    });
    report.compare(&first_poll, &blocking);
}

pub fn sessions(&Case { size, .. }: &Case, report: &mut Report) {
    // Clients are `Arc`s, and have `each` bindings. Their bindings go to a spare name and back.
    let [ten, ten_of_few, thousand] =
        [(size, 10), (SMALL, 10), (size, 1000)].map(|(size, each)| {
            let (names, spare) = (Vec::from_iter((0..size / each).map(Arc::new)), Arc::new(size));
            let router =
                aged(MQTT, (0..size).map(|n| (filter(n), names[n / each].clone(), n as u8)));
            let moved = |old: &Arc<usize>, new: &Arc<usize>| {
                router.transfer(old, new.clone()).unwrap().changes().len()
            };
            let there_and_back =
                |own: &&Arc<usize>| assert_eq!(moved(own, &spare) + moved(&spare, own), 2 * each);
            let name = format!("transfer, each of {each} in {size}");
            report.time(&name, &inputs(names.len(), |n| &names[n]), there_and_back).per(2 * each)
        });
    report.compare(&ten, &ten_of_few);
    report.compare(&thousand, &ten);

    let [large, small] = [size, SMALL].map(|size| {
        let client = aged(MQTT, (0..size).map(|n| (filter(n), 0, ())));
        let pattern = aged(MQTT, (0..size).map(|n| ("all".into(), n, ()))).snapshot();
        [
            report.time(&format!("count_of {size}"), &[0], |it| client.count_of(it)),
            report.time(&format!("count_at {size}"), &["all"], |it| pattern.count_at(it).unwrap()),
        ]
    });
    large.iter().zip(&small).for_each(|(large, small)| report.compare(large, small));

    // Each client is at the limit, so that every bind takes its last place.
    let (quota, binding) =
        (MQTT.with_max_bindings_per_destination(10), |n| (filter(n), n as u32 / 10, ()));
    let [limited, free] =
        [("a commit under a quota", quota), ("one without", MQTT)].map(|(name, config)| {
            rebinding(report, name, &aged(config, (0..size).map(binding)), &inputs(size, binding))
        });
    report.compare(&limited, &free);
}

pub fn pages(&Case { size, .. }: &Case, report: &mut Report) {
    for patterns in [size, 1] {
        report.table = format!("{size} on {patterns} patterns");
        let snapshot = aged(MQTT, (0..size).map(|n| (filter(n % patterns), n, ()))).snapshot();
        let all = snapshot.bindings_after(&Cursor::default()).unwrap();
        let cursors = Vec::from_iter(all.step_by(100).map(|binding| binding.cursor()));
        let page =
            |at: &Cursor| assert_eq!(snapshot.bindings_after(at).unwrap().take(100).count(), 100);
        let (tenth, last) = (cursors.len() / 10, cursors.len() - 1);
        let late = report.time("a late page of 100", &cursors[last - tenth..last], page);
        report.compare(&late, &report.time("an early one", &cursors[..tenth], page));
    }
}

pub fn members(case: &Case, report: &mut Report) {
    // A NATS group with one member on each of so many patterns, which all match the key.
    let [many, few] = [1000, 10].map(|patterns| {
        let router = Router::with_config(Config::new(Dialect::Nats));
        for n in 0..patterns {
            let words = Vec::from_iter((0..10).map(|bit| ["a", "*"][n >> bit & 1]));
            router.join(words.join("."), "crew", n, ()).unwrap();
        }
        let matches = router.matches(["a"; 10].join(".")).unwrap();
        let name = format!("iter, each member on {patterns} patterns");
        let walk = report.time(&name, &Vec::from_iter(matches.groups()), |group| {
            assert_eq!(
                group.iter().inspect(|it| _ = black_box(*it.destination())).count(),
                patterns
            );
        });
        walk.per(patterns)
    });
    report.compare(&many, &few);

    let snapshot = crew(case.size).snapshot();
    let route = routing(report, "a route to the group", &snapshot, &["jobs/print".into()]);
    let matches = snapshot.matches("jobs/print").unwrap();
    for percent in [90, 1] {
        let name = format!("choose, with {percent}% accepted");
        let choose = report.time(&name, &Vec::from_iter(matches.groups()), |crew| {
            assert!(crew.choose(|it| it.destination() % 100 < percent).is_some());
        });
        report.compare(&choose, &route);
    }
}
