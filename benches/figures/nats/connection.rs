//! The little of the NATS protocol that the client needs. Payloads hold no line ends, so all that
//! a server sends can be read as lines.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

/// The longest wait for a server.
pub const PATIENCE: Duration = Duration::from_secs(30);

pub struct Connection(BufReader<TcpStream>);

impl Connection {
    pub fn open(address: SocketAddr) -> io::Result<Self> {
        let stream = TcpStream::connect_timeout(&address, PATIENCE)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE))?;
        let mut connection = Self(BufReader::new(stream));
        connection.send_and_confirm(b"CONNECT {\"verbose\":false}\r\n")?;
        Ok(connection)
    }

    pub fn send(&mut self, commands: &[u8]) -> io::Result<()> {
        self.0.get_mut().write_all(commands)
    }

    /// Returns once the server has acted on the commands. Messages that arrive meanwhile are dropped.
    pub fn send_and_confirm(&mut self, commands: &[u8]) -> io::Result<()> {
        self.send(&[commands, b"PING\r\n"].concat())?;
        let mut line = String::new();
        loop {
            line.clear();
            self.0.read_line(&mut line)?;
            match line.as_str() {
                "PONG\r\n" => return Ok(()),
                "PING\r\n" => self.send(b"PONG\r\n")?,
                "" => return Err(io::Error::other("the server closed a connection")),
                _ if line.starts_with("-ERR") => return Err(io::Error::other(line)),
                _ => {}
            }
        }
    }

    /// For a connection to which no message is on its way.
    pub fn into_stream(self) -> TcpStream {
        self.0.into_inner()
    }
}
