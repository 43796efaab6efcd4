//! Bindings files: a pattern and a destination on each line.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use csv::{Reader, ReaderBuilder, StringRecord};
use smallvec::SmallVec;

use crate::definitions::HOW_TO_EXPORT;
use crate::text::{self, Code};

/// How many lines of titles may stand above a header.
const LONGEST_PREAMBLE: usize = 20;

// What a header may call the two columns, without case, spaces, `_` or `-`. The likeliest are first.
const PATTERN_NAMES: [&str; 8] =
    ["pattern", "routingkey", "bindingkey", "topicfilter", "filter", "topic", "subject", "key"];
const DESTINATION_NAMES: [&str; 9] = [
    "destination",
    "queue",
    "destinationname",
    "queuename",
    "subscriber",
    "consumer",
    "client",
    "clientid",
    "target",
];

/// One binding, and the line it was written on.
#[derive(Debug)]
pub struct Row {
    pub line: usize,
    pub pattern: String,
    pub destination: String,
}

/// Reads a bindings file. Whether its patterns are valid depends on the dialect, and is not checked here.
pub fn read(path: &Path) -> Result<Vec<Row>> {
    parse(path, &text::read(path)?)
}

/// Parses the contents of the bindings file at `path`.
pub fn parse(path: &Path, contents: &str) -> Result<Vec<Row>> {
    let is_csv = text::has_extension(path, "csv");
    let mut records = reader(contents, if is_csv { csv_delimiter(contents) } else { b'\t' });
    let mut table = Table { is_csv, ..Table::default() };
    let mut record = StringRecord::new();
    loop {
        let start = records.position().clone();
        if !records.read_record(&mut record)? {
            break;
        }
        // The reader's positions take in the line ends on both sides of a record.
        let raw = &contents[start.byte() as usize..records.position().byte() as usize];
        let written = raw.trim_start_matches(['\r', '\n']);
        let skipped = raw[..raw.len() - written.len()].matches('\n').count();
        let line = start.line() as usize + skipped;
        let added = table.add(line, written.trim_end_matches(['\r', '\n']), &record);
        if let Err(error) = added.with_context(|| text::at(path, line)) {
            let first = table.preamble_error.take().unwrap_or(error);
            if table.header.is_some() || table.has_bindings || line > LONGEST_PREAMBLE {
                return Err(first);
            }
            table.preamble_error = Some(first);
        }
    }
    if let Some(error) = table.preamble_error.take() {
        return Err(error);
    }
    table.warn_of_guesses(path);
    Ok(table.rows)
}

fn reader(contents: &str, delimiter: u8) -> Reader<&[u8]> {
    ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .from_reader(contents.as_bytes())
}

/// The delimiter that Excel's `sep=` line gives, or that makes a header, or the first line's.
fn csv_delimiter(contents: &str) -> u8 {
    let first_line = contents.trim_start().lines().next().unwrap_or_default();
    let makes_header = |&delimiter: &u8| {
        let records = reader(contents, delimiter).into_records().take(LONGEST_PREAMBLE);
        records.flatten().any(|record| Header::recognise(&record).is_some())
    };
    let is_used = |delimiter: &u8| first_line.as_bytes().contains(delimiter);
    let usual = [b',', b';', b'\t'].into_iter();
    let found = || usual.clone().find(makes_header).or(usual.clone().find(is_used));
    stated_delimiter(first_line).or_else(found).unwrap_or(b',')
}

fn stated_delimiter(line: &str) -> Option<u8> {
    match line.trim_matches('"').as_bytes() {
        [b's', b'e', b'p', b'=', delimiter] => Some(*delimiter),
        _ => None,
    }
}

/// Which columns hold what, as a header gives it.
#[derive(Clone, Copy, PartialEq)]
struct Header {
    pattern: usize,
    destination: usize,
    /// Its columns with a name.
    width: usize,
    /// A column that would tell exchanges apart.
    exchange: Option<usize>,
    /// Its names are too particular to be a binding's pattern and destination.
    is_unmistakable: bool,
}

