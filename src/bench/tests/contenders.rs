use std::sync::Arc;

use super::{Counting, loaded, small};
use crate::bench::input::{churn::Churn, storm::Storm, turnover::Turnover};
use crate::bench::measure::crew::deliveries;
use crate::bench::tables::rivals::{LeftRight, Locked, Rebuilt};
use crate::bench::tables::{router::Cached, sublist::Sublist};
use crate::bench::{Contender, Edit};
use crate::{Dialect, Router};

#[test]
fn the_baseline_and_the_map_are_not_exponential_in_hashes() {
    let (pattern, start) = ("#.a.".repeat(30) + "b", "a.".repeat(100));
    let table = Sublist::<4>::with_bindings(Dialect::Amqp, [(pattern.as_bytes(), 1)].into_iter());
    let reached = || ["b", "c"].map(|end| deliveries(&table, (start.clone() + end).as_bytes()));
    assert_eq!(reached(), [vec![1], vec![]]);
    table.commit(&[Edit::Bind(pattern.as_bytes(), 2)]);
    assert_eq!(reached(), [vec![1, 2], vec![]]);
}

#[test]
fn every_contender_applies_and_undoes_churn() {
    fn check<C: Contender>(batch_size: usize) {
        let workload = small("tenants");
        let table = loaded::<C>(&workload);
        // A pattern, read as a key, matches itself.
        let first = workload.churn.get(0);
        let before = deliveries(&table, first);
        let mut churn = Churn::new(&workload.churn, batch_size, 0, 1);
        (0..10 / batch_size).for_each(|_| _ = churn.write(&table));
        assert!(deliveries(&table, first).len() > before.len());
        (0..100 / batch_size).for_each(|_| _ = churn.write(&table));
        assert!(!deliveries(&table, first).contains(&(1 << 31)));
        churn.undo(&table);
        assert_eq!(deliveries(&table, first), before);
    }
    for batch_size in [1, 10] {
        check::<Router<u32>>(batch_size);
        check::<Cached<Arc<u32>>>(batch_size);
        check::<LeftRight>(batch_size);
        check::<Locked>(batch_size);
        check::<Rebuilt>(batch_size);
        check::<Sublist<4>>(batch_size);
    }
}

#[test]
fn an_aged_table_delivers_what_a_fresh_one_does() {
    fn check<C: Contender>(passes: usize) {
        let workload = small("mqtt");
        let (aged, fresh) =
            (Turnover::new(&workload).aged::<C>(passes), loaded::<Locked>(&workload));
        for key in workload.keys.iter().take(500) {
            assert_eq!(deliveries(&aged, key), deliveries(&fresh, key));
        }
    }
    for passes in 0..4 {
        check::<Router<u32>>(passes);
        check::<LeftRight>(passes);
        check::<Locked>(passes);
        check::<Rebuilt>(passes);
    }
    let counted: Counting = Turnover::new(&small("mqtt")).aged(3);
    assert_eq!(counted.edits.into_inner(), 3 * 2 * 60);
}

#[test]
fn a_storm_unbinds_whole_clients_and_leaves_the_table_as_it_was() {
    let workload = small("tenants").with_storm(7).unwrap();
    let clients = workload.storm.as_ref().unwrap();
    let (storm, router) = (Storm::new(clients), loaded::<Router<u32>>(&workload));
    let before = router.snapshot();
    assert_eq!((0..3).map(|writer| storm.write(&router, writer, 3)).sum::<usize>(), storm.changes);
    // Each client leaves in one commit, and returns in another.
    assert_eq!(router.snapshot().version() - before.version(), 2 * 7);
    assert_eq!(router.snapshot().len(), workload.bindings.len());
    let own = clients.iter().map(|client| router.count_of(&client.iter().next().unwrap().1));
    assert_eq!(2 * own.sum::<usize>(), storm.changes);
}
