//! Routing keys, one a line, from a file or a stream.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::sync::Once;

use anyhow::{Context, Result, anyhow, bail, ensure};

use crate::text::{self, Code, is_blank};

/// No dialect allows a longer key.
const LONGEST: usize = u16::MAX as usize;

/// Reads a file of keys, each with its line number. Blank lines are skipped.
pub fn read_numbered(path: &Path) -> Result<Vec<(usize, String)>> {
    let unreadable = || format!("cannot read {}", path.display());
    let file = BufReader::new(File::open(path).with_context(unreadable)?);
    let mut stream = Stream::new(file).with_context(unreadable)?;
    let mut keys = Vec::new();
    for line in 1.. {
        let Some(key) = stream.next_key().with_context(unreadable)? else { break };
        let key = key.with_context(|| text::at(path, line))?;
        keys.extend((!key.trim().is_empty()).then(|| (line, key.to_owned())));
    }
    ensure!(!keys.is_empty(), "{} holds no keys", path.display());
    Ok(keys)
}

/// Keys as they arrive, in constant memory.
pub struct Stream {
    reader: BufReader<Box<dyn Read>>,
    line: Vec<u8>,
    has_begun: bool,
    warned: Once,
}

impl Stream {
    pub fn new(mut bytes: impl BufRead + 'static) -> io::Result<Self> {
        // The decoder waits for three bytes to look for a mark, which a first key of one letter lacks.
        let is_unmarked = bytes.fill_buf()?.first().is_some_and(u8::is_ascii);
        let text: Box<dyn Read> =
            if is_unmarked { Box::new(bytes) } else { Box::new(text::decode(bytes)) };
        let reader = BufReader::new(text);
        Ok(Self { reader, line: Vec::new(), has_begun: false, warned: Once::new() })
    }

    /// Whether the next key has yet to arrive.
    pub fn may_wait(&self) -> bool {
        !self.reader.buffer().contains(&b'\n')
    }

    /// The next line, or why it is no key; `None` at the end.
    pub fn next_key(&mut self) -> io::Result<Option<Result<&str>>> {
        self.line.clear();
        let room = LONGEST + "\r\n".len();
        if (&mut self.reader).take(room as u64).read_until(b'\n', &mut self.line)? == 0 {
            return Ok(None);
        }
        if self.line.len() == room && !self.line.ends_with(b"\n") {
            self.reader.skip_until(b'\n')?;
            let error = anyhow!("the line is longer than {LONGEST} bytes, which no key can be");
            return Ok(Some(Err(error)));
        }
        let key = self.line.strip_suffix(b"\n").unwrap_or(&self.line);
        let key = key.strip_suffix(b"\r").unwrap_or(key);
        // Definitions given by mistake would be echoed line by line, password hashes included.
        if !self.has_begun && text::looks_like_json(&String::from_utf8_lossy(key)) {
            return Err(io::Error::other("it is JSON; expected one key a line"));
        }
        self.has_begun |= !key.trim_ascii().is_empty();
        Ok(Some(check(key).inspect(|key| {
            let place = match (key.starts_with(is_blank), key.ends_with(is_blank)) {
                (true, _) => "a leading space",
                (_, true) => "a trailing space",
                _ => "a space, as before a payload (`mosquitto_sub -F %t` leaves those out)",
            };
            if key.contains(is_blank) && !key.trim().is_empty() {
                self.warned
                    .call_once(|| warning!("{} is read as one key, but has {place}", Code(key)));
            }
        })))
    }
}

/// The key on a line. It refuses a row of a table, or several lines run together, which as a key
/// would quietly match nothing.
fn check(line: &[u8]) -> Result<&str> {
    let key = str::from_utf8(line).map_err(|_| anyhow!("the key is not UTF-8 text"))?;
    let cause = match line.iter().find(|byte| b"\t\r\0".contains(byte)) {
        None => return Ok(key),
        Some(_) if key.trim().is_empty() => return Ok(key),
        Some(b'\t') => "a tab; leave out other columns",
        Some(b'\r') => "a carriage return; end lines with LF or CRLF",
        Some(_) => "a NUL byte; save the keys as UTF-8",
    };
    bail!("expected one key a line, but {} has {cause}", Code(key))
}
