//! What the recordings do not show: the broker's own names, limits, and the order of a trace.

use std::collections::HashSet;

use topicswap::exchange::{
    Arrival, Batch, Binding, Cause, Error, Exchange, Fields, Kind, Topology, Value,
};

use super::support::{NO_HEADERS, fanout, on_headers, reached, with_queues};

fn refusal<T: std::fmt::Debug>(result: Result<T, Error>) -> (u16, Cause) {
    let error = result.unwrap_err();
    (error.reply_code(), error.cause().clone())
}

/// Asserts a refusal's code and cause.
macro_rules! assert_refused {
    ($result:expr, $code:literal, $cause:pat $(if $guard:expr)?) => {{
        let refused = refusal($result);
        assert!(matches!(&refused, ($code, $cause) $(if $guard)?), "{refused:?}");
    }};
}

fn nested(depth: usize) -> Value {
    (0..depth).fold(Value::from(1), |inner, _| vec![inner].into())
}

#[test]
fn only_the_broker_makes_reserved_names() {
    let topology = Topology::new();
    let declared = topology.declare_queue("amq.gen-1", 1);
    assert_refused!(declared, 403, Cause::ReservedName { name, .. } if name == "amq.gen-1");

    let mut batch = Batch::privileged();
    batch.declare_queue("amq.gen-1", 1);
    batch.declare_exchange(fanout("amq.rabbitmq.log"));
    topology.commit(batch).unwrap();
    topology.bind(Binding::to_queue("amq.rabbitmq.log", "amq.gen-1", "")).unwrap();
    assert_eq!(reached(&topology, "amq.rabbitmq.log", "", NO_HEADERS), [1]);

    topology.delete_queue("amq.gen-1").unwrap();
    assert_eq!(topology.snapshot().queue("amq.gen-1"), None);
    assert_eq!(refusal(topology.delete_exchange("amq.rabbitmq.log")).0, 403);
    let mut batch = Batch::privileged();
    batch.delete_exchange("amq.rabbitmq.log");
    topology.commit(batch).unwrap();
    assert_eq!(topology.snapshot().exchange("amq.rabbitmq.log"), None);

    let mut batch = Batch::privileged();
    batch.delete_exchange("");
    assert_eq!(refusal(topology.commit(batch)), (403, Cause::DefaultExchange));
}

#[test]
fn an_internal_exchange_takes_messages_only_from_exchanges() {
    let topology = with_queues(1, |batch| {
        batch.declare_exchange(fanout("inner").with_internal(true));
        batch.declare_exchange(fanout("empty").with_alternate("inner"));
        batch.bind(Binding::to_exchange("amq.fanout", "inner", ""));
        batch.bind(Binding::to_queue("inner", "q0", ""));
    });
    let routed = topology.route("inner", "", NO_HEADERS);
    assert_refused!(routed, 403, Cause::InternalExchange { name, .. } if name == "inner");
    assert_eq!(reached(&topology, "amq.fanout", "", NO_HEADERS), [0]);
    assert_eq!(reached(&topology, "empty", "", NO_HEADERS), [0]);
    assert_eq!(
        topology.declare_exchange(fanout("inner")).unwrap_err().to_string(),
        r#"the declaration differs from the existing internal fanout exchange "inner" with no alternate"#
    );
    assert!(topology.trace("empty", "", NO_HEADERS).unwrap()[1].exchange().is_internal());

    topology.delete_exchange("inner").unwrap();
    assert_eq!(refusal(topology.route("inner", "", NO_HEADERS)).0, 404);
    topology.declare_exchange(fanout("inner")).unwrap();
    assert_eq!(reached(&topology, "inner", "", NO_HEADERS), []);
}

#[test]
fn names_and_keys_may_have_255_bytes() {
    let [longest, over, vast] = [255, 256, 65_536 + 255].map(|bytes| ".".repeat(bytes));
    let topology = with_queues(0, |batch| {
        batch.declare_queue(&longest, 7);
        batch.declare_exchange(Exchange::new(&longest, Kind::Topic).with_alternate(&longest));
        batch.bind(Binding::to_queue(&longest, &longest, &longest));
    });
    assert_eq!(reached(&topology, &longest, &longest, NO_HEADERS), [7]);
    assert_eq!(reached(&topology, "", &longest, NO_HEADERS), [7]);

    for long in [&over, &vast] {
        for declared in [
            topology.declare_queue(long, 0),
            topology.declare_exchange(fanout(long)),
            topology.declare_exchange(fanout("x").with_alternate(long)),
        ] {
            assert_refused!(declared, 406, Cause::NameTooLong { bytes, .. } if *bytes == long.len());
        }

        let binding = Binding::to_queue("amq.direct", &longest, long);
        let routed = topology.route("amq.fanout", long, NO_HEADERS).map(drop);
        for keyed in [topology.bind(binding.clone()).map(drop), routed] {
            assert_refused!(keyed, 406, Cause::KeyTooLong { bytes, .. } if *bytes == long.len());
        }
        assert_eq!(topology.unbind(binding).unwrap().version(), topology.snapshot().version());

        let missing = format!("{longest}…");
        let routed = topology.route(long, "", NO_HEADERS);
        assert_refused!(routed, 404, Cause::NoExchange { name, .. } if *name == missing);
        assert_eq!(topology.snapshot().queue(long), None);
        let copy = Fields::from([("CC", vec![Value::from(long.as_str())])]);
        assert_eq!(reached(&topology, "", "", &copy), []);
    }
    assert_eq!(refusal(topology.declare_queue("", 0)), (406, Cause::EmptyQueueName));
}

