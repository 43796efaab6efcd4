//! Exchanges: the four types side by side, a topic exchange beside a bare `Router`, headers against
//! the number of bindings, and changes against the size of the topology.

use std::hint::black_box;
use std::ops::Range;

use itertools::Itertools;
use topicswap::Router;
use topicswap::exchange::{Batch, Binding, Exchange, Fields, Kind, Topology};

use crate::calls::Timed;
use crate::reading::read_all;
use crate::support::case::Case;
use crate::support::report::Report;

const STREAMS: u32 = 1_000;

struct Message {
    exchange: String,
    key: String,
    headers: Fields,
    /// The queues that it must reach.
    queues: Range<u32>,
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

/// Publishes the messages in turn, having checked where each goes.
fn publishing(report: &Report, name: &str, topology: &Topology<u32>, all: &[Message]) -> Timed {
    let route = |it: &Message| topology.route(&it.exchange, &it.key, &it.headers).unwrap();
    assert!(all.iter().all(|it| route(it).iter().copied().sorted().eq(it.queues.clone())));
    report.time(name, all, |message| read_all(&route(message)))
}

/// Streams that each have as many queues of their own as the case's size, told apart in the way
/// natural to each type. The topic patterns have no wildcards, which is that type's best case.
pub fn types(case: &Case, report: &mut Report) {
    let width = case.size as u32;
    let key = |stream: u32| format!("tenant{}.order.created{}", stream / 10, stream % 10);
    let order = Vec::from_iter((0..4_096).map(|_| fastrand::u32(..STREAMS)));
    let bindings = (0..STREAMS * width).map(|to| (key(to / width), to));
    let router: Router<u32> = Router::load(Default::default(), bindings).unwrap();
    let keys = Vec::from_iter(order.iter().copied().map(key));
    let bare = report.time("a bare router", &keys, |key| read_all(&router.route(key).unwrap()));

    for name in ["topic", "direct", "fanout", "headers"] {
        let kind: Kind = name.parse().unwrap();
        let message = |stream: u32| Message {
            exchange: if kind == Kind::Fanout { key(stream) } else { "events".into() },
            key: key(stream),
            headers: (kind == Kind::Headers).then(|| ("stream", key(stream))).into_iter().collect(),
            queues: stream * width..(stream + 1) * width,
        };
        let topology = topology(STREAMS * width, |batch| {
            for Message { exchange, key, headers, queues } in (0..STREAMS).map(message) {
                batch.declare_exchange(Exchange::new(&exchange, kind));
                for binding in queues.map(|to| Binding::to_queue(&exchange, &queue(to), &key)) {
                    batch.bind(binding.with_arguments(headers.clone()));
                }
            }
        });
        let messages = Vec::from_iter(order.iter().copied().map(message));
        report.compare(&publishing(report, name, &topology, &messages), &bare);
    }
}

pub fn topic_beside_router(case: &Case, report: &mut Report) {
    let (bindings, router) = (&case.workload().bindings, case.just_loaded::<Router<u32>>());
    let topology = topology(bindings.iter().map(|(_, to)| to + 1).max().unwrap(), |batch| {
        for (pattern, number) in bindings.iter() {
            batch.bind(Binding::to_queue("amq.topic", &queue(number), pattern));
        }
    });
    let (keys, headers) = (Vec::from_iter(case.workload().keys.iter()), Fields::new());
    let publish =
        |key: &[u8]| topology.route(black_box("amq.topic"), key, black_box(&headers)).unwrap();
    for key in keys.iter().take(2_000) {
        assert!(publish(key).iter().sorted().eq(router.route(key).unwrap().iter().sorted()));
    }
    let exchange = report.time("a topic exchange", &keys, |key| read_all(&publish(key)));
    let bare = report.time("a bare router", &keys, |key| read_all(&router.route(key).unwrap()));
    report.compare(&exchange, &bare);
}

/// Bindings with two conditions each, and messages of four headers that match one. Under `all`,
/// every binding's first condition holds for every message.
pub fn headers(case: &Case, report: &mut Report) {
    let own = |number: u32| ("tenant", format!("tenant-{number}"));
    let message = |number: u32| {
        let shared = [("format", "json"), ("region", "eu")].map(|(name, it)| (name, it.to_owned()));
        let headers =
            shared.into_iter().chain([own(number), ("trace", number.to_string())]).collect();
        Message {
            exchange: "amq.headers".into(),
            key: "".into(),
            headers,
            queues: number..number + 1,
        }
    };
    for (mode, format) in [("all", "json"), ("any", "xml")] {
        let [many, few] = [case.size as u32, 100].map(|count| {
            let topology = topology(count, |batch| {
                for number in 0..count {
                    let arguments =
                        [("x-match", mode.into()), ("format", format.into()), own(number)];
                    let binding = Binding::to_queue("amq.headers", &queue(number), "");
                    batch.bind(binding.with_arguments(Fields::from(arguments)));
                }
            });
            let messages = Vec::from_iter((0..50_000).map(|_| message(fastrand::u32(..count))));
            publishing(report, &format!("{mode} of {count} bindings"), &topology, &messages)
        });
        report.compare(&many, &few);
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

pub fn changes(case: &Case, report: &mut Report) {
    let [large, small] = [case.size as u32, 1_000].map(|bindings| {
        let (exchanges, topology) = (bindings / 100, estate(bindings / 100));
        let place = |_| {
            (format!("x{}", fastrand::u32(..exchanges)), queue(fastrand::u32(..exchanges * 10)))
        };
        let places = Vec::from_iter((0..1 << 16).map(place));
        CHANGES.map(|(name, change)| {
            report.time(&format!("{name} among {bindings}"), &places, |it| {
                change(&topology, &it.0, &it.1)
            })
        })
    });
    large.iter().zip(&small).for_each(|(large, small)| report.compare(large, small));
}
