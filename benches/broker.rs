//! What a broker asks beside routing, each as a ratio to a plain operation in the same run.
//!
//! The two sides of a ratio take short turns, so that they meet the same noise. Each line has the
//! median time of each side, and the median, least and greatest ratio of the rounds. A table has a
//! tenth of its bindings removed and bound again before it is timed, and is never reclaimed.

use std::hash::Hash;
use std::hint::black_box;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Waker};
use std::time::{Duration, Instant};
use std::{env, process};

use futures::FutureExt;
use futures::executor::block_on;
use topicswap::{Batch, Bindings, Config, Cursor, Dialect, Error, Group, Router, Snapshot};

/// Other calls are held against a walk through the trie, and not against a remembered answer.
const MQTT: Config = Config::new(Dialect::Mqtt).with_thread_cache(false);
const MILLION: u32 = 1_000_000;
const LARGE: u32 = 200_000;
const RULES: u32 = 10_000;
const ROUNDS: usize = 9;
const TURN: Duration = Duration::from_millis(25);
/// Enough different inputs that what they touch in a large table does not stay in the cache.
const INPUTS: usize = 1 << 16;

fn main() {
    println!("{:<62}{:>11}{:>11}{:>9}  range", "", "ns", "over ns", "ratio");
    let parts: [(&str, fn()); 7] = [
        ("retained", retained_messages),
        ("rules", access_rules),
        ("groups", groups),
        ("million", a_million_filters),
        ("sessions", sessions),
        ("pages", pages),
        ("members", members),
    ];
    let wanted: Vec<_> = env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    if let Some(unknown) = wanted.iter().find(|word| parts.iter().all(|(name, _)| name != word)) {
        eprintln!("{unknown:?} is not one of {:?}", parts.map(|(name, _)| name));
        process::exit(2);
    }
    for (name, run) in parts {
        if wanted.is_empty() || wanted.iter().any(|word| word == name) {
            run();
        }
    }
}

fn a_million_filters() {
    let plain = aged(MILLION, |n| (filter(n), n, ()));
    following(&plain);
    async_commits(&plain);
    value_in_a_long_list();
    other_types(&plain);
}

/// Prints a line. Each side gives one sample, in nanoseconds.
fn compare(title: &str, mut subject: impl FnMut() -> f64, mut yardstick: impl FnMut() -> f64) {
    let rounds: Vec<_> = (0..ROUNDS).map(|_| (subject(), yardstick())).collect();
    let sorted = |pick: fn(&(f64, f64)) -> f64| {
        let mut samples: Vec<_> = rounds.iter().map(pick).collect();
        samples.sort_by(f64::total_cmp);
        samples
    };
    let (middle, ratios) = (ROUNDS / 2, sorted(|round| round.0 / round.1));
    println!(
        "{title:<62}{:>11.0}{:>11.0}{:>9.2}  {:.2} to {:.2}",
        sorted(|round| round.0)[middle],
        sorted(|round| round.1)[middle],
        ratios[middle],
        ratios[0],
        ratios[ROUNDS - 1]
    );
}

/// Goes round `inputs`, a turn at a time. `call` says how many things it did or found, and a sample
/// is the time for each.
fn timer<I>(inputs: &[I], mut call: impl FnMut(&I) -> usize) -> impl FnMut() -> f64 {
    let mut inputs = inputs.iter().cycle();
    move || {
        let (start, mut count) = (Instant::now(), 0);
        while start.elapsed() < TURN {
            let enough = count + 64;
            while count < enough {
                let done = call(black_box(inputs.next().unwrap()));
                assert!(done > 0, "every input has an answer");
                count += done;
            }
        }
        start.elapsed().as_nanos() as f64 / count as f64
    }
}

/// Inputs made from random numbers below `bound`. Each `seed` gives others, so that one side of a
/// ratio does not warm the cache for the other.
fn inputs<I>(seed: u64, bound: u32, make: impl FnMut(u32) -> I) -> Vec<I> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..INPUTS).map(|_| random.u32(..bound)).map(make).collect()
}

trait Object: Clone + Send + Sync + 'static {}
impl<T: Clone + Send + Sync + 'static> Object for T {}

fn aged<D: Object + Eq + Hash, V: Object>(
    count: u32,
    binding: impl Fn(u32) -> (String, D, V),
) -> Router<D, V> {
    aged_with(MQTT, count, binding)
}

