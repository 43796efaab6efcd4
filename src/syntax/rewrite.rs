//! Making one key from another, by a pattern and a template.

use std::fmt;
use std::ops::Range;

use super::captures::{Run, capture, count_wildcards};
use super::{Pattern, Syntax, SyntaxError, Token, Words};

/// The wildcards that a template can name. What they took then fits on the stack.
const NAMED_WILDCARDS: usize = 32;

/// A rule that maps the keys of a pattern to other keys, as a bridge does.
///
/// The template is a key in which `$1` stands for what the pattern's first wildcard
/// [took](Pattern::captures), and so on up to `$32`. `${1}` is the same, for use before a digit, and
/// `$$` is a `$`. Any other `$` is text, as in `$SYS`. A word of the template that has only wildcards
/// which took no words is left out, with its separator.
///
/// ```
/// use topicswap::{Dialect, Pattern, Rewrite};
///
/// let rewrite = Rewrite::new(Pattern::parse("shed/+/+/#", Dialect::Mqtt)?, "farm9/$2/$1/$3")?;
/// let mut out = Vec::new();
/// assert!(rewrite.apply("shed/north/temp/max/today", &mut out)?);
/// assert_eq!(out, b"farm9/temp/north/max/today");
/// assert!(rewrite.apply("shed/north/temp", &mut out)?);
/// assert_eq!(out, b"farm9/temp/north");
/// assert!(!rewrite.apply("barn/north/temp", &mut out)?);
/// # Ok::<(), topicswap::SyntaxError>(())
/// ```
#[derive(Clone)]
pub struct Rewrite {
    pattern: Pattern,
    tokens: Box<[Token]>,
    template: Box<[u8]>,
    /// The pieces of each of the template's words.
    words: Box<[Vec<Piece>]>,
}

#[derive(Clone)]
enum Piece {
    /// The text at this place in the template.
    Text(Range<usize>),
    /// What the wildcard of this index took.
    Taken(usize),
}

impl Rewrite {
    /// Checks `template`, which has the dialect, symbols and limits of `pattern`.
    ///
    /// # Errors
    /// If the template is not a valid key, has a wildcard, or names one that the pattern lacks.
    pub fn new(pattern: Pattern, template: impl AsRef<[u8]>) -> Result<Self, SyntaxError> {
        let (template, tokens, syntax) = (template.as_ref(), pattern.tokens(), pattern.syntax);
        Syntax { wildcards_in_keys: false, ..syntax }.check_key(template)?;
        let wildcards = count_wildcards(&tokens, syntax.grammar).min(NAMED_WILDCARDS);
        let read = |place: Range<usize>| match syntax.grammar.wildcard(&template[place.clone()]) {
            // An AMQP key may have one, but here it can only be a mistake for `$1`.
            Some(spelling) => Err(SyntaxError::WildcardInKey { offset: place.start, spelling }),
            None => read_word(template, place, wildcards),
        };
        let words = Words::new(template, syntax.grammar.separator).map(read);
        let words = words.collect::<Result<_, _>>()?;
        Ok(Self { pattern, tokens: tokens.into_boxed_slice(), template: template.into(), words })
    }

    /// Says whether the pattern matches `key`. If it does, `out` becomes the new key, and otherwise
    /// empty. It allocates nothing, unless `out` has to grow.
    ///
    /// # Errors
    /// If `key` is not valid, or the new key would not be, such as by being too long. Then `out` is
    /// empty too.
    pub fn apply(&self, key: impl AsRef<[u8]>, out: &mut Vec<u8>) -> Result<bool, SyntaxError> {
        let (key, syntax) = (key.as_ref(), &self.pattern.syntax);
        let check =
            |key: &[u8]| if syntax.is_simple_key(key) { Ok(()) } else { syntax.check_key(key) };
        out.clear();
        check(key)?;
        let mut runs = [Run::default(); NAMED_WILDCARDS];
        if !capture((self.pattern.as_bytes(), &self.tokens), key, syntax.grammar, &mut runs) {
            return Ok(false);
        }
        // A template may repeat a wildcard, so what is past the limit is counted and not copied.
        let (mut length, limit) = (0, syntax.max_bytes as usize);
        self.fill_in(key, &runs, |text| {
            length += text.len();
            if length <= limit {
                out.extend_from_slice(text);
            }
        });
        let checked =
            if length > limit { Err(SyntaxError::TooLong { length, limit }) } else { check(out) };
        checked.inspect_err(|_| out.clear()).map(|()| true)
    }

    /// Gives `put` the new key, in pieces.
    fn fill_in(&self, key: &[u8], runs: &[Run], mut put: impl FnMut(&[u8])) {
        let text = |piece: &Piece| match piece {
            Piece::Text(place) => Some(&self.template[place.clone()]),
            Piece::Taken(wildcard) => runs[*wildcard].place().map(|place| &key[place]),
        };
        let kept = self.words.iter().filter(|word| word.iter().any(|it| text(it).is_some()));
        for (index, word) in kept.enumerate() {
            if index > 0 {
                put(&[self.pattern.syntax.grammar.separator]);
            }
            word.iter().filter_map(text).for_each(&mut put);
        }
    }
}

/// The pieces of the word `template[place]`. An empty word is one empty text.
fn read_word(
    template: &[u8],
    place: Range<usize>,
    wildcards: usize,
) -> Result<Vec<Piece>, SyntaxError> {
    if place.is_empty() {
        return Ok(vec![Piece::Text(place)]);
    }
    let (mut pieces, mut at) = (Vec::new(), place.start);
    while at < place.end {
        let invalid = SyntaxError::InvalidReference { offset: at, wildcards };
        let taken = |digits: &[u8]| {
            let number: usize = str::from_utf8(digits).ok()?.parse().ok()?;
            (1..=wildcards).contains(&number).then(|| Piece::Taken(number - 1))
        };
        let (piece, length) = match &template[at..place.end] {
            [b'$', b'$', ..] => (Piece::Text(at..at + 1), 2),
            [b'$', b'{', rest @ ..] => match split_digits(rest) {
                (digits, [b'}', ..]) => (taken(digits).ok_or(invalid)?, digits.len() + 3),
                _ => return Err(invalid),
            },
            [b'$', rest @ ..] if let (digits @ [_, ..], _) = split_digits(rest) => {
                (taken(digits).ok_or(invalid)?, digits.len() + 1)
            }
            text => {
                let length = 1 + text[1..].iter().take_while(|&&byte| byte != b'$').count();
                (Piece::Text(at..at + length), length)
            }
        };
        pieces.push(piece);
        at += length;
    }
    Ok(pieces)
}

fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
}

impl fmt::Debug for Rewrite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Rewrite({:?}, \"{}\")", self.pattern, self.template.escape_ascii())
    }
}