impl Header {
    fn recognise<'r>(fields: impl IntoIterator<Item = &'r str> + Clone) -> Option<Self> {
        let find = |names: &[&str]| {
            names.iter().enumerate().find_map(|(rank, name)| {
                let is_named = |field| is_called(field, name);
                Some((fields.clone().into_iter().position(is_named)?, rank < 2))
            })
        };
        let (pattern, is_plain_pattern) = find(&PATTERN_NAMES)?;
        let (destination, is_plain_destination) = find(&DESTINATION_NAMES)?;
        let width = fields.clone().into_iter().filter(|field| !field.trim().is_empty()).count();
        let exchange = find(&["exchange", "exchangename"]).map(|(column, _)| column);
        Some(Self {
            pattern,
            destination,
            width,
            exchange,
            is_unmistakable: is_plain_pattern && is_plain_destination,
        })
    }
}

fn is_called(field: &str, name: &str) -> bool {
    let letters = field.bytes().filter(|byte| !b" _-".contains(byte));
    letters.map(|byte| byte.to_ascii_lowercase()).eq(name.bytes())
}

/// The rows read so far, and what they showed of the file's form.
#[derive(Default)]
struct Table {
    is_csv: bool,
    header: Option<Header>,
    rows: Vec<Row>,
    /// Some row can only be a binding, and not a title.
    has_bindings: bool,
    /// What is wrong with the first lines, unless a header follows and shows them to be titles.
    preamble_error: Option<anyhow::Error>,
    exchange: Option<String>,
    uses_tabs: bool,
    first_split_at_spaces: Option<usize>,
    first_padded_pattern: Option<usize>,
}

impl Table {
    fn add(&mut self, line: usize, written: &str, record: &StringRecord) -> Result<()> {
        if record.iter().all(|field| field.trim().is_empty())
            || (line == 1 && stated_delimiter(written).is_some())
        {
            return Ok(());
        }
        ensure!(!written.contains('\0'), "found a NUL byte; save the file as UTF-8 text");
        ensure!(
            !record.as_slice().contains(['\r', '\n']),
            "a quote opens on this line and does not close"
        );
        let is_delimited = self.is_csv || record.len() > 1;
        let fields: SmallVec<[&str; 4]> = if is_delimited {
            record.iter().collect()
        } else {
            written.split_ascii_whitespace().collect()
        };

        // Joined files repeat their header.
        if let Some(header) = Header::recognise(fields.iter().copied())
            && (is_delimited || header.width == 2)
            && (header.is_unmistakable || !self.has_bindings || self.header == Some(header))
        {
            if self.header.is_none() {
                if let Some(title) = self.rows.first().filter(|_| self.has_bindings) {
                    bail!("the header must come first; is line {} a title?", title.line);
                }
                *self = Self { is_csv: self.is_csv, ..Self::default() };
            }
            self.header = Some(header);
            return Ok(());
        }

        let (mut pattern, destination) = match self.header {
            Some(header) if header.width > 2 => self.by_columns(header, &fields)?,
            header => {
                let (first, second) = if is_delimited {
                    self.uses_tabs = !self.is_csv;
                    two_fields(record, written)?
                } else {
                    self.first_split_at_spaces.get_or_insert(line);
                    two_words(written)?
                };
                if header.is_some_and(|it| it.destination < it.pattern) {
                    (second, first)
                } else {
                    (first, second)
                }
            }
        };
        let destination = destination.trim();
        let may_be_title = self.header.is_none() && self.rows.is_empty();
        let hint = if may_be_title { "; if this line is a title, remove it" } else { "" };
        ensure!(!destination.is_empty(), "the pattern {} has no destination{hint}", Code(pattern));
        let unpadded = pattern.trim_matches(' ');
        if unpadded != pattern && !written.contains(&format!("\"{pattern}\"")) {
            self.first_padded_pattern.get_or_insert(line);
            pattern = unpadded;
        }
        let is_like_title = if is_delimited {
            pattern.contains(' ')
        } else {
            pattern.chars().all(char::is_alphabetic)
        };
        self.has_bindings |= !is_like_title || self.header.is_some() || line > LONGEST_PREAMBLE;
        self.rows.push(Row {
            line,
            pattern: pattern.to_owned(),
            destination: destination.to_owned(),
        });
        Ok(())
    }

