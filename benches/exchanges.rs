//! Exchanges: the four types side by side, a topic exchange beside a bare `Router`, headers against
//! the number of bindings, and changes against the size of the topology.
//!
//! `cargo bench --bench exchanges -- types` runs one part under criterion. With `-- summary` the
//! contenders take turns instead, which gives steadier ratios, and each comparison prints one line.

mod support;

use std::cell::LazyCell;
use std::env;
use std::hint::black_box;
use std::rc::Rc;

use criterion::Criterion;
use topicswap::bench::unstable::{Shorthand, Topicswap, medians, nanos_per_call, routing_cases};
use topicswap::exchange::{Batch, Binding, Exchange, Fields, Kind, Topology};

/// One timed call: a publish or a change.
type Call = Box<dyn FnMut()>;

/// `cargo test --benches` runs everything once, unoptimised: a hundredth of the size will do.
const SHRINK: u32 = if cfg!(debug_assertions) { 100 } else { 1 };

enum Runner {
    Criterion(Box<Criterion>),
    Summary,
}

impl Runner {
    /// `load` runs only if the filter selects one of the contenders.
    fn compare<const N: usize>(
        &mut self,
        title: &str,
        names: [&str; N],
        load: impl FnOnce() -> [Call; N],
    ) {
        let Self::Criterion(criterion) = self else {
            let mut timers = load().map(|mut call| move || nanos_per_call(&mut call));
            let times = medians(9, timers.each_mut().map(|timer| timer as &mut dyn FnMut() -> f64));
            let cells = names
                .iter()
                .zip(times)
                .map(|(name, time)| format!("{name} {time:.0} ns ({:.2}x)", time / times[0]));
            return println!("{title:<24}{}", Vec::from_iter(cells).join(", "));
        };
        let (mut calls, mut group) = (LazyCell::new(load), criterion.benchmark_group(title));
        for (index, name) in names.into_iter().enumerate() {
            group.bench_function(name, |bencher| bencher.iter(&mut calls[index]));
        }
        group.finish();
    }
}

struct Message {
    exchange: String,
    key: String,
    headers: Fields,
}

fn queue(number: u32) -> String {
    format!("q{number}")
}

/// A topology whose queues have their numbers as handles.
fn topology(queues: u32, declare: impl FnOnce(&mut Batch<u32>)) -> Topology<u32> {
    let (topology, mut batch) = (Topology::new(), Batch::new());
    (0..queues).for_each(|number| batch.declare_queue(&queue(number), number));
    declare(&mut batch);
    topology.commit(batch).unwrap();
    topology
}

fn read_all<'a>(handles: impl IntoIterator<Item = &'a u32>) {
    black_box(handles.into_iter().fold(0u32, |sum, &handle| sum.wrapping_add(handle)));
}

/// Goes round the places of `len` items.
fn rotation(len: usize) -> impl FnMut() -> usize {
    let mut places = (0..len).cycle();
    move || places.next().unwrap()
}

/// Publishes `messages` in turn, having checked that each reaches the queues beside it.
fn publisher(topology: Topology<u32>, messages: impl Iterator<Item = (Message, Vec<u32>)>) -> Call {
    let checked = messages.map(|(message, expected)| {
        let routes = topology.route(&message.exchange, &message.key, &message.headers).unwrap();
        assert_eq!(sorted(&routes), expected);
        message
    });
    let messages = Vec::from_iter(checked);
    let mut next = rotation(messages.len());
    Box::new(move || {
        let Message { exchange, key, headers } = &messages[next()];
        read_all(&topology.route(exchange, key, headers).unwrap());
    })
}

fn sorted<'a>(handles: impl IntoIterator<Item = &'a u32>) -> Vec<u32> {
    let mut handles = Vec::from_iter(handles.into_iter().copied());
    handles.sort_unstable();
    handles
}

fn stream_key(stream: u32) -> String {
    format!("tenant{}.order.created{}", stream / 10, stream % 10)
}

/// 1,000 streams, each for its own `width` queues, told apart in the way natural to `kind`. The
/// topic patterns have no wildcards, which is that type's best case.
fn streams(kind: Kind, width: u32) -> Call {
    let count = 1_000 / SHRINK;
    let queues = |stream: u32| stream * width..(stream + 1) * width;
    let message = |stream: u32| {
        let key = stream_key(stream);
        let exchange = if kind == Kind::Fanout { key.clone() } else { "events".into() };
        let headers = (kind == Kind::Headers).then(|| ("stream", key.clone()));
        Message { exchange, key, headers: Fields::from_iter(headers) }
    };
    let topology = topology(count * width, |batch| {
        for stream in 0..count {
            let Message { exchange, key, headers } = message(stream);
            batch.declare_exchange(Exchange::new(&exchange, kind));
            for number in queues(stream) {
                let binding = Binding::to_queue(&exchange, &queue(number), &key);
                batch.bind(binding.with_arguments(headers.clone()));
            }
        }
    });
    let order = std::iter::repeat_with(|| fastrand::u32(..count)).take(4_096);
    publisher(topology, order.map(|stream| (message(stream), queues(stream).collect())))
}

fn types(runner: &mut Runner) {
    for width in [1, 8, 100] {
        let names = ["topic", "direct", "fanout", "headers"];
        runner.compare(&format!("types/{width} queues"), names, || {
            names.map(|name| streams(name.parse().unwrap(), width))
        });
    }
}

