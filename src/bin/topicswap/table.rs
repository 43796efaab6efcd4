//! Plain tables as people save them: with tabs, with spaces or as CSV, perhaps under a title.

use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use csv::{ReaderBuilder, StringRecord};

use crate::text;

/// Why a blank field is refused. Spreadsheets save the text of a merged cell in its first row only.
pub const BLANK: &str = r#"blank, as under a merged cell; the empty one is written """#;
/// How many rows of titles may stand above a header.
const LONGEST_PREAMBLE: usize = 20;

/// A line that is not blank. A field in quotes can take it on over further lines.
pub struct Row<'a> {
    pub line: usize,
    pub written: &'a str,
    pub fields: StringRecord,
    /// Whether a tab or CSV's delimiter parts its fields. If not, its fields are its words.
    pub is_delimited: bool,
}

impl Row<'_> {
    pub fn filled(&self) -> impl Iterator<Item = &str> {
        self.fields.iter().filter(|field| !field.trim().is_empty())
    }

    /// The column of a header that has the earliest of `names`, which is a list with spaces.
    pub fn column(&self, names: &str) -> Option<usize> {
        names.split(' ').find_map(|name| self.fields.iter().position(|it| is_called(it, name)))
    }

    /// Whether it has commas or semicolons in place of the tabs or spaces that its file must have.
    pub fn is_misnamed_csv(&self) -> bool {
        let first = if self.is_delimited { "" } else { &self.fields[0] };
        first.ends_with([',', ';']) || (self.fields.len() == 1 && first.contains([',', ';']))
    }

    /// Whether each field is in double quotes. `None` if they do not enclose a whole field: the CSV
    /// reader then lets one stray quote swallow the rows below.
    pub fn quoting(&self) -> Option<Vec<bool>> {
        let mut rest = self.written;
        let is_quoted = |field: &str| {
            let is_quoted = rest.trim_start_matches(' ').starts_with('"');
            let spelt =
                if is_quoted { &format!("\"{}\"", field.replace('"', "\"\"")) } else { field };
            rest = rest.strip_prefix(spelt)?.get(1..).unwrap_or_default();
            Some(is_quoted)
        };
        self.fields.iter().map(is_quoted).collect()
    }

    fn is_underline(&self) -> bool {
        let is_stroke = |it: &str| it.len() > 2 && it.chars().all(|c| "-=_~*#—─═".contains(c));
        self.filled().all(|field| is_stroke(field.trim()))
    }
}

/// Whether a column's title is one of `names`, but for case, spaces, `_` and `-`.
pub fn is_called(title: &str, names: &str) -> bool {
    fn letters(text: &str) -> impl Iterator<Item = u8> {
        text.bytes().filter(|it| !b" _-\n".contains(it)).map(|it| it.to_ascii_lowercase())
    }
    names.split(' ').any(|name| letters(title).eq(letters(name)))
}

/// Hands the header, if there is one, and then each row to `take`. Titles are left out: what stands
/// above the header or is underlined at the top, unless it `is_data`. Lines end with LF.
pub fn read(
    path: &Path,
    contents: &str,
    is_header: impl Fn(&Row) -> bool,
    is_data: impl Fn(&Row) -> bool,
    mut take: impl FnMut(&Row) -> Result<()>,
) -> Result<()> {
    let delimiter = text::has_extension(path, "csv").then(|| csv_delimiter(contents, &is_header));
    let top: Vec<Row> = rows(contents, delimiter).take(LONGEST_PREAMBLE).collect();
    let first = top.iter().position(|row| !row.is_underline() && (is_header(row) || is_data(row)));
    let header = first.filter(|&at| is_header(&top[at]));
    let titles = header.unwrap_or(match &top[..first.unwrap_or(top.len())] {
        [over, _, under, ..] if over.is_underline() && under.is_underline() => 3,
        [_, under, ..] if under.is_underline() => 2,
        _ => 0,
    });
    for (index, row) in rows(contents, delimiter).enumerate() {
        let mut add = || {
            ensure!(!row.written.contains('\0'), "found a NUL byte; save the file as UTF-8 text");
            let is_title = index < titles || (header.is_some() && row.is_underline());
            let has_quotes = row.is_delimited && !is_title && row.written.contains('"');
            if has_quotes || row.written.contains('\n') {
                let is_closed = row.is_delimited && row.quoting().is_some();
                ensure!(is_closed, "a quote does not close, or does not enclose its whole field");
            }
            if is_title {
                return Ok(());
            }
            ensure!(!row.is_underline(), "if this line underlines a title, remove both");
            ensure!(!row.is_misnamed_csv(), "this looks like CSV, whose name must end in .csv");
            take(&row)
        };
        add().map_err(|error| {
            let may_be_title = index == titles && header.is_none() && !is_data(&row);
            let hint = if may_be_title { "; if this line is a title, remove it" } else { "" };
            anyhow!("{}: {error:#}{hint}", text::at(path, row.line))
        })?;
    }
    Ok(())
}

/// The rows of a file. `csv` is its delimiter if it is CSV.
fn rows(contents: &str, csv: Option<u8>) -> impl Iterator<Item = Row<'_>> {
    let mut reader = ReaderBuilder::new()
        .delimiter(csv.unwrap_or(b'\t'))
        .has_headers(false)
        .flexible(true)
        .from_reader(contents.as_bytes());
    let next = move || {
        let (start, mut fields) = (reader.position().clone(), StringRecord::new());
        reader.read_record(&mut fields).expect("text in memory reads").then_some(())?;
        // The reader's positions take in the line ends on both sides of a record.
        let raw = &contents[start.byte() as usize..reader.position().byte() as usize];
        let written = raw.trim_start_matches('\n');
        let line = start.line() as usize + raw.len() - written.len();
        let is_delimited = csv.is_some() || fields.len() > 1;
        if !is_delimited {
            fields = written.split_ascii_whitespace().collect();
        }
        Some(Row { line, written: written.trim_end_matches('\n'), fields, is_delimited })
    };
    std::iter::from_fn(next).filter(|row| {
        row.filled().next().is_some() && (row.line > 1 || stated_delimiter(row.written).is_none())
    })
}

/// The delimiter that Excel's `sep=` line gives, or that makes a header, or the first line's.
fn csv_delimiter(contents: &str, is_header: impl Fn(&Row) -> bool) -> u8 {
    let first_line = contents.trim_start().lines().next().unwrap_or_default();
    let makes_header =
        |&it: &u8| rows(contents, Some(it)).take(LONGEST_PREAMBLE).any(|row| is_header(&row));
    let is_used = |delimiter: &u8| first_line.as_bytes().contains(delimiter);
    let usual = [b',', b';', b'\t'].into_iter();
    let found = || usual.clone().find(makes_header).or(usual.clone().find(is_used));
    stated_delimiter(first_line).or_else(found).unwrap_or(b',')
}

fn stated_delimiter(line: &str) -> Option<u8> {
    let stated = line.trim_matches('"').strip_prefix("sep=")?;
    (stated.len() == 1).then(|| stated.as_bytes()[0])
}
