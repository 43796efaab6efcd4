//! The two servers, as child processes on loopback ports that they choose themselves.

use std::io::{self, BufRead, BufReader};
use std::net::{Ipv4Addr, SocketAddr};
use std::process::{Child, Command};
use std::thread;

pub struct Server {
    pub address: SocketAddr,
    _process: Process,
}

impl Server {
    /// Cargo builds the example first, if it is out of date, and then hands its process over.
    pub fn example() -> io::Result<Self> {
        let mut command = Command::new(env!("CARGO"));
        command.args(["run", "--release", "--example", "nats_server", "127.0.0.1:0"]);
        command.current_dir(env!("CARGO_MANIFEST_DIR"));
        Self::start(command)
    }

    pub fn nats_server() -> io::Result<Self> {
        let mut command = Command::new("nats-server");
        command.args(["--addr", "127.0.0.1", "--port", "-1"]);
        Self::start(command)
    }

    /// Either server ends a line of its output with the address that it listens on. The lines
    /// before that are shown, since they have its version or its error.
    fn start(mut command: Command) -> io::Result<Self> {
        let (output, input) = io::pipe()?;
        let process = Process(command.stdout(input.try_clone()?).stderr(input).spawn()?);
        drop(command);
        let mut lines = BufReader::new(output).lines().map_while(Result::ok);
        let mut shown = lines.by_ref().inspect(|line| eprintln!("{line}"));
        let port = shown.find_map(|line| line.rsplit_once(" on 127.0.0.1:")?.1.parse().ok());
        let port = port.ok_or_else(|| io::Error::other("a server did not start listening"))?;
        // Goes on reading, so that a full pipe never stops the server.
        thread::spawn(move || lines.count());
        Ok(Self { address: (Ipv4Addr::LOCALHOST, port).into(), _process: process })
    }
}

/// Ends a child, however the benchmark returns.
struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