    /// The pattern and the destination of a row that has other columns too.
    fn by_columns<'r>(&mut self, header: Header, fields: &[&'r str]) -> Result<(&'r str, &'r str)> {
        if let Some(&name) = header.exchange.and_then(|column| fields.get(column)) {
            let first = self.exchange.get_or_insert_with(|| name.to_owned());
            ensure!(
                first == name,
                "a bindings file is one exchange, but this has {} and {}; {HOW_TO_EXPORT}",
                Code(first),
                Code(name)
            );
        }
        let filled = fields.iter().filter(|field| !field.trim().is_empty()).count();
        match (fields.get(header.pattern), fields.get(header.destination)) {
            (Some(pattern), Some(destination)) if filled <= header.width => {
                Ok((pattern, destination))
            }
            _ => bail!(
                "found {}, but the header has {}",
                text::count(fields.len(), "field"),
                header.width
            ),
        }
    }

    /// Says where the file was read in the likelier of two ways.
    fn warn_of_guesses(&self, path: &Path) {
        let is_name = |field: &str| {
            PATTERN_NAMES[..2]
                .iter()
                .chain(&DESTINATION_NAMES[..1])
                .any(|name| is_called(field, name))
        };
        if let Some(first) = self.rows.first().filter(|_| self.header.is_none())
            && (is_name(&first.pattern) || is_name(&first.destination))
        {
            text::warn(format_args!(
                "{}: this line is read as a binding; if it is a header, call its columns `pattern` and `destination`",
                text::at(path, first.line),
            ));
        }
        if let Some(line) = self.first_split_at_spaces.filter(|_| self.uses_tabs) {
            text::warn(format_args!(
                "{}: this line has no tab, unlike others; its two words are read as a pattern and a destination",
                text::at(path, line),
            ));
        }
        if let Some(line) = self.first_padded_pattern {
            text::warn(format_args!(
                "{}: spaces around patterns are dropped; put a pattern in double quotes to keep them",
                text::at(path, line),
            ));
        }
    }
}

/// Splits a delimited line. Empty fields only align the columns, unless one is the empty pattern.
fn two_fields<'r>(record: &'r StringRecord, written: &str) -> Result<(&'r str, &'r str)> {
    let filled = || record.iter().filter(|field| !field.trim().is_empty());
    let mut fields = filled();
    match (fields.next(), fields.next(), fields.next()) {
        (Some(first), Some(second), None) => Ok((first, second)),
        (Some(only), None, _) if record[0].trim().is_empty() => Ok((&record[0], only)),
        (Some(only), None, _) if record.len() > 1 => Ok((only, "")),
        _ => bail!(
            "expected a pattern and a destination, found {} in {}{}",
            text::count(filled().count(), "field"),
            Code(written),
            comment_hint(written),
        ),
    }
}

/// Splits a line that has no tab, if it can be read in only one way.
fn two_words(written: &str) -> Result<(&str, &str)> {
    let mut words = written.split_ascii_whitespace();
    let looks_like_csv = |word: &str| word.contains([',', ';']);
    let problem = match (words.next(), words.next(), words.next()) {
        (Some(first), None, _) if looks_like_csv(first) => {
            "found no tab or space; a CSV file's name must end in .csv"
        }
        (Some(first), Some(_), None) if first.ends_with([',', ';']) => {
            "found what looks like CSV; a CSV file's name must end in .csv"
        }
        _ if written.contains('"') => "found quotes; put a tab between quoted fields",
        (Some(first), Some(second), None) => return Ok((first, second)),
        (_, None, _) => "found one word",
        _ => "found more than two words; put a tab between fields that hold spaces",
    };
    bail!(
        "expected a pattern and a destination in {}, but {problem}{}",
        Code(written),
        comment_hint(written),
    )
}

fn comment_hint(written: &str) -> &'static str {
    if written.trim_start().starts_with('#') {
        " (there are no comments, since `#` is a pattern)"
    } else {
        ""
    }
}
