//! Bindings files: a pattern and a destination on each line.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use topicswap::{Dialect, SyntaxError};

use crate::contents::{Contents, Fault, HOW_TO_EXPORT};
use crate::dialect::{self, Syntax};
use crate::findings::Place;
use crate::model::{Binding, Exchange, Origin, Vhost};
use crate::rule::Rule;
use crate::spelling::one_edit_apart;
use crate::table::{self, Row};
use crate::text::{self, Code};

// What a header may call the columns. The likeliest names are first.
const PATTERNS: &str = "pattern routing_key binding_key topic_filter filter topic subject key";
const QUEUES: &str = "destination queue destination_name queue_name";
const SUBSCRIBERS: &str = "subscriber consumer client client_id target";
const GROUPS: &str = "qgroup queue_group share_group shared_group share_name group_name group";

const NAME_THEM: &str = "Name them in a header, as `pattern` and `destination`";

/// Parses the contents of the bindings file at `path`.
pub fn parse(path: &Path, contents: &str, syntax: Syntax) -> Result<&'static Contents> {
    let (dialect, mut file) = (syntax.dialect, File { syntax, ..File::default() });
    let is_header = |row: &Row| Header::recognise(row, dialect).is_some();
    let read = table::read(path, contents, is_header, is_binding, |row| file.add(row));
    let is_table = ["tsv", "csv"].iter().any(|it| text::has_extension(path, it));
    let otherwise = if is_table { "" } else { &format!(". If this is no table, {HOW_TO_EXPORT}") };
    read.map_err(|error| anyhow!("{error}{otherwise}"))?;
    if let Some(line) = file.padded {
        warning!("{}: spaces around patterns are dropped, unless quoted", text::at(path, line));
    }
    if let [Some(line), Some(_)] = file.first_rows {
        warning!("{}: this line has no tab, so a space parts its fields", text::at(path, line));
    }

    let exchange = Exchange { syntax, bindings: file.bindings, ..Exchange::default() };
    let (bindings, name) = (&exchange.bindings, path.display());
    if bindings.is_empty() {
        warning!("{name} holds no bindings");
    } else if file.header.is_none()
        && !bindings.iter().any(|it| syntax.has_wildcard(it.pattern))
        && let Some(it) = bindings.iter().find(|it| syntax.has_wildcard(it.destination))
    {
        let sign =
            format!("{}: the destination {} has a wildcard", it.origin, Code(it.destination));
        bail!("{name}, {sign}, and no pattern does; are the columns swapped? {NAME_THEM}");
    }
    let faults = Vec::from_iter(bindings.iter().filter_map(|it| match dialect {
        Dialect::Amqp if syntax.many == "#" => Fault::too_many_hashes(Place::default().of(it)),
        Dialect::Mqtt if it.share == 0 => false_share(it),
        _ => None,
    }));
    let vhost = Vhost { exchanges: [("", exchange)].into(), ..Vhost::default() };
    Ok(Box::leak(Box::new(Contents { vhosts: [("", vhost)].into(), names_a_vhost: false, faults })))
}

/// Notices an MQTT filter that was meant to be a shared subscription.
fn false_share(binding: &Binding) -> Option<Fault> {
    let (prefix, rest) = binding.pattern.trim_start_matches('/').split_once('/')?;
    let what = match prefix.to_lowercase().strip_prefix('$') {
        Some("queue") => "is EMQX's way to share",
        Some(name) if name.contains("share") || one_edit_apart(name, "share") => "is not `$share/`",
        None if prefix == "share" && rest.contains('/') => "is not `$share/`",
        _ => return None,
    };
    let prefix = Code(binding.pattern.strip_suffix(rest)?);
    let cause = format!("{prefix} {what}, so in standard MQTT it is part of the filter");
    let fix = "to share, write `$share/GROUP/FILTER`".to_owned();
    Some(Fault { rule: Rule::SharePrefix, site: Place::default().of(binding), cause, fix })
}