fn aged_with<D: Object + Eq + Hash, V: Object>(
    config: Config,
    count: u32,
    binding: impl Fn(u32) -> (String, D, V),
) -> Router<D, V> {
    let router = Router::load(config, (0..count).map(&binding)).unwrap();
    let mut random = fastrand::Rng::with_seed(0);
    for _ in 0..count / 10 {
        rebind(&router, &binding(random.u32(..count)));
    }
    router
}

/// Two commits.
fn rebind<D: Object + Eq + Hash, V: Object>(
    router: &Router<D, V>,
    (pattern, destination, value): &(String, D, V),
) -> usize {
    router.unbind(pattern, destination).unwrap();
    router.bind_with(pattern, destination.clone(), value.clone()).unwrap();
    2
}

/// Routes each key, and clones the destinations, as a broker that queues a message for each would.
fn routing<D: Clone, V>(snapshot: &Snapshot<D, V>, keys: &[String]) -> impl FnMut() -> f64 {
    timer(keys, |key| {
        let routes = snapshot.route(key).unwrap();
        routes.iter().for_each(|destination| drop(black_box(destination.clone())));
        usize::from(!routes.is_empty())
    })
}

fn read_all<D: Copy, V: Copy>(bindings: Bindings<'_, D, V>) -> usize {
    bindings.inspect(|binding| _ = black_box((*binding.destination(), *binding.value()))).count()
}

fn topic(n: u32) -> String {
    format!("site/{}/device/{}/temp", n / 1000, n % 1000)
}

fn filter(n: u32) -> String {
    format!("site/{}/device/{}/+", n / 1000, n % 1000)
}

fn retained_messages() {
    let snapshot = aged(MILLION, |n| (topic(n), (), n)).snapshot();
    let keys = inputs(1, MILLION, topic);
    let ask = |title: &str, make: fn(u32) -> String, hits: usize| {
        let filters = inputs(2, MILLION, make);
        let query = timer(&filters, |filter| {
            assert_eq!(read_all(snapshot.covered_by(filter).unwrap()), hits);
            hits
        });
        compare(
            &format!("covered_by in 1M topics, {title} / route"),
            query,
            routing(&snapshot, &keys),
        );
    };
    ask("1 hit, no wildcard", topic, 1);
    ask("1 hit, last word +", filter, 1);
    ask("1 hit, last word #", |n| filter(n).replace('+', "#"), 1);
    ask("1 hit, + in the middle", |n| topic(n).replace("device", "+"), 1);
    ask("each of 1,000 under a site", |n| format!("site/{}/#", n / 1000), 1000);
    ask("each of 1,000 across sites", |n| format!("site/+/device/{}/temp", n % 1000), 1000);
}

fn access_rules() {
    // Each tenant has one rule that allows a subtree, and one that denies a part of it.
    let rule = |n: u32| format!("tenant/{}/{}", n / 2, ["#", "+/secret"][n as usize % 2]);
    let rules = aged(RULES, |n| (rule(n), n % 2, ())).snapshot();
    let keys = inputs(1, RULES / 2, |n| format!("tenant/{n}/barn/secret"));
    let filters = inputs(2, RULES / 2, |n| format!("tenant/{n}/barn/+"));
    let found = |bindings: Result<_, Error>, hits| usize::from(read_all(bindings.unwrap()) == hits);
    compare(
        "covering in 10,000 rules, 1 hit / route",
        timer(&filters, |filter| found(rules.covering(filter), 1)),
        routing(&rules, &keys),
    );
    compare(
        "overlapping in 10,000 rules, 2 hits / route",
        timer(&filters, |filter| found(rules.overlapping(filter), 2)),
        routing(&rules, &keys),
    );
    compare(
        "overlapping, each of 10,000 hits / route",
        timer(&["tenant/+/barn/+"], |filter| read_all(rules.overlapping(filter).unwrap())),
        routing(&rules, &keys),
    );
}

fn groups() {
    for members in [10, 10_000, MILLION] {
        let (router, mut batch) = (Router::with_config(MQTT), Batch::new());
        batch.bind("logs/+", 0);
        (0..members).for_each(|member| batch.join("jobs/+", "crew", member, ()));
        router.commit(batch).unwrap();
        for member in (0..members).step_by(10) {
            router.leave("jobs/+", "crew", &member).unwrap();
            router.join("jobs/+", "crew", member, ()).unwrap();
        }
        let snapshot = router.snapshot();
        compare(
            &format!("route to a group of {members} / to one plain binding"),
            routing(&snapshot, &["jobs/print".into()]),
            routing(&snapshot, &["logs/print".into()]),
        );
    }
}

