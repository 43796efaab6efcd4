//! Random batches, many of them refused part of the way through, against the reference.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use topicswap::exchange::{Batch, Binding, Destination, Exchange, Fields, Kind, Topology, Value};

use super::reference::{Operation, Reference};
use super::support::reached;

/// Of queues and of exchanges alike.
const NAMES: [&str; 5] = ["a", "b", "c", "a.b", "#"];

fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

fn key(rng: &mut Rng) -> String {
    let words = (0..rng.usize(..3)).map(|_| pick(rng, &["a", "a", "b", "*", "#", ""]));
    words.collect::<Vec<_>>().join(".")
}

fn fields(rng: &mut Rng, most: usize) -> Vec<(&'static str, Value)> {
    let values = [Value::Void, 1.into(), 1.into(), "1".into(), vec![Value::from(1.0)].into()];
    let field = |rng: &mut Rng| (pick(rng, &["", "p", "q", "x-r"]), pick(rng, &values));
    (0..rng.usize(..=most)).map(|_| field(rng)).collect()
}

fn binding(rng: &mut Rng) -> Binding {
    let to = if rng.u8(..3) == 0 { Binding::to_exchange } else { Binding::to_queue };
    let mut arguments = fields(rng, 3);
    if rng.bool() {
        let mode = pick(rng, &["all", "any", "any", "all-with-x", "any-with-x", "some"]);
        arguments.push(("x-match", mode.into()));
    }
    to(pick(rng, &NAMES), pick(rng, &NAMES), key(rng)).with_arguments(Fields::from_iter(arguments))
}

fn operation(rng: &mut Rng, reference: &Reference) -> Operation {
    let name = pick(rng, &NAMES);
    let standing = rng.choice(&reference.bindings).cloned().unwrap_or_else(|| binding(rng));
    match rng.u8(..40) {
        0 => Operation::DeleteExchange(name),
        1 => Operation::DeleteQueue(name),
        2..7 => Operation::DeclareQueue(name, rng.u32(..)),
        7..11 => {
            let kind = pick(rng, &[Kind::Direct, Kind::Fanout, Kind::Topic, Kind::Headers]);
            let (plain, alternate) = (Exchange::new(name, kind), pick(rng, &NAMES));
            let exchange = if rng.bool() { plain.with_alternate(alternate) } else { plain };
            Operation::DeclareExchange(exchange)
        }
        11..16 => Operation::Unbind(standing),
        16 => Operation::Unbind(binding(rng)),
        17 => Operation::Bind(standing),
        18..21 => Operation::Bind(standing.with_arguments(Fields::from_iter(fields(rng, 2)))),
        _ => Operation::Bind(binding(rng)),
    }
}

fn shown<'a>(bindings: impl IntoIterator<Item = &'a Binding>) -> Vec<String> {
    let mut shown: Vec<_> = bindings.into_iter().map(|binding| format!("{binding:?}")).collect();
    shown.sort();
    shown
}

/// Compares the route and the trace of one message. Gives the number of queues reached.
fn compare(rng: &mut Rng, topology: &Topology<u32>, reference: &Reference, to: &str) -> usize {
    let (key, mut headers) = (self::key(rng), fields(rng, 5));
    if rng.u8(..4) == 0 {
        let keys = vec![self::key(rng).into(), Value::Void, self::key(rng).into()];
        headers.push((pick(rng, &["CC", "BCC"]), keys.into()));
    }
    let headers = Fields::from_iter(headers);
    let visits = reference.publish(to, &key, &headers);

    let queues = visits.values().flatten().filter_map(|binding| match binding.destination() {
        Destination::Queue(name) => Some(reference.queues[name]),
        _ => None,
    });
    let queues = Vec::from_iter(queues.collect::<BTreeSet<_>>());
    // The thread's cache keeps an answer the second time, and gives it from then on.
    for _ in 0..rng.u8(1..4) {
        assert_eq!(reached(topology, to, &key, &headers), queues, "{to:?} {key:?} {headers:?}");
    }

    let trace = topology.trace(to, &key, &headers).unwrap();
    assert_eq!(trace.len(), visits.len());
    let traced = trace.iter().map(|visit| (visit.exchange().name(), shown(visit.matched())));
    let expected = visits.into_iter().map(|(name, matched)| (name, shown(matched)));
    assert_eq!(BTreeMap::from_iter(traced), BTreeMap::from_iter(expected));
    queues.len()
}

fn compare_listings(topology: &Topology<u32>, reference: &Reference) {
    let (snapshot, stats) = (topology.snapshot(), topology.stats());
    assert_eq!(shown(&Vec::from_iter(snapshot.bindings())), shown(&reference.bindings));
    let queues = snapshot.queues().map(|(name, &handle)| (name, handle));
    assert_eq!(BTreeMap::from_iter(queues), reference.queues);
    let declared = snapshot.exchanges().filter(|exchange| NAMES.contains(&exchange.name()));
    let declared = declared.map(|exchange| (exchange.name().to_owned(), exchange.clone()));
    assert_eq!(BTreeMap::from_iter(declared), reference.exchanges);

    const BUILT_IN: usize = 6;
    assert_eq!(stats.bindings, reference.bindings.len());
    assert_eq!(stats.destinations, reference.queues.len() + reference.exchanges.len() + BUILT_IN);
    assert_eq!(stats.destinations, snapshot.queues().count() + snapshot.exchanges().count());
}

#[test]
fn batches_apply_whole_or_not_at_all() {
    let (mut accepted, mut undone, mut deliveries) = (0, 0, 0);
    for seed in 0..12 {
        let mut rng = Rng::with_seed(seed);
        let (topology, mut reference) =
            (Topology::with_thread_cache(seed % 4 > 0), Reference::default());
        for round in 0..400 {
            let (mut batch, mut after, mut refusal) = (Batch::new(), reference.clone(), None);
            for index in 0..rng.usize(1..6) {
                let operation = operation(&mut rng, &after);
                let refused = after.apply(operation.clone()).err();
                refusal = refusal.or(refused.map(|code| (Some(index), code)));
                operation.add_to(&mut batch);
            }
            let before = topology.snapshot().version();
            let error = topology.commit(batch).err();
            let answer = error.map(|error| (error.operation(), error.reply_code()));
            assert_eq!(answer, refusal, "seed {seed}, round {round}");
            if let Some((operation, _)) = refusal {
                assert_eq!(topology.snapshot().version(), before);
                undone += usize::from(operation > Some(0));
            } else {
                (reference, accepted) = (after, accepted + 1);
            }
            if rng.u8(..50) == 0 {
                topology.reclaim();
            }

            let snapshot = topology.snapshot();
            if round % 4 == 0 {
                compare_listings(&topology, &reference);
            }
            for name in NAMES {
                assert_eq!(snapshot.queue(name), reference.queues.get(name));
                assert_eq!(snapshot.exchange(name), reference.exchanges.get(name));
                if reference.exchanges.contains_key(name) && rng.bool() {
                    deliveries += compare(&mut rng, &topology, &reference, name);
                }
            }
        }
    }
    assert!(
        accepted > 1000 && undone > 500 && deliveries > 5000,
        "{accepted} {undone} {deliveries}"
    );
}