/// Whether a row can only be a binding, and not a title.
fn is_binding(row: &Row) -> bool {
    two_fields(row).is_ok_and(|(pattern, destination)| match row.is_delimited {
        true => !pattern.trim().contains(' ') && !destination.is_empty(),
        false => !pattern.chars().all(char::is_alphabetic) && !row.is_misnamed_csv(),
    })
}

/// Which columns hold what, as a header gives it.
#[derive(Clone, Copy, PartialEq)]
struct Header {
    pattern: usize,
    destination: usize,
    group: Option<usize>,
    /// A column that would tell exchanges apart.
    exchange: Option<usize>,
    /// How many of its columns have a name.
    width: usize,
}

impl Header {
    fn recognise(row: &Row, dialect: Dialect) -> Option<Self> {
        let (pattern, width) = (row.column(PATTERNS)?, row.filled().count());
        let (mut destination, mut group) = (row.column(QUEUES).or(row.column(SUBSCRIBERS))?, None);
        // What NATS calls a queue is a group, if another column has the subscribers.
        let subscriber = row.column("destination").or(row.column(SUBSCRIBERS));
        if let (Dialect::Nats, Some(subscriber)) = (dialect, subscriber) {
            (destination, group) = (subscriber, row.column("queue queue_name"));
        }
        let group = row.column(GROUPS).or(group).filter(|_| dialect != Dialect::Amqp);
        let exchange = row.column("exchange exchange_name");
        let header = Self { pattern, destination, group, exchange, width };
        (row.is_delimited || width == 2).then_some(header)
    }
}

/// The bindings read so far, and what their rows showed of the file's form.
#[derive(Default)]
struct File {
    syntax: Syntax,
    header: Option<Header>,
    bindings: Vec<Binding>,
    exchange: Option<String>,
    /// The first line whose fields a space parts, and the first with a delimiter.
    first_rows: [Option<usize>; 2],
    /// The first line whose pattern lost spaces.
    padded: Option<usize>,
}

impl File {
    fn add(&mut self, row: &Row) -> Result<()> {
        let is_first = self.header.is_none() && self.bindings.is_empty();
        // Joined files repeat their header. Only the plainest names cannot be a binding's.
        let is_plain =
            || row.column("pattern routing_key").and(row.column("destination queue")).is_some();
        if let Some(header) = Header::recognise(row, self.syntax.dialect)
            && (is_first || is_plain() || self.header == Some(header))
        {
            if let Some(title) = self.bindings.first().filter(|_| self.header.is_none()) {
                bail!("the header must come first; is {} a title?", title.origin);
            }
            let is_listing = row.column("source source_name").is_some();
            ensure!(!is_listing, "this lists a broker's bindings; {HOW_TO_EXPORT}");
            self.header = Some(header);
            return Ok(());
        }
        self.first_rows[usize::from(row.is_delimited)].get_or_insert(row.line);

        let (written, destination) = match self.header {
            Some(header) if header.width > 2 => self.by_columns(header, row)?,
            Some(it) if it.destination < it.pattern => two_fields(row).map(|(a, b)| (b, a))?,
            _ => two_fields(row)?,
        };
        let destination = text::keep(destination.trim());
        ensure!(!destination.is_empty(), "the pattern {} has no destination", Code(written));
        ensure!(!written.contains('\n') && !destination.contains('\n'), "a name has a line break");
        let is_label = !row.is_delimited && written.ends_with(':');
        ensure!(!is_label, "this reads as YAML or a message; if it is a binding, use a tab");
        let may_be_header = is_first && row.column("pattern routing_key destination").is_some();
        ensure!(!may_be_header, "this line seems to name the columns. {NAME_THEM}");
        let is_quoted = || self.is_pattern_quoted(row, written);
        let is_padded = written.trim_matches(' ') != written && !is_quoted();
        let pattern = text::keep(if is_padded { written.trim_matches(' ') } else { written });
        let is_sheet = self.header.is_some() || !row.written.contains('\t');
        let may_be_merged = pattern.is_empty() && is_sheet && !self.bindings.is_empty();
        ensure!(!may_be_merged || is_quoted(), "the pattern is {}", table::BLANK);
        self.padded = self.padded.or(is_padded.then_some(row.line));
        let (dialect, shown) = (self.syntax.dialect, Code(pattern));
        let (_, filter) =
            self.syntax.config.split_shared(pattern).map_err(|error| match error {
                SyntaxError::DialectNotChosen { dialect, .. } => {
                    let option = dialect::option(dialect);
                    anyhow!(
                        "{shown} is {dialect}: add {option}, or --dialect amqp to take it as text"
                    )
                }
                _ => anyhow!("invalid {dialect} pattern {shown}: {error}"),
            })?;
        let share = pattern.len() - filter.len();
        let named = self.header.and_then(|it| row.fields.get(it.group?)).map(str::trim);
        let group = match named.filter(|name| !name.is_empty()) {
            _ if share > 0 => Some(pattern),
            // In MQTT a group is a name and a filter, whether a column or a prefix gives the name.
            Some(name) if dialect == Dialect::Mqtt => {
                Some(text::keep(&["$share", name, filter].join(self.syntax.separator)))
            }
            name => name.map(text::keep),
        };
        let binding = Binding { pattern, share, group, destination, ..Binding::default() };
        self.bindings.push(Binding { origin: Origin::Line(row.line), ..binding });
        Ok(())
    }

