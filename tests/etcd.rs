//! `topicswap::etcd` against real etcd processes on loopback.

#[path = "etcd"]
mod suite {
    mod cluster;
    mod relay;
    mod support;

    mod failures;
    mod full_store;
    mod groups;
    mod lapses;
    mod layout;
    mod leases;
    mod limits;
    mod released;
    mod replication;
    mod security;
    mod sharing;
    mod staleness;
    mod transfers;
    mod unbinds;
    mod unconfirmed;
    mod verification;
    mod writes;
}
