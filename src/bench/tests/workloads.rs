use std::collections::{HashMap, HashSet};

use super::{loaded, small};
use crate::bench::input::{churn::Churn, turnover::Turnover};
use crate::bench::measure::crew::deliveries;
use crate::bench::tables::rivals::Locked;
use crate::bench::{Edit, Workload};
use crate::{Config, Dialect};

#[test]
fn workloads_follow_their_size_and_seed_and_keep_their_released_definitions() {
    // Runs of different releases can be compared only while these stay the same.
    for (shape, released) in [
        ("tenants", "c2be441cfd063004"),
        ("devices", "3bf7df5439aaaa58"),
        ("dense", "8e04b25eba05ca2e"),
        ("broadcast", "17fe6058356205bb"),
        ("zipf", "12dded62888af2eb"),
        ("mqtt", "6d2fa24830040271"),
    ] {
        assert_eq!(small(shape).fingerprint(), released);
        assert_ne!(Workload::generate(shape, 60, 8).unwrap().fingerprint(), released);
        for size in [1, 5, 60] {
            let workload = Workload::generate(shape, size, 1).unwrap();
            assert_eq!(workload.bindings.iter().collect::<HashSet<_>>().len(), size);
        }
    }
}

#[test]
fn about_four_keys_in_five_are_aimed_at_a_binding() {
    // A blind key names an unknown device, so only the global listener, number 0, can get it.
    let workload = small("devices");
    let table = loaded::<Locked>(&workload);
    let keys = workload.keys.iter();
    let aimed = keys.filter(|key| deliveries(&table, key).iter().any(|&to| to != 0));
    let share = aimed.count() as f64 / workload.keys.len() as f64;
    assert!((0.6..0.82).contains(&share), "{share}");
}

#[test]
fn zipf_is_the_tenants_table_with_hot_keys() {
    let [zipf, tenants] =
        ["zipf", "tenants"].map(|shape| Workload::generate(shape, 200, 1).unwrap());
    assert!(zipf.bindings.iter().eq(tenants.bindings.iter()));
    let mut counts = HashMap::new();
    zipf.keys.iter().for_each(|key| *counts.entry(key).or_insert(0.0) += 1.0);
    // The harmonic sum over 40,000 ranks is 11.17.
    for rank in [1, 2, 4] {
        let share = counts[tenants.keys.get(rank - 1)] / zipf.keys.len() as f64;
        assert!((0.85..1.2).contains(&(share * 11.17 * rank as f64)), "{rank}: {share}");
    }
}

#[test]
fn the_mqtt_workload_is_valid_and_has_system_topics() {
    let (workload, config) = (small("mqtt"), Config::new(Dialect::Mqtt));
    assert_eq!(workload.dialect, Dialect::Mqtt);
    assert!(workload.churn.iter().all(|filter| config.check_pattern(filter).is_ok()));
    assert!(workload.keys.iter().all(|topic| config.check_key(topic).is_ok()));
    assert!(workload.keys.iter().any(|topic| topic.starts_with(b"$SYS/")));
}

#[test]
fn every_churned_change_counts_and_the_size_stays_level() {
    let workload = small("broadcast");
    for batch_size in [1, 7, 100] {
        let mut table: HashSet<_> = workload.bindings.iter().collect();
        let mut writers =
            [0, 1, 2].map(|writer| Churn::new(&workload.churn, batch_size, writer, 3));
        for turn in 0..600 {
            let mut touched = HashSet::new();
            for &edit in writers[turn % 3].next_batch() {
                let (Edit::Bind(pattern, to) | Edit::Unbind(pattern, to)) = edit;
                assert!(touched.insert(to), "a batch undid part of itself");
                assert!(match edit {
                    Edit::Bind(..) => table.insert((pattern, to)),
                    Edit::Unbind(..) => table.remove(&(pattern, to)),
                });
            }
            assert!(table.len() <= workload.bindings.len() + 3 * batch_size.max(32));
        }
    }
}

#[test]
fn a_turnover_replaces_every_binding_and_destination_and_comes_back() {
    let own = [("a.*", 0), ("a.*", 1), ("b", 1)];
    let custom = Workload::new("", Dialect::Amqp, own, ["b"]).unwrap();
    for workload in [small("devices"), custom] {
        let turnover = Turnover::new(&workload);
        let loaded: HashSet<_> = workload.bindings.iter().collect();
        let mut table = loaded.clone();
        for before in 0..2 {
            let earlier: HashSet<_> = table.iter().map(|&(_, to)| to).collect();
            for edit in turnover.pass_after(before) {
                assert!(match edit {
                    Edit::Bind(pattern, to) => table.insert((pattern, to)),
                    Edit::Unbind(pattern, to) => table.remove(&(pattern, to)),
                });
                assert!(table.len().abs_diff(workload.bindings.len()) <= 1);
            }
            assert!(table.iter().all(|(_, to)| !earlier.contains(to)));
        }
        assert_eq!(table, loaded);
    }
}