fn following(router: &Router<u32>) {
    let (filters, keys) = (inputs(2, MILLION, filter), inputs(1, MILLION, topic));
    let mut filters = filters.iter().cycle();
    let since = || {
        let mut spent = Duration::ZERO;
        for filter in filters.by_ref().take(1000) {
            let older = router.snapshot();
            router.bind(filter, MILLION).unwrap();
            let (newer, start) = (router.snapshot(), Instant::now());
            assert_eq!(newer.since(&older).unwrap().added().count(), 1);
            spent += start.elapsed();
            router.unbind(filter, &MILLION).unwrap();
        }
        spent.as_nanos() as f64 / 1000.0
    };
    compare("since, one change in 1M / route", since, routing(&router.snapshot(), &keys));
}

fn async_commits(router: &Router<u32>) {
    let bindings = [1, 2].map(|seed| inputs(seed, MILLION, |n| (filter(n), n, ())));
    let commit = |batch| router.commit_async(batch).now_or_never().expect("uncontended").unwrap();
    let rebind_async = |&(ref filter, n, ()): &(String, u32, ())| {
        let (mut unbind, mut bind) = (Batch::new(), Batch::new());
        unbind.unbind(filter, n);
        bind.bind(filter, n);
        commit(unbind).changes().len() + commit(bind).changes().len()
    };
    compare(
        "commit_async / bind and unbind, in 1M",
        timer(&bindings[0], rebind_async),
        timer(&bindings[1], |binding| rebind(router, binding)),
    );

    let huge: Batch<u32> = (0..MILLION / 4).map(|n| (filter(n), n)).collect();
    let first_poll = || {
        let router = Router::with_config(MQTT);
        let mut commit = pin!(router.commit_async(huge.clone()));
        let start = Instant::now();
        let polled = commit.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        let spent = start.elapsed();
        if polled.is_pending() {
            block_on(commit).unwrap();
        }
        spent.as_nanos() as f64
    };
    compare(
        "first poll of 250,000 binds, starting a thread / one commit",
        first_poll,
        timer(&bindings[1], |binding| rebind(router, binding)),
    );
}

fn value_in_a_long_list() {
    let [long, short] = [MILLION, 10].map(|count| aged(count, |n| ("all".into(), n, n)).snapshot());
    let value = |snapshot: &Snapshot<u32, u32>, n: &u32| {
        usize::from(snapshot.value("all", n).unwrap() == Some(n))
    };
    compare(
        "value among 1M destinations / among 10",
        timer(&inputs(1, MILLION, |n| n), |n| value(&long, n)),
        timer(&inputs(1, 10, |n| n), |n| value(&short, n)),
    );
}

fn other_types(plain: &Router<u32>) {
    beside_plain("Arc<str> destinations", plain, |n| {
        (filter(n), Arc::<str>::from(n.to_string()), ())
    });
    let with_qos = beside_plain("u8 values", plain, |n| (filter(n), n, n as u8 % 3)).snapshot();

    let keys = [1, 2].map(|seed| inputs(seed, MILLION, topic));
    let bursts: Vec<_> = keys[0].chunks(64).collect();
    let many = timer(&bursts, |burst| {
        let mut found = 0;
        with_qos.matches_many(burst, |_, matches| found += read_all(matches.unwrap().iter()));
        found
    });
    let single = timer(&keys[1], |key| read_all(with_qos.matches(key).unwrap().iter()));
    compare("matches_many / matches, in 1M with u8 values", many, single);
}

fn beside_plain<D: Object + Eq + Hash, V: Object>(
    title: &str,
    plain: &Router<u32>,
    binding: impl Fn(u32) -> (String, D, V),
) -> Router<D, V> {
    let (router, keys) = (aged(MILLION, &binding), inputs(1, MILLION, topic));
    compare(
        &format!("route in 1M, {title} / plain u32"),
        routing(&router.snapshot(), &keys),
        routing(&plain.snapshot(), &keys),
    );
    compare(
        &format!("commit in 1M, {title} / plain u32"),
        timer(&inputs(3, MILLION, binding), |binding| rebind(&router, binding)),
        timer(&inputs(3, MILLION, |n| (filter(n), n, ())), |binding| rebind(plain, binding)),
    );
    router
}

