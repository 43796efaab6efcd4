//! A TCP relay in front of one etcd member, to come between a single node and the cluster.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::{self, AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

#[derive(Clone, Copy, PartialEq)]
pub enum Link {
    Open,
    /// Connections are closed.
    Cut,
    /// Requests get through, and answers are held back until the link opens.
    Muted,
    /// Requests are held back until the link opens, and are lost if it is cut.
    Deaf,
    /// As `Cut`, but the requests that `Deaf` held back still reach etcd once the link opens, as they
    /// would from a member that was paused.
    Severed,
    /// Each connection carries answers at this many bytes a second.
    Slow(u32),
}

pub struct Relay {
    pub endpoint: String,
    link: watch::Sender<Link>,
    /// Everything that has been held back.
    held: Arc<Mutex<Vec<u8>>>,
}

impl Relay {
    /// Runs until the test's runtime ends.
    pub async fn to(port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let endpoint = listener.local_addr().unwrap().to_string();
        let (link, state) = watch::channel(Link::Open);
        let held = Arc::<Mutex<_>>::default();
        let log = held.clone();
        tokio::spawn(async move {
            while let Ok((node, _)) = listener.accept().await {
                tokio::spawn(carry(node, port, state.clone(), log.clone()));
            }
        });
        Self { endpoint, link, held }
    }

    pub fn set(&self, link: Link) {
        self.link.send_replace(link);
    }

    pub fn has_held_back(&self, text: &str) -> bool {
        self.held.lock().unwrap().windows(text.len()).any(|bytes| bytes == text.as_bytes())
    }
}

async fn carry(
    mut node: TcpStream,
    port: u16,
    mut link: watch::Receiver<Link>,
    log: Arc<Mutex<Vec<u8>>>,
) -> io::Result<()> {
    let mut etcd = TcpStream::connect(("127.0.0.1", port)).await?;
    node.set_nodelay(true)?;
    etcd.set_nodelay(true)?;
    let ((mut from_node, mut to_node), (mut from_etcd, mut to_etcd)) = (node.split(), etcd.split());
    let (mut gate, mut held) = (link.clone(), Vec::new());
    let requests = async {
        let mut buffer = vec![0; 1 << 16];
        loop {
            let length = tokio::select! {
                Ok(()) = gate.changed() => 0,
                read = from_node.read(&mut buffer) => match read? {
                    0 => return Ok(()),
                    length => length,
                },
            };
            held.extend(&buffer[..length]);
            if matches!(*gate.borrow(), Link::Deaf | Link::Severed) {
                log.lock().unwrap().extend(&buffer[..length]);
            } else {
                to_etcd.write_all(&std::mem::take(&mut held)).await?;
            }
        }
    };
    let mut gate = link.clone();
    let answers = async {
        let mut buffer = vec![0; 1 << 16];
        while let length @ 1.. = from_etcd.read(&mut buffer).await? {
            let link = gate.wait_for(|&link| link != Link::Muted).await.map(|link| *link);
            if let Ok(Link::Slow(rate)) = link {
                tokio::time::sleep(Duration::from_secs(length as u64) / rate).await;
            }
            to_node.write_all(&buffer[..length]).await?;
        }
        Ok(())
    };
    tokio::select! {
        biased;
        _ = link.wait_for(|link| matches!(link, Link::Cut | Link::Severed)) => {}
        sent = requests => return sent,
        answered = answers => return answered,
    }
    drop(node);
    if *link.borrow() == Link::Severed && !held.is_empty() {
        let _ = link.wait_for(|&link| link == Link::Open).await;
        etcd.write_all(&held).await?;
        io::copy(&mut etcd, &mut io::sink()).await?;
    }
    Ok(())
}