#[test]
fn keys_need_not_be_text() {
    let topology =
        with_queues(1, |batch| batch.bind(Binding::to_queue("amq.direct", "q0", b"\0\xff")));
    assert_eq!(topology.route("amq.direct", b"\0\xff", NO_HEADERS).unwrap().len(), 1);
    assert!(topology.route("amq.direct", b"\0\xff\0", NO_HEADERS).unwrap().is_empty());
}

#[test]
fn arguments_have_limits_and_headers_have_none() {
    let text = |bytes| Value::String(vec![b'v'; bytes]);
    // The table's own marks and the name take 10 bytes.
    let (largest, deepest) = (text(65_525), nested(32));
    let topology = with_queues(3, |batch| {
        batch.bind(on_headers("q0", [("h", largest.clone())]));
        batch.bind(on_headers("q1", [("h", deepest.clone())]));
        batch.bind(on_headers("q2", [("h", Value::Void)]));
    });
    assert_eq!(reached(&topology, "amq.headers", "", &[("h", largest)].into()), [0, 2]);
    assert_eq!(reached(&topology, "amq.headers", "", &[("h", deepest)].into()), [1, 2]);

    for over in [text(65_526), text(1 << 20), nested(33), vec![Value::Void; 70_000].into()] {
        let bound = topology.bind(on_headers("q0", [("h", over.clone())]));
        assert!(matches!(refusal(bound), (406, Cause::ArgumentsTooLarge { .. })));
        assert_eq!(reached(&topology, "amq.headers", "", &[("h", over)].into()), [2]);
    }
    assert_eq!(reached(&topology, "amq.headers", "", &[("h".repeat(65_537), 1)].into()), []);
}

#[test]
fn values_that_look_alike_stay_apart() {
    let table = |name: &str, value: Value| Value::Table([(name, value)].into());
    let values = [
        Value::Decimal { scale: 0, digits: 1 },
        Value::Decimal { scale: 1, digits: 10 },
        1.into(),
        f64::from_bits(1).into(),
        f64::NAN.into(),
        vec!["ab".into(), "c".into()].into(),
        vec!["a".into(), "bc".into()].into(),
        vec![vec![1.into()].into(), 2.into()].into(),
        vec![vec![1.into(), 2.into()].into()].into(),
        table("ab", "c".into()),
        table("k", Vec::new().into()),
        table("k", Fields::new().into()),
    ];
    let topology = with_queues(values.len() as u32, |batch| {
        for (queue, value) in values.iter().enumerate() {
            batch.bind(on_headers(&format!("q{queue}"), [("h", value.clone())]));
        }
    });
    for (queue, value) in (0..).zip(&values) {
        assert_eq!(reached(&topology, "amq.headers", "", &[("h", value.clone())].into()), [queue]);
        assert_eq!(values.iter().filter(|other| *other == value).count(), 1);
    }
}

#[test]
fn declarations_can_be_kept_in_sets() {
    let values = [Value::Void, 0.into(), 0.0.into(), (-0.0).into(), f64::NAN.into(), nested(2)];
    let bindings = values.iter().flat_map(|value| {
        let fields = [("a", value.clone()), ("b", true.into())];
        [
            on_headers("q", fields.clone()),
            on_headers("q", Fields::from_iter(fields.into_iter().rev())),
        ]
    });
    assert_eq!(bindings.collect::<HashSet<_>>().len(), values.len());
    assert_eq!(HashSet::from([fanout("x"), fanout("x"), fanout("x").with_internal(true)]).len(), 2);
}

#[test]
fn fields_iterate_in_order_of_name() {
    let fields = Fields::from([("b", 1), ("a", 2)]);
    assert_eq!(Vec::from_iter(&fields), [("a", &2.into()), ("b", &1.into())]);
    assert_eq!(fields.iter().len(), 2);
}

#[test]
fn the_last_header_of_a_name_counts() {
    let headers = Fields::from([("b", 1), ("a", 2), ("b", 3)]);
    assert_eq!(headers, Fields::from([("a", 2), ("b", 3)]));
    let topology = with_queues(2, |batch| {
        batch.bind(on_headers("q0", [("b", 1)]));
        batch.bind(on_headers("q1", [("b", 3)]));
    });
    assert_eq!(reached(&topology, "amq.headers", "", &headers), [1]);
}

