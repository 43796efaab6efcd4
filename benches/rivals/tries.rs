//! Four published topic tries, each made to do the router's job: from a key to its destinations,
//! each once.
//!
//! Whatever is in doubt goes the rival's way. It gets its keys as `&str`, already in its own
//! syntax, and no lock unless it has one inside. None of them removes duplicates, so that is done
//! as the baseline does it.

use std::hint::black_box;

use mqtt_topic_engine::topic_matcher::{Len, TopicMatcherNode};
use mqtt_topic_engine::{CacheStrategy, TopicPath, TopicPatternPath};
use topicswap::Router;
use topicswap::bench::Workload;
use topicswap::bench::unstable::{Spread, deliveries, sort_and_dedup, sprint, take_turns};
use topiq_core::SubscriptionId;

use crate::support::case::{Case, SPRINT, routing};
use crate::support::report::{Report, SPEED};

/// Rivals are loaded one at a time, and each takes turns with the router.
pub fn race(case: &Case, report: &mut Report) {
    let (workload, router) = (case.workload(), &case.just_loaded());
    let mut races =
        vec![("amqp-client-rust", beside(router, workload, str::to_owned, amqp_client))];
    // The others accept `#` only at the end of a pattern.
    if !workload.bindings.iter().any(|it| it.0.windows(2).any(|pair| pair == b"#.")) {
        // `>` needs a word where `#` does not, but no key of these workloads stops short of one.
        let to_nats = |text: &str| text.replace('#', ">");
        let to_mqtt = |text: &str| text.replace('.', "/").replace('*', "+");
        races.push(("topiq-broker", beside(router, workload, to_nats, topiq)));
        races.push(("mqtt-topic-engine", beside(router, workload, to_mqtt, mqtt_engine)));
        races.push(("quill-pubsub", beside(router, workload, to_mqtt, quill)));
    }
    let lead = |[ours, its]: &[Vec<f64>; 2]| Spread::of(ours.iter().zip(its).map(|(a, b)| a / b));
    races.sort_by(|one, other| lead(&one.1).median.total_cmp(&lead(&other.1).median));
    report.ratio("route: speed over the closest", SPEED, races[0].1.each_ref());
    for (name, rates) in races {
        report.ratio(&format!("route: speed over {name}"), SPEED, rates);
    }
}

/// Loads a rival, checks its deliveries, and gives our routes a second and its own. `load` returns
/// the function that routes: it puts a key's destinations, each once, in a buffer that starts empty.
fn beside<Route: FnMut(&str, &mut Vec<u32>)>(
    router: &Router<u32>,
    workload: &Workload,
    translate: fn(&str) -> String,
    load: fn(Bindings) -> Route,
) -> [Vec<f64>; 2] {
    let translate = |text: &[u8]| translate(str::from_utf8(text).expect("workloads are ASCII"));
    // Bound in this order, a rival's lists are sorted, as the baseline's are.
    let bindings = workload.bindings.by_destination();
    let mut route = load(bindings.iter().map(|(text, to)| (translate(text), to)).collect());
    let mut found = Vec::new();
    for key in workload.keys.iter().take(2_000) {
        route(&translate(key), &mut found);
        assert_eq!(std::mem::take(&mut found), deliveries(router, key), "{}", key.escape_ascii());
    }

    // End to end, as the router's keys are.
    let keys: String = workload.keys.iter().map(|key| translate(key) + "\n").collect();
    let keys = Vec::from_iter(keys.lines());
    let mut keys = keys.iter().cycle();
    let mut route_next = || {
        route(keys.next().unwrap(), &mut found);
        black_box(found.drain(..).fold(0, u32::wrapping_add));
        1
    };
    take_turns(7, [&mut routing(router, workload), &mut || sprint(SPRINT, &mut route_next)])
}

type Bindings = Vec<(String, u32)>;

fn topiq(bindings: Bindings) -> impl FnMut(&str, &mut Vec<u32>) {
    let mut trie = topiq_broker::trie::TopicTrie::new();
    for (pattern, to) in bindings {
        trie.insert(&pattern, SubscriptionId(to.into()));
    }
    move |key, found| {
        found.extend(trie.matches(key).iter().map(|id| id.0 as u32));
        sort_and_dedup(found);
    }
}

/// Quicker to read than the hash set that mqtt-topic-engine provides for.
#[derive(Default)]
struct Destinations(Vec<u32>);

impl Len for Destinations {
    fn len(&self) -> usize {
        self.0.len()
    }
}

fn mqtt_engine(bindings: Bindings) -> impl FnMut(&str, &mut Vec<u32>) {
    let mut root = TopicMatcherNode::<Destinations>::new();
    for (pattern, to) in bindings {
        let pattern = TopicPatternPath::new_from_string(pattern, CacheStrategy::NoCache).unwrap();
        root.get_or_create_subscription_table(&pattern).0.push(to);
    }
    move |key, found| {
        for list in root.find_by_path(&TopicPath::new(key).unwrap()) {
            found.extend_from_slice(&list.0);
        }
        sort_and_dedup(found);
    }
}

fn quill(bindings: Bindings) -> impl FnMut(&str, &mut Vec<u32>) {
    let registry = quill::Registry::new();
    for (pattern, to) in bindings {
        registry.subscribe(quill::Pattern::parse(&pattern).unwrap(), to);
    }
    move |key, found| {
        *found = registry.matching(&quill::Topic::parse(key).unwrap());
        // They come out of hash sets, so there are no sorted runs for the stable sort to use.
        found.sort_unstable();
        found.dedup();
    }
}

fn amqp_client(bindings: Bindings) -> impl FnMut(&str, &mut Vec<u32>) {
    let mut trie = amqp_client_rust::api::utils::TopicTrie::new();
    bindings.into_iter().for_each(|(pattern, to)| trie.insert(&pattern, to));
    move |key, found| {
        *found = trie.search(key);
        sort_and_dedup(found);
    }
}
