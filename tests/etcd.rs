//! `topicswap::etcd` against real etcd processes on loopback.

#[path = "etcd"]
mod suite {
    mod cluster;
    mod relay;
    mod support;

    mod failures;
    mod layout;
    mod leases;
    mod released;
    mod replication;
    mod security;
    mod writes;
}