    /// Whether the field of `row` that holds `pattern` is in quotes.
    fn is_pattern_quoted(&self, row: &Row, pattern: &str) -> bool {
        let quoting = row.quoting().unwrap_or_default();
        match self.header {
            Some(header) if header.width > 2 => quoting.get(header.pattern) == Some(&true),
            _ => row.fields.iter().zip(quoting).any(|(it, is_quoted)| is_quoted && it == pattern),
        }
    }

    /// The pattern and the destination of a row that has other columns too.
    fn by_columns<'r>(&mut self, header: Header, row: &'r Row) -> Result<(&'r str, &'r str)> {
        if let Some(name) = header.exchange.and_then(|column| row.fields.get(column)) {
            let first = self.exchange.get_or_insert_with(|| name.to_owned());
            let both = format_args!("the exchanges {} and {}", Code(first), Code(name));
            ensure!(first == name, "a bindings file is one exchange, not {both}; {HOW_TO_EXPORT}");
        }
        let fields = row.fields.get(header.pattern).zip(row.fields.get(header.destination));
        fields.filter(|_| row.filled().count() <= header.width).with_context(|| {
            let found = text::count(row.fields.len(), "field");
            format!("found {found}, but the header has {}", header.width)
        })
    }
}

/// Splits a row, if it can be read in only one way. Empty fields only align the columns, unless one
/// is the empty pattern.
fn two_fields<'r>(row: &'r Row) -> Result<(&'r str, &'r str)> {
    let (mut filled, first_field, has_words) = (row.filled(), &row.fields[0], !row.is_delimited);
    let problem = match (filled.next().unwrap_or_default(), filled.next(), filled.next()) {
        _ if has_words && row.written.contains('"') => "quotes; put a tab between quoted fields",
        (first, Some(second), None) => return Ok((first, second)),
        (only, None, _) if first_field.trim().is_empty() => return Ok((first_field, only)),
        (only, None, _) if row.fields.len() > 1 => return Ok((only, "")),
        _ if !has_words => &text::count(row.filled().count(), "field"),
        (_, None, _) => "one word",
        _ => "more than two words; put a tab between fields that hold spaces",
    };
    let is_comment = row.written.trim_start().starts_with('#');
    let hint = if is_comment { " (there are no comments, since `#` is a pattern)" } else { "" };
    let written = Code(row.written);
    bail!("expected a pattern and a destination in {written}, but found {problem}{hint}")
}
