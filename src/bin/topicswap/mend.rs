//! What a pattern with a slip in it was meant to be. `lint` and `explain` both suggest this.

use topicswap::Dialect;

use crate::dialect::{SYNTAXES, Syntax};
use crate::text::is_blank;

impl Syntax {
    /// `pattern` with all its slips mended, if the result matches a key of the kind that was meant.
    /// There is none where a wildcard would swallow whole words, or all that the pattern names.
    pub fn mend(self, pattern: &str) -> Option<String> {
        let words =
            self.words(pattern).flat_map(|word| self.foreign_parts(word).unwrap_or(vec![word]));
        let words: Vec<&str> =
            words.map(|word| word.trim_matches(is_blank)).filter(|word| !word.is_empty()).collect();
        let (mut mended, mut meant) = (Vec::new(), Vec::new());
        for (index, &word) in words.iter().enumerate() {
            if self.likely_separator(word).is_some() {
                return None;
            }
            let word = self.translate_wildcard(word).unwrap_or(word);
            let is_amqp = self.dialect == Dialect::Amqp;
            let may_be_many = is_amqp || index + 1 == words.len();
            let is_plain = |text: &&str| {
                !text.is_empty() && !text.contains(self.one) && !text.contains(self.many)
            };
            let stems = [word.strip_suffix(self.many), word.strip_prefix(self.many)];
            let glued = match stems.map(|stem| stem.filter(is_plain)) {
                _ if ["**", "##", ">>"].contains(&word) && may_be_many => vec![self.many],
                [Some(stem), _] if may_be_many => vec![stem, self.many],
                [_, Some(stem)] if is_amqp => vec![self.many, stem],
                _ => vec![word],
            };
            for word in glued {
                mended.push(if self.is_partial_wildcard(word) { self.one } else { word });
                meant.push(match word == self.many {
                    true => ["x", "x"].join(self.separator),
                    false => word.replace(self.one, "x").replace(self.many, "x"),
                });
            }
        }
        let mended = mended.join(self.separator);
        let is_apt = self.names_a_word(&mended) || !pattern.contains(char::is_alphanumeric);
        let matches = self.matches(&mended, &meant.join(self.separator));
        (!words.is_empty() && is_apt && matches).then_some(mended)
    }

    /// The mark that sets a wildcard off inside `word`, as `:` does in `inbox:*:read`.
    pub fn likely_separator(self, word: &str) -> Option<char> {
        let sets_off = |mark| word.split(mark).any(|part| self.is_wildcard(part));
        word.chars().find(|&it| ":/\\|,;@=~".contains(it) && sets_off(it))
    }

    /// The patterns that `pattern` may have been meant to list, as `a.b,c.d` or `a.(b|c)` does.
    pub fn listed(self, pattern: &str) -> Vec<String> {
        const MARKS: [char; 3] = [',', '|', ';'];
        let Some(word) = self.words(pattern).find(|it| it.contains(MARKS)) else {
            return Vec::new();
        };
        let bare = |text: &str| text.trim_matches(|c| " ()[]{}".contains(c)).to_owned();
        let in_word = word.split(MARKS).map(|choice| pattern.replacen(word, &bare(choice), 1));
        pattern.split(MARKS).map(bare).chain(in_word).collect()
    }

    /// The words of another dialect's pattern, which this dialect reads as the one `word`.
    pub fn foreign_parts(self, word: &str) -> Option<Vec<&str>> {
        let parts = || word.split(self.other_separator());
        let is_wild = |part| SYNTAXES.iter().any(|syntax| syntax.is_wildcard(part));
        (!self.is_wildcard(word) && parts().any(is_wild)).then(|| parts().collect())
    }
}
