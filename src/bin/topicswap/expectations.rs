//! The table that `check` reads: on each line a message, and who must or must not get it.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use crate::dialect::{SYNTAXES, Syntax};
use crate::table::{self, Row};
use crate::text::{self, Code, Str};

/// What a header may call each column. The first name is the one used here.
const COLUMNS: [&str; 7] = [
    "key routing_key topic subject",
    "must must_reach reaches destinations destination queues queue",
    "must_not must_not_reach never",
    "vhost virtual_host",
    "exchange",
    "headers",
    "note notes comment comments remarks description",
];

#[derive(Default)]
pub struct Expectation {
    pub line: usize,
    pub key: Str,
    /// The key is written so that it can only be meant as it stands.
    is_literal: bool,
    pub vhost: Option<Str>,
    pub exchange: Option<Str>,
    pub headers: Option<Str>,
    /// What stands between commas, each with whether it is in the column `must`.
    entries: Vec<(Str, bool)>,
}

impl Expectation {
    /// Fails if the key may stand for other keys, which would then pass untested.
    pub fn ensure_one_key(&self, syntax: Syntax) -> Result<()> {
        let Self { key, is_literal: false, .. } = *self else { return Ok(()) };
        ensure!(!key.is_empty(), "the key is {}, or ''", table::BLANK);
        let is_wild = |word| SYNTAXES.iter().chain([&syntax]).any(|it| it.is_wildcard(word));
        let mut words = key.split(['.', '/', ':']).chain(syntax.words(key));
        let (shown, fix) = (Code(key), "give each key a line, or put this one in single quotes");
        let is_pattern = key.contains('*') || words.any(is_wild);
        ensure!(!is_pattern, "the key {shown} has a wildcard, but a line is one message; {fix}");
        let is_list = key.contains(|it| ",;|".contains(it) || text::is_blank(it));
        ensure!(!is_list, "the key {shown} may be a list, or has an invisible character; {fix}");
        Ok(())
    }

    /// Destinations, each with whether the message must reach it. Spaces separate those that are
    /// `known`, unless a name is known with its spaces.
    pub fn demands(&self, known: impl Fn(&str) -> bool) -> Vec<(Str, bool)> {
        let demand =
            |name: Str, must| (name.trim_start_matches('!'), must && !name.starts_with('!'));
        let each = self.entries.iter().flat_map(|&(entry, must)| {
            let parts = Vec::from_iter(entry.split_whitespace().map(|it| demand(it, must)));
            let is_list = !known(demand(entry, must).0) && parts.iter().all(|it| known(it.0));
            if is_list { parts } else { vec![demand(entry, must)] }
        });
        each.collect()
    }
}

pub fn read(path: &Path) -> Result<Vec<Expectation>> {
    let (contents, file) = (text::read(path)?, path.display());
    ensure!(!text::looks_like_json(&contents), "{file} is JSON, but expectations are a table");
    let is_comment = |row: &Row| row.written.starts_with("# ") || row.written == "#";
    let has = |row: &Row, column: usize| row.column(COLUMNS[column]).is_some();
    let is_header = |row: &Row| !is_comment(row) && has(row, 0) && (has(row, 1) || has(row, 2));
    // To skip an expectation would be to pass it, so only a row that cannot be one is a title.
    let is_data = |row: &Row| !is_comment(row) && row.filled().count() > 1;
    let (mut header, mut quotes_all, mut all) = (None, false, Vec::<Expectation>::new());
    table::read(path, &contents, is_header, is_data, |row| {
        if is_header(row) {
            if let Some(title) = all.first().filter(|_| header.is_none()) {
                bail!("if line {} is a title, start it with `# `: the header is below", title.line);
            }
            header = Some(row.fields.iter().map(column).collect::<Result<Vec<_>>>()?);
            let keys = header.iter().flatten().filter(|it| **it == "key");
            ensure!(keys.count() == 1, "two columns hold the key");
            quotes_all = row.written.starts_with('"');
        } else if !is_comment(row) {
            all.push(parse(row, header.as_deref().unwrap_or(&["key", "must"]), quotes_all)?);
        }
        Ok(())
    })?;
    ensure!(!all.is_empty(), "{file} holds no expectations");
    Ok(all)
}

/// The usual name of the column with this title. A misspelt one would weaken the test unseen, so it
/// is refused.
fn column(title: &str) -> Result<Str> {
    let first = |names: Str| names.split(' ').next().unwrap_or_default();
    let found = COLUMNS.into_iter().find(|names| table::is_called(title, names));
    let (found, known) =
        (found.or(title.trim().is_empty().then_some("")), COLUMNS.map(first).join(", "));
    found.map(first).with_context(|| format!("the column {} is none of {known}", Code(title)))
}

/// Reads one expectation. If the file `quotes_all` its fields, quotes around a blank key say nothing.
fn parse(row: &Row, columns: &[Str], quotes_all: bool) -> Result<Expectation> {
    let mut expected = Expectation { line: row.line, ..Expectation::default() };
    // With more columns, a field too many or too few would put a name under the wrong one.
    let is_open = matches!(columns, [_, "must" | "must_not"]);
    let fits = is_open || row.is_delimited || row.fields.len() == columns.len();
    ensure!(fits, "expected one word for each column; put tabs between the fields");
    for (at, cell) in row.fields.iter().map(|it| text::keep(it.trim())).enumerate() {
        let inside = ['"', '\''].iter().find_map(|&it| cell.strip_prefix(it)?.strip_suffix(it));
        let value = inside.unwrap_or(cell);
        let names = value.split([',', '\n']).map(str::trim).filter(|it| !it.is_empty());
        match *columns.get(at).or(columns.last().filter(|_| is_open)).unwrap_or(&"") {
            "key" => {
                let is_quoted = !quotes_all && row.quoting().is_some_and(|it| it[at]);
                expected.is_literal = inside.is_some() || (cell.is_empty() && is_quoted);
                expected.key = value;
            }
            _ if cell.is_empty() => {}
            "vhost" => expected.vhost = Some(value),
            "exchange" => expected.exchange = Some(value),
            "headers" => expected.headers = Some(value),
            "note" => {}
            "" => bail!("the header has no column for {}", Code(cell)),
            column => expected.entries.extend(names.map(|name| (name, column == "must"))),
        }
    }
    ensure!(!expected.entries.is_empty(), "expected a key and destinations; `!*` is nobody");
    Ok(expected)
}
