//! Telling a slip of the hand from a different word.

/// The known name that `name` is a misspelling of: by case, punctuation, an `x-` too many or too
/// few, or one edit.
pub fn likely_meant<'k>(
    name: &str,
    mut known: impl Iterator<Item = &'k str> + Clone,
) -> Option<&'k str> {
    fn letters(name: &str) -> Vec<u8> {
        let letters =
            name.bytes().filter(u8::is_ascii_alphanumeric).map(|it| it.to_ascii_lowercase());
        letters.skip_while(|&letter| letter == b'x').collect()
    }
    if known.clone().any(|it| it == name) {
        return None;
    }
    let written = letters(name);
    known.find(|it| letters(it) == written || one_edit_apart(&letters(it), &written))
}

/// One letter added, dropped or changed, or two swapped. Short words and numbers differ that
/// little on purpose.
pub fn one_edit_apart(left: &[u8], right: &[u8]) -> bool {
    let prefix = left.iter().zip(right).take_while(|(a, b)| a == b).count();
    let pairs_from_end = left[prefix..].iter().rev().zip(right[prefix..].iter().rev());
    let suffix = pairs_from_end.take_while(|(a, b)| a == b).count();
    let edits = [&left[prefix..left.len() - suffix], &right[prefix..right.len() - suffix]];
    let is_slip = match edits {
        [[] | [_], [] | [_]] => true,
        [[a, b], [c, d]] => a == d && b == c,
        _ => false,
    };
    is_slip
        && left.len().max(right.len()) > 3
        && !edits.iter().any(|edit| edit.iter().any(u8::is_ascii_digit))
}
