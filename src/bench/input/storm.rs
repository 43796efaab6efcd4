//! A reconnect storm: many of a table's clients lose their connections at once, and all come back.
//!
//! A client is one of the workload's destinations. It leaves by one `unbind_all`, and returns with
//! one commit of all its patterns. So the table is whole again after each storm.

use super::bindings::Bindings;
use crate::bench::contender::{Contender, Edit};

pub struct Storm<'w> {
    clients: Vec<Client<'w>>,
    /// An unbind and a bind for each of the clients' bindings.
    pub changes: usize,
}

struct Client<'w> {
    destination: u32,
    unbinds: Vec<Edit<'w>>,
    binds: Vec<Edit<'w>>,
}

impl<'w> Storm<'w> {
    /// For the clients that each have one of these lists of bindings.
    pub fn new(clients: &'w [Bindings]) -> Self {
        let client = |own: &'w Bindings| Client {
            destination: own.destinations[0],
            unbinds: own.unbinds().collect(),
            binds: own.binds().collect(),
        };
        let changes = clients.iter().map(|own| 2 * own.len()).sum();
        Self { clients: clients.iter().map(client).collect(), changes }
    }

    /// Reconnects one writer's share of the clients, and returns the number of changes.
    pub fn write(&self, table: &impl Contender, writer: usize, writers: usize) -> usize {
        let start = |writer| writer * self.clients.len() / writers;
        let clients = &self.clients[start(writer)..start(writer + 1)];
        clients.iter().for_each(|client| table.unbind_all(client.destination, &client.unbinds));
        clients.iter().for_each(|client| table.commit(&client.binds));
        clients.iter().map(|client| 2 * client.binds.len()).sum()
    }
}