/// What delivering to many queues costs, beside a router that delivers to as many numbers.
fn wide_beside_router(runner: &mut Runner) {
    const WIDTH: u32 = 100;
    runner.compare(&format!("wide/{WIDTH} queues"), ["router", "exchange"], || {
        let keys = Vec::from_iter((0..1_000 / SHRINK).map(stream_key));
        let bindings = (0..WIDTH * keys.len() as u32).map(|to| (&keys[(to / WIDTH) as usize], to));
        let router = Topicswap::load(Default::default(), bindings).unwrap();
        let route = move || read_all(&router.route(fastrand::choice(&keys).unwrap()).unwrap());
        [Box::new(route), streams(Kind::Topic, WIDTH)]
    });
}

fn topic_beside_router(runner: &mut Runner) {
    for case in routing_cases() {
        runner.compare(&format!("topic/{case}"), ["router", "exchange"], || {
            let workload = Rc::new(case.generate());
            let router = Topicswap::of(&workload);
            let queues = workload.bindings.iter().map(|(_, number)| number + 1).max().unwrap();
            let topology = topology(queues, |batch| {
                for (pattern, number) in workload.bindings.iter() {
                    batch.bind(Binding::to_queue("amq.topic", &queue(number), pattern));
                }
            });
            let no_headers = Fields::new();
            for key in workload.keys.iter().take(2_000) {
                let routes = topology.route("amq.topic", key, &no_headers).unwrap();
                assert_eq!(sorted(&routes), sorted(&router.route(key).unwrap()));
            }

            let [mut for_router, mut for_exchange] = [workload.keys.len(); 2].map(rotation);
            let same = workload.clone();
            [
                Box::new(move || read_all(&router.route(same.keys.get(for_router())).unwrap())),
                Box::new(move || {
                    let (exchange, headers) = black_box(("amq.topic", &no_headers));
                    let key = workload.keys.get(for_exchange());
                    read_all(&topology.route(exchange, key, headers).unwrap());
                }),
            ]
        });
    }
}

/// `count` bindings with two conditions each, and messages of four headers that match one. Under
/// `all`, every binding's first condition holds for every message.
fn conditions(mode: &str, count: u32) -> Call {
    let own = |number: u32| ("tenant", format!("tenant-{number}"));
    let format = |format: &str| ("format", format.to_owned());
    let topology = topology(count, |batch| {
        for number in 0..count {
            let shared = format(if mode == "all" { "json" } else { "xml" });
            let arguments = Fields::from([("x-match", mode.to_owned()), shared, own(number)]);
            batch.bind(
                Binding::to_queue("amq.headers", &queue(number), "").with_arguments(arguments),
            );
        }
    });
    let message = |_| {
        let number = fastrand::u32(..count);
        let others = [("region", "eu".to_owned()), ("trace", number.to_string())];
        let headers = [format("json"), own(number)].into_iter().chain(others).collect();
        (Message { exchange: "amq.headers".into(), key: String::new(), headers }, vec![number])
    };
    publisher(topology, (0..50_000 / SHRINK).map(message))
}

fn headers(runner: &mut Runner) {
    for mode in ["all", "any"] {
        runner.compare(&format!("headers/{mode}"), ["100", "10k", "1M"], || {
            [100, 10_000, 1_000_000].map(|count| conditions(mode, count / SHRINK))
        });
    }
}

/// Topic exchanges with 100 bindings each, to a tenth as many queues as there are bindings.
fn estate(exchanges: u32) -> Topology<u32> {
    topology(exchanges * 10, |batch| {
        for exchange in (0..exchanges).map(|number| format!("x{number}")) {
            batch.declare_exchange(Exchange::new(&exchange, Kind::Topic));
            for n in 0..100 {
                let (to, key) =
                    (queue(fastrand::u32(..exchanges * 10)), format!("a{}.*.b{n}", n % 10));
                batch.bind(Binding::to_queue(&exchange, &to, key));
            }
        }
    })
}

/// Makes a change and undoes it, given an exchange and a queue that exist.
type Change = fn(&Topology<u32>, &str, &str);

const CHANGES: [(&str, Change); 3] = [
    ("binding", |topology, exchange, queue| {
        let binding = Binding::to_queue(exchange, queue, "a1.guest.#");
        topology.bind(binding.clone()).unwrap();
        topology.unbind(binding).unwrap();
    }),
    ("queue", |topology, exchange, _| {
        topology.declare_queue("guest", 0).unwrap();
        topology.bind(Binding::to_queue(exchange, "guest", "a1.#")).unwrap();
        topology.delete_queue("guest").unwrap();
    }),
    ("exchange", |topology, exchange, _| {
        topology.declare_exchange(Exchange::new("guest", Kind::Fanout)).unwrap();
        topology.bind(Binding::to_exchange(exchange, "guest", "a1.#")).unwrap();
        topology.delete_exchange("guest").unwrap();
    }),
];

fn changes(runner: &mut Runner) {
    let sizes = [10, 10_000 / SHRINK];
    let estates = LazyCell::new(|| sizes.map(|exchanges| (exchanges, estate(exchanges))));
    for (name, change) in CHANGES {
        runner.compare(&format!("change/{name}"), ["1k bindings", "1M bindings"], || {
            (*estates).clone().map(|(exchanges, topology)| -> Call {
                Box::new(move || {
                    let exchange = format!("x{}", fastrand::u32(..exchanges));
                    change(&topology, &exchange, &queue(fastrand::u32(..exchanges * 10)));
                })
            })
        });
    }
}

fn main() {
    fastrand::seed(1);
    let mut runner = if env::args().any(|argument| argument == "summary") {
        Runner::Summary
    } else {
        Runner::Criterion(Box::new(support::quick_criterion().configure_from_args()))
    };
    for part in [types, wide_beside_router, topic_beside_router, headers, changes] {
        part(&mut runner);
    }
    if let Runner::Criterion(criterion) = runner {
        criterion.final_summary();
    }
}
