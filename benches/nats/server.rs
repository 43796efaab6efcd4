//! The two servers, as child processes on loopback ports that they choose themselves.

use std::io::{self, BufRead, BufReader};
use std::net::{Ipv4Addr, SocketAddr};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::thread;

use serde_json::Value;

use crate::connection::PATIENCE;

pub struct Server {
    pub name: String,
    pub address: SocketAddr,
    _process: Process,
}

impl Server {
    /// Builds the example first, if it is out of date.
    pub fn example() -> io::Result<Self> {
        let build = Command::new(env!("CARGO"))
            .args(["build", "--release", "--example", "nats_server", "--message-format", "json"])
            .current_dir(env!("CARGO_MANIFEST_DIR"))
            .stderr(Stdio::inherit())
            .output()?;
        let messages = serde_json::Deserializer::from_slice(&build.stdout).into_iter::<Value>();
        let built =
            messages.flatten().find_map(|message| Some(message["executable"].as_str()?.to_owned()));
        let mut command =
            Command::new(built.ok_or_else(|| io::Error::other("the example did not build"))?);
        command.arg("127.0.0.1:0");
        Self::start("the example".into(), command)
    }

    pub fn nats_server() -> io::Result<Self> {
        let version = Command::new("nats-server").arg("--version").output().map_err(|error| {
            io::Error::other(format!(
                "cannot run nats-server, which Debian puts in /usr/sbin: {error}"
            ))
        })?;
        let mut command = Command::new("nats-server");
        command.args(["--addr", "127.0.0.1", "--port", "-1"]);
        Self::start(String::from_utf8_lossy(&version.stdout).trim().replace(':', ""), command)
    }

    /// Either server ends a line of its output with the address that it listens on.
    fn start(name: String, mut command: Command) -> io::Result<Self> {
        let (output, input) = io::pipe()?;
        let process = Process(command.stdout(input.try_clone()?).stderr(input).spawn()?);
        drop(command);
        let (found, port) = mpsc::channel();
        // Goes on reading, so that a full pipe never stops the server.
        thread::spawn(move || {
            for line in BufReader::new(output).lines().map_while(Result::ok) {
                if let Some((_, port)) = line.rsplit_once(" on 127.0.0.1:") {
                    let _ = found.send(port.parse::<u16>());
                }
            }
        });
        let Ok(Ok(port)) = port.recv_timeout(PATIENCE) else {
            return Err(io::Error::other(format!("{name} did not start listening")));
        };
        Ok(Self { name, address: (Ipv4Addr::LOCALHOST, port).into(), _process: process })
    }
}

/// Ends a child, however the benchmark returns.
struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