#[test]
fn line_ends_are_taken_out_of_the_names_that_a_client_declares() {
    let topology = Topology::new();
    assert_refused!(topology.declare_queue("a\nmq.x", 0), 403, Cause::ReservedName { .. });
    assert_refused!(topology.declare_exchange(fanout("a\rmq.x")), 403, Cause::ReservedName { .. });
    assert_refused!(topology.delete_exchange("\r\n"), 403, Cause::DefaultExchange);

    topology.declare_exchange(fanout("e\r\n")).unwrap();
    topology.declare_queue("\nq", 1).unwrap();
    topology.bind(Binding::to_queue("\ne", "q\r", "")).unwrap();
    assert_eq!(reached(&topology, "e", "", NO_HEADERS), [1]);
    assert_refused!(topology.route("e\r\n", "", NO_HEADERS), 404, Cause::NoExchange { .. });
    topology.delete_queue("q\n").unwrap();
    assert_eq!(topology.snapshot().queue("q"), None);

    let mut import = Batch::privileged();
    import.declare_queue("a\nb", 2);
    topology.commit(import).unwrap();
    assert_eq!(reached(&topology, "", "a\nb", NO_HEADERS), [2]);
}

#[test]
fn the_version_moves_only_with_what_readers_see() {
    let binding = Binding::to_queue("amq.direct", "q0", "k");
    let topology = with_queues(1, |batch| batch.bind(binding.clone()));
    let version = topology.snapshot().version();
    assert_eq!(topology.declare_queue("q0", 9).unwrap().version(), version);
    assert_eq!(topology.bind(binding.clone()).unwrap().version(), version);
    assert_eq!(topology.delete_exchange("missing").unwrap().version(), version);
    assert_eq!(topology.commit(Batch::new()).unwrap().version(), version);
    assert_eq!(reached(&topology, "amq.direct", "k", NO_HEADERS), [0]);
    assert_eq!(topology.unbind(binding).unwrap().version(), version + 1);
    assert_eq!(topology.route("", "q0", NO_HEADERS).unwrap().version(), version + 1);
}

#[test]
fn a_route_finds_the_exchange_of_its_own_topology_and_version() {
    let [first, second] = [Kind::Fanout, Kind::Direct].map(|kind| {
        with_queues(1, |batch| {
            batch.declare_exchange(Exchange::new("x", kind));
            batch.bind(Binding::to_queue("x", "q0", "k"));
        })
    });
    assert_eq!(reached(&first, "x", "k", NO_HEADERS), [0]);
    assert_eq!(reached(&second, "x", "k", NO_HEADERS), [0]);
    let before = second.snapshot();
    second.delete_exchange("x").unwrap();
    assert_eq!(refusal(second.route("x", "k", NO_HEADERS)).0, 404);
    assert_eq!(before.route("x", "k", NO_HEADERS).unwrap().len(), 1);
}

#[test]
fn a_trace_has_the_same_order_in_every_topology() {
    let [first, second] = [(); 2].map(|()| {
        let topology = with_queues(1, |batch| {
            for n in 0..30 {
                batch.declare_exchange(fanout(&n.to_string()));
                batch.bind(Binding::to_exchange("amq.fanout", &n.to_string(), ""));
                batch.bind(Binding::to_queue("0", "q0", "").with_arguments([("n", n)].into()));
            }
        });
        topology.trace("amq.fanout", "", NO_HEADERS).unwrap()
    });
    assert_eq!((first.len(), first[1].matched().len()), (31, 30));
    assert_eq!(first, second);
}

#[test]
fn a_trace_goes_nearest_first_and_says_how_it_came() {
    let topology = with_queues(1, |batch| {
        batch.declare_exchange(fanout("top"));
        batch.declare_exchange(Exchange::new("left", Kind::Direct).with_alternate("strays"));
        batch.declare_exchange(fanout("right"));
        batch.declare_exchange(fanout("strays"));
        for (source, destination) in [("top", "left"), ("top", "right"), ("right", "top")] {
            batch.bind(Binding::to_exchange(source, destination, ""));
        }
        batch.bind(Binding::to_queue("strays", "q0", "2"));
        batch.bind(Binding::to_queue("strays", "q0", "1"));
    });
    let visits = topology.trace("top", "k", NO_HEADERS).unwrap();
    let stops = visits.iter().map(|visit| (visit.exchange().name(), visit.arrival()));
    let expected = [
        ("top", Arrival::Published),
        ("left", Arrival::BoundFrom("top")),
        ("right", Arrival::BoundFrom("top")),
        ("strays", Arrival::AlternateOf("left")),
    ];
    assert_eq!(Vec::from_iter(stops), expected);
    assert_eq!(visits[3].matched(), ["1", "2"].map(|key| Binding::to_queue("strays", "q0", key)));

    let by_name = topology.trace("", "q0", NO_HEADERS).unwrap();
    assert_eq!(by_name[0].matched(), [Binding::to_queue("", "q0", "q0")]);
}