fn sessions() {
    // Clients are `Arc`s, and have `each` bindings. Their bindings go to a spare name and back.
    let transfers = |count: u32, each: u32| {
        let names: Vec<Arc<u32>> = (0..=count / each).map(Arc::new).collect();
        let router = aged(count, |n| (filter(n), names[(n / each) as usize].clone(), n as u8));
        let (spare, mut random) = (names.len() - 1, fastrand::Rng::with_seed(1));
        timer(&[()], move |()| {
            let (own, spare) = (&names[random.usize(..spare)], &names[spare]);
            let moved = |old, new: &Arc<u32>| router.transfer(old, new.clone()).unwrap();
            moved(own, spare).changes().len() + moved(spare, own).changes().len()
        })
    };
    let title = "transfer, each of 10 bindings";
    compare(&format!("{title}, in 200,000 / in 1,000"), transfers(LARGE, 10), transfers(1000, 10));
    compare(
        "transfer, each of 1,000 / each of 10, in 200,000",
        transfers(LARGE, 1000),
        transfers(LARGE, 10),
    );

    let [large, small] = [LARGE, 1000].map(|count| aged(count, |n| (filter(n), 0, ())));
    compare(
        "count_of, 200,000 bindings / 1,000",
        timer(&[0], |client| large.count_of(client).min(1)),
        timer(&[0], |client| small.count_of(client).min(1)),
    );
    let [large, small] =
        [LARGE, 1000].map(|count| aged(count, |n| ("all".into(), n, ())).snapshot());
    compare(
        "count_at, 200,000 bindings / 1,000",
        timer(&["all"], |pattern| large.count_at(pattern).unwrap().min(1)),
        timer(&["all"], |pattern| small.count_at(pattern).unwrap().min(1)),
    );

    // Each client is at the limit, so that every bind takes its last place.
    let quota = |limit| MQTT.with_max_bindings_per_destination(limit);
    let binding = |n| (filter(n), n / 10, ());
    let [limited, free] = [quota(10), MQTT].map(|config| aged_with(config, LARGE, binding));
    let bindings = inputs(1, LARGE, binding);
    compare(
        "commit in 200,000, with a quota / without",
        timer(&bindings, |binding| rebind(&limited, binding)),
        timer(&bindings, |binding| rebind(&free, binding)),
    );
    let filters: Vec<_> = (0..5000).map(filter).collect();
    let subscribe = |config| {
        let (router, start) = (Router::<u32>::with_config(config), Instant::now());
        filters.iter().for_each(|filter| _ = router.bind(filter, 0).unwrap());
        start.elapsed().as_nanos() as f64
    };
    compare(
        "5,000 binds of one client, with a quota / without",
        || subscribe(quota(5000)),
        || subscribe(MQTT),
    );
}

fn pages() {
    for (title, patterns) in [("200,000 patterns", LARGE), ("200,000 on one pattern", 1)] {
        let snapshot = aged(LARGE, |n| (filter(n % patterns), n, ())).snapshot();
        let all = snapshot.bindings_after(&Cursor::default()).unwrap();
        let cursors: Vec<_> = all.step_by(100).map(|binding| binding.cursor()).collect();
        let page = |cursor: &Cursor| {
            usize::from(snapshot.bindings_after(cursor).unwrap().take(100).count() == 100)
        };
        compare(
            &format!("a late page of 100 / an early one, {title}"),
            timer(&cursors[1799..1999], page),
            timer(&cursors[..200], page),
        );
    }
}

fn members() {
    // A NATS group with one member on each of so many patterns, which all match the key.
    let key = ["a"; 10].join(".");
    let routers = [1000, 10].map(|patterns| {
        let router = Router::with_config(Config::new(Dialect::Nats));
        for n in 0..patterns {
            let words: Vec<_> = (0..10).map(|bit| ["a", "*"][n >> bit & 1]).collect();
            router.join(words.join("."), "crew", n, ()).unwrap();
        }
        router
    });
    let matches = routers.each_ref().map(|router| router.matches(&key).unwrap());
    let [many, few] = matches.each_ref().map(|matches| [matches.groups().next().unwrap()]);
    let walk =
        |group: &Group<usize>| group.iter().inspect(|it| _ = black_box(*it.destination())).count();
    compare(
        "iter, each member, over 1,000 patterns / over 10",
        timer(&many, walk),
        timer(&few, walk),
    );

    let (router, mut batch) = (Router::with_config(MQTT), Batch::new());
    (0..10_000).for_each(|member| batch.join("jobs/+", "crew", member, ()));
    router.commit(batch).unwrap();
    let matches = router.matches("jobs/print").unwrap();
    let crew = [matches.groups().next().unwrap()];
    for percent in [90, 1] {
        let choose =
            |crew: &Group<u32>| crew.choose(|it| it.destination() % 100 < percent).iter().len();
        compare(
            &format!("choose, {percent}% of 10,000 accepted / route to the group"),
            timer(&crew, choose),
            routing(&router.snapshot(), &["jobs/print".into()]),
        );
    }
}
