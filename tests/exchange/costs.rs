//! Costs, counted in allocations and in stack. `benches/figures/exchanges.rs` times them.

use std::alloc::System;
use std::thread;

use mockalloc::{AllocInfo, Mockalloc, record_allocs};
use topicswap::exchange::{Batch, Binding, Exchange, Fields, Kind, Topology, Value};

use super::support::{NO_HEADERS, fanout, on_headers, reached, with_queues};

/// Counts on the thread that asks, so tests do not disturb each other.
#[global_allocator]
static ALLOCATOR: Mockalloc<System> = Mockalloc(System);

fn bytes_kept(used: &AllocInfo) -> u64 {
    used.mem_allocated().saturating_sub(used.mem_freed())
}

fn on_a_small_stack(work: impl FnOnce() + Send + 'static) {
    thread::Builder::new().stack_size(2 << 20).spawn(work).unwrap().join().unwrap();
}

#[test]
fn a_chain_of_100_000_exchanges_fits_a_small_stack() {
    const LENGTH: usize = 100_000;
    on_a_small_stack(|| {
        let name = |index: usize| index.to_string();
        // Bindings and alternates take turns, and the last exchange leads back to the first.
        let topology = with_queues(1, |batch| {
            for index in 0..LENGTH {
                batch.declare_exchange(fanout(&name(index)).with_alternate(&name(index + 1)));
            }
            for index in (1..LENGTH).step_by(2) {
                batch.bind(Binding::to_exchange(&name(index), &name((index + 1) % LENGTH), ""));
            }
            batch.bind(Binding::to_queue(&name(LENGTH - 1), "q0", ""));
        });
        assert_eq!(reached(&topology, "0", "", NO_HEADERS), [0]);
        assert_eq!(topology.trace("0", "", NO_HEADERS).unwrap().len(), LENGTH);

        topology.delete_exchange(&name(LENGTH / 2 + 1)).unwrap();
        assert_eq!(reached(&topology, "0", "", NO_HEADERS), []);
        assert_eq!(reached(&topology, &name(LENGTH / 2 + 2), "", NO_HEADERS), [0]);
    });
}

#[test]
fn a_binding_with_thousands_of_conditions_fits_a_small_stack() {
    on_a_small_stack(|| {
        let present =
            |count| Fields::from_iter((0..count).map(|n: u32| (format!("{n:04}"), Value::Void)));
        let binding = on_headers("q0", present(8_000));
        let topology = with_queues(1, |batch| batch.bind(binding.clone()));
        topology.bind(on_headers("q0", present(100))).unwrap();
        topology.reclaim();
        assert_eq!(reached(&topology, "amq.headers", "", &present(100)), [0]);
        assert_eq!(reached(&topology, "amq.headers", "", &present(99)), []);
        let version = topology.snapshot().version();
        assert_eq!(topology.unbind(binding).unwrap().version(), version + 1);
    });
}

#[test]
fn thousands_of_alternative_conditions_take_linear_memory() {
    let conditions = (0..7_000).map(|n: u32| (format!("{n:04}"), Value::Void));
    let binding =
        on_headers("q0", Fields::from_iter(conditions.chain([("x-match".into(), "any".into())])));
    let topology = with_queues(1, |_| ());
    let used = record_allocs(|| _ = topology.bind(binding.clone()).unwrap());
    // The arguments once for each condition would take 400 MB.
    assert!(used.peak_mem() < 10_000_000, "{used:?}");
    assert_eq!(reached(&topology, "amq.headers", "", &[("6999", 1)].into()), [0]);
    assert!(topology.snapshot().bindings().eq([binding]));
}

#[test]
fn a_warm_route_allocates_only_to_merge_a_long_result() {
    let topology = with_queues(500, |batch| {
        batch.declare_exchange(fanout("all"));
        batch.declare_exchange(fanout("both"));
        for next in ["all", "amq.fanout"] {
            batch.bind(Binding::to_exchange("both", next, ""));
        }
        batch.declare_exchange(Exchange::new("picky", Kind::Direct).with_alternate("amq.headers"));
        for next in ["amq.direct", "amq.topic", "picky", "amq.fanout"] {
            batch.bind(Binding::to_exchange("amq.fanout", next, ""));
        }
        for queue in 0..500 {
            let name = format!("q{queue}");
            batch.bind(Binding::to_queue("all", &name, ""));
            match queue {
                0..4 => batch.bind(Binding::to_queue("amq.fanout", &name, "")),
                4..8 => batch.bind(Binding::to_queue("amq.direct", &name, "copy")),
                8..12 => batch.bind(Binding::to_queue("amq.topic", &name, "#.paid.#")),
                12..16 => batch.bind(on_headers(&name, [("region", "eu"), ("tier", "gold")])),
                _ => {}
            }
        }
    });
    let copies = Value::from(vec!["copy".into(), "invoice.paid".into()]);
    let headers = Fields::from([("CC", copies), ("region", "eu".into()), ("tier", "gold".into())]);
    for (exchange, queues, allocations) in
        [("amq.fanout", 16, 0), ("", 0, 0), ("all", 500, 0), ("both", 500, 1)]
    {
        let route =
            || assert_eq!(topology.route(exchange, "order.paid", &headers).unwrap().len(), queues);
        // The cache keeps a key when it comes for the second time.
        (0..3).for_each(|_| route());
        assert_eq!(record_allocs(route).num_allocs(), allocations, "through {exchange:?}");
    }
}

