//! Text in and out: decoding what people save, and showing it safely on a terminal.

use std::cell::RefCell;
use std::collections::HashSet;
use std::fmt::{self, Display, Write as _};
use std::fs::File;
use std::io::{self, Read, Write as _};
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow};
use encoding_rs_io::DecodeReaderBytesBuilder;
use fancy_regex::Regex;

/// Text that is kept until the process ends, as all that is read from a file is.
pub type Str = &'static str;

pub fn keep(text: &str) -> Str {
    text.to_owned().leak()
}

/// Drops a byte-order mark, and turns the UTF-16 that one announces into UTF-8.
pub fn decode(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

/// Reads a whole text file, and ends each of its lines with LF.
pub fn read(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| decode(file).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {}", path.display()))?;
    let text = String::from_utf8(bytes).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = valid.split(|&byte| byte == b'\n').count();
        anyhow!("{}: not UTF-8 text; save the file as UTF-8", at(path, line))
    })?;
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

pub fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension))
}

/// Whether text opens as JSON does, rather than with a word such as `{tenant}` or `[eu]`.
pub fn looks_like_json(contents: &str) -> bool {
    let Some(inside) = contents.trim_start().strip_prefix(['{', '[']) else { return false };
    let after_word = inside.trim_start_matches(|c: char| c.is_alphanumeric() || "_-".contains(c));
    after_word.len() == inside.len() || !after_word.starts_with(['}', ']'])
}

/// A place in a file, in the form that editors jump to.
pub fn at(path: &Path, line: usize) -> String {
    format!("{}:{line}", path.display())
}

/// Prints a warning on standard error, unless it is there already.
pub fn warn(message: impl Display) {
    thread_local!(static GIVEN: RefCell<HashSet<String>> = RefCell::default());
    if GIVEN.with_borrow_mut(|given| given.insert(message.to_string())) {
        diagnose("warning", message);
    }
}

/// [`warn`], with the arguments of `format!`.
macro_rules! warning {
    ($($format:tt)*) => { $crate::text::warn(format_args!($($format)*)) };
}

/// Prints a line on standard error.
pub fn diagnose(level: &str, message: impl Display) {
    let line = format!("{level}: {}\n", Visible(&shorten(&message.to_string(), 8_000)));
    // If standard error is closed there is nobody left to tell.
    let _ = io::stderr().write_all(line.as_bytes());
}

/// `text`, without its middle if it has more than `most` bytes.
pub fn shorten(text: &str, most: usize) -> String {
    if text.len() <= most {
        return text.to_owned();
    }
    let tail = text.ceil_char_boundary(text.len() - most / 2);
    format!("{}...{}", &text[..text.floor_char_boundary(most / 2)], &text[tail..])
}

/// Unicode's invisible characters, and the noncharacters, some of which XML refuses. Number signs that
/// go before digits are left out, as are variation selectors: both change what is drawn.
static HIDDEN: LazyLock<Regex> = LazyLock::new(|| {
    let classes = [
        r"\p{Control}\p{White_Space}\p{Noncharacter_Code_Point}",
        r"[\p{Format}--\p{Prepended_Concatenation_Mark}]",
        r"[\p{Default_Ignorable_Code_Point}--\p{Variation_Selector}]",
    ];
    Regex::new(&format!("[{}]", classes.concat())).expect("the expression is valid")
});

/// Whether a character would be invisible on a terminal, or would steer it.
pub fn is_hidden(character: char) -> bool {
    if character.is_ascii() {
        return character.is_ascii_control();
    }
    HIDDEN.is_match(&*character.encode_utf8(&mut [0; 4])).expect("a class does not backtrack")
}

pub fn is_blank(character: char) -> bool {
    character == ' ' || is_hidden(character)
}

/// Text with its hidden characters written as escapes.
pub struct Visible<'a>(pub &'a str);

impl Display for Visible<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|character| match is_hidden(character) {
            true => character.escape_default().fmt(out),
            false => out.write_char(character),
        })
    }
}

/// A name in a listing: bare if it is one plain word, otherwise quoted.
pub struct Name<'a>(pub &'a str);

impl Display for Name<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let special = |c| matches!(c, ' ' | ',' | '"' | '\\' | '(') || is_hidden(c);
        if self.0.is_empty() || self.0.contains(special) {
            let escaped = self.0.replace('\\', r"\\").replace('"', "\\\"");
            write!(out, "\"{}\"", Visible(&escaped))
        } else {
            out.write_str(self.0)
        }
    }
}

/// A name in a sentence: set off by backticks, and cut short if it would bury the sentence.
pub struct Code<'a>(pub &'a str);

impl Display for Code<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            "" => out.write_str("\"\""),
            name => write!(out, "`{}`", Visible(&shorten(name, 255))),
        }
    }
}

/// `1 binding`, `2 bindings`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Names separated by commas; only the first of very many.
pub fn list<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    first_of(names.into_iter().map(Name), 200)
}

/// Up to `most` items separated by commas, and a count of the rest.
pub fn first_of(mut items: impl Iterator<Item: Display>, most: usize) -> String {
    let shown: Vec<String> = items.by_ref().take(most).map(|it| it.to_string()).collect();
    match items.count() {
        0 => shown.join(", "),
        rest => format!("{} and {rest} more", shown.join(", ")),
    }
}

/// Writes a value as one line of JSON, with hidden characters as escapes.
pub fn write_json_line(out: &mut impl io::Write, value: &impl serde::Serialize) -> io::Result<()> {
    let json = serde_json::to_string(value)?;
    let mut rest = json.as_str();
    while let Some((at, hidden)) = rest.match_indices(is_hidden).next() {
        out.write_all(&rest.as_bytes()[..at])?;
        hidden.encode_utf16().try_for_each(|unit| write!(out, "\\u{unit:04x}"))?;
        rest = &rest[at + hidden.len()..];
    }
    writeln!(out, "{rest}")
}

#[test]
fn hidden_characters_are_those_that_draw_nothing() {
    let hidden = "\u{7f}\u{85}\u{a0}\u{ad}\u{61c}\u{200b}\u{202e}\u{2065}\u{3164}\u{feff}\u{fff9}\
        \u{fdd0}\u{ffff}\u{1fffe}\u{e0000}\u{e007f}";
    assert_eq!(hidden.chars().find(|&it| !is_hidden(it)), None);
    assert_eq!("a é-]語\u{301}\u{600}❤\u{fe0f}\u{fffd}".chars().find(|&it| is_hidden(it)), None);
}