#[test]
fn many_copies_of_a_message_gather_a_list_once() {
    let topology = with_queues(2_000, |batch| {
        (0..2_000).for_each(|n| batch.bind(Binding::to_queue("amq.topic", &format!("q{n}"), "#")));
    });
    let keys = Vec::from_iter((0..2_000).map(|key| Value::from(key.to_string())));
    let headers = Fields::from([("CC", keys)]);
    let used = record_allocs(|| {
        assert_eq!(topology.route("amq.topic", "", &headers).unwrap().len(), 2_000)
    });
    // A list for each key would take 16 MB.
    assert!(used.peak_mem() < 200_000, "{used:?}");
}

#[test]
fn a_thread_keeps_no_memory_for_a_vast_key() {
    let topology = with_queues(1, |batch| batch.bind(Binding::to_queue("amq.topic", "q0", "#.z")));
    for header in ["CC", "BCC"] {
        let headers = Fields::from([(header, vec![Value::from("a.".repeat(100_000) + "z")])]);
        let used = record_allocs(|| assert_eq!(reached(&topology, "amq.topic", "", &headers), [0]));
        assert!(bytes_kept(&used) < 50_000, "{used:?}");
    }
}

#[test]
fn large_arguments_that_come_and_go_do_not_pile_up() {
    let topology = crowded(2_000);
    let used = record_allocs(|| {
        for round in 0..500 {
            let binding = on_headers("q0", [("h", format!("{round:060000}"))]);
            topology.bind(binding.clone()).unwrap();
            topology.unbind(binding).unwrap();
        }
    });
    // Keeping each once would take 30 MB.
    assert!(used.peak_mem() < 10_000_000, "{used:?}");
}

/// `size` exchanges and queues, all bound to `amq.fanout`; and `size` bindings that differ only in a key that is ignored.
fn crowded(size: u32) -> Topology<u32> {
    with_queues(size, |batch| {
        for n in 0..size {
            let (exchange, queue) = (format!("x{n}"), format!("q{n}"));
            batch.declare_exchange(Exchange::new(&exchange, Kind::Topic));
            batch.bind(Binding::to_exchange("amq.fanout", &exchange, ""));
            batch.bind(Binding::to_queue("amq.fanout", &queue, ""));
            batch.bind(Binding::to_queue("amq.fanout", "q0", &queue));
            batch.bind(Binding::to_queue(&exchange, "q0", "order.#"));
        }
    })
}

/// Makes and undoes one change of every kind, beside the most crowded parts.
fn come_and_go(topology: &Topology<u32>) {
    let one_more = Binding::to_queue("amq.fanout", "q0", "guest");
    topology.declare_queue("guest", 0).unwrap();
    topology.declare_exchange(fanout("guest")).unwrap();
    topology.bind(Binding::to_queue("amq.fanout", "guest", "")).unwrap();
    topology.bind(Binding::to_exchange("amq.fanout", "guest", "")).unwrap();
    topology.bind(Binding::to_queue("guest", "q0", "")).unwrap();
    topology.bind(one_more.clone()).unwrap();
    let mut refused = Batch::new();
    refused.delete_queue("guest");
    refused.delete_exchange("");
    topology.commit(refused).unwrap_err();
    topology.unbind(one_more).unwrap();
    topology.delete_exchange("guest").unwrap();
    topology.delete_queue("guest").unwrap();
}

#[test]
fn a_change_costs_what_it_touches() {
    let [small, large] = [100, 10_000].map(|size| {
        let topology = crowded(size);
        record_allocs(|| (0..2_000).for_each(|_| come_and_go(&topology)))
    });
    assert!(large.num_allocs() < small.num_allocs() * 5 / 4, "{small:?} {large:?}");
    assert!(large.mem_allocated() < small.mem_allocated() * 3, "{small:?} {large:?}");
}

#[test]
fn deleting_everything_gives_the_memory_back() {
    let mut topology = None;
    let kept = record_allocs(|| {
        let (crowded, mut batch) = (topology.insert(crowded(2_000)), Batch::new());
        for n in 0..2_000 {
            batch.delete_exchange(&format!("x{n}"));
            batch.delete_queue(&format!("q{n}"));
        }
        crowded.commit(batch).unwrap();
        crowded.reclaim();
    });
    // The exchanges that every topology has keep a page or two of 32 KiB in use.
    assert!(bytes_kept(&kept) < 100_000 && kept.peak_mem() > 2_000_000, "{kept:?}");
}
