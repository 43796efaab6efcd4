//! A dialect with other symbols answers as it does with its own.

use std::mem::discriminant;

use fastrand::Rng;
use topicswap::{Batch, Binding, CompareError, Config, Cursor, Dialect, Router, SyntaxError};

use crate::{DIALECTS, destinations, sorted};

/// Among them: one wildcard that starts the other, either way round; the usual ones swapped; the
/// longest; and some that are not ASCII.
const SYMBOLS: [(u8, &str, &str); 7] = [
    (b'/', "*", "**"),
    (b':', "**", "*"),
    (b'.', "#", "*"),
    (b'|', "{one}", "{any++}"),
    (b'-', "·", "…"),
    (b'\\', "?", "..."),
    (b'~', "ONE", "O"),
];

/// A text as words, in which `1` and `n` stand for the two wildcards.
type Text = Vec<&'static str>;

fn text(rng: &mut Rng, is_pattern: bool) -> Text {
    const WORDS: [&str; 12] =
        ["a", "a", "b", "b", "", "$s", "$share", "eight888", "ü", "a1", "n b", "1"];
    let word = |rng: &mut Rng| match rng.u8(..8) {
        0 | 1 if is_pattern => "1",
        2 if is_pattern => "n",
        _ => rng.choice(WORDS).unwrap(),
    };
    (0..rng.usize(1..=4)).map(|_| word(rng)).collect()
}

fn spell(text: &[&str], config: &Config) -> String {
    let (separator, one, many) = config.symbols();
    let words =
        text.iter().map(|word| word.replace('n', "\n").replace('1', one).replace('\n', many));
    words.collect::<Vec<_>>().join(&char::from(separator).to_string())
}

/// A valid pattern as the words that `spell` takes, so that two spellings can be compared.
fn unspell(pattern: impl ToString, config: &Config) -> Vec<String> {
    let (separator, one, many) = config.symbols();
    let mut wildcards = [(one, "1"), (many, "n")];
    wildcards.sort_by_key(|(wildcard, _)| usize::MAX - wildcard.len());
    let word = |word: &str| wildcards.iter().fold(word.to_owned(), |it, (a, b)| it.replace(a, b));
    pattern.to_string().split(char::from(separator)).map(word).collect()
}

/// Everything that a table of `patterns`, and the patterns by themselves, say about `texts`.
fn answers(config: &Config, patterns: &[Text], texts: &[Text]) -> Vec<String> {
    let (mut said, mut batch, mut parsed) = (Vec::new(), Batch::new(), Vec::new());
    let cause = |error: SyntaxError| discriminant(&error);
    for (id, pattern) in (0..).zip(patterns) {
        let pattern = spell(pattern, config);
        match config.split_shared(&pattern) {
            Ok((Some(group), filter)) => batch.join(filter, group, id, ()),
            Ok((None, filter)) => {
                batch.bind(filter, id);
                parsed.push(config.parse_pattern(filter).unwrap());
            }
            Err(error) => said.push(format!("{id}: {:?}", cause(error))),
        }
    }
    let router: Router<u32> = Router::with_config(config.clone());
    router.commit(batch).unwrap();
    let removed = router.unbind_all(&7).unwrap();
    said.push(format!("{} removed", removed.changes().len()));

    let snapshot = router.snapshot();
    let line = |it: Binding<'_, u32>| (*it.destination(), unspell(it.pattern(), config));
    let (mut after, mut listed) = (Cursor::default(), Vec::new());
    while let Some(binding) = snapshot.bindings_after(&after).unwrap().next() {
        listed.push(line(binding));
        after = binding.cursor();
    }
    said.push(format!("{:?}", sorted(listed)));

    for (index, text) in texts.iter().enumerate() {
        let text = spell(text, config);
        let pattern = &parsed[index % parsed.len()];
        let matches = snapshot.matches(&text).ok();
        let queries = [snapshot.covering(&text), snapshot.covered_by(&text)];
        let queries = queries.into_iter().chain([snapshot.overlapping(&text)]);
        let taken = |words: Vec<&[u8]>| {
            Vec::from_iter(words.iter().map(|it| unspell(String::from_utf8_lossy(it), config)))
        };
        let other = config.parse_pattern(&text).map_err(cause).map(|other| {
            let common = pattern.intersection(&other).unwrap();
            let common = sorted(common.iter().map(|part| unspell(part, config)));
            (pattern.covers(&other), pattern.overlaps(&other), common)
        });
        said.push(format!(
            "{index}: {:?} {:?} {:?} {:?} {:?} {other:?} {}",
            matches.map(|it| (destinations(&it), it.groups().count())),
            queries.map(|found| found.ok().map(destinations)).collect::<Vec<_>>(),
            router.has_match(&text).ok(),
            pattern.matches(&text).map_err(cause),
            pattern
                .captures(&text)
                .map_err(cause)
                .map(|all| all.map(|it| Vec::from_iter(it.into_iter().map(taken)))),
            config.is_word(&text),
        ));
    }
    said
}

#[test]
fn a_respelt_table_answers_as_the_built_in_one_does() {
    let mut rng = Rng::with_seed(1);
    for dialect in DIALECTS {
        for (separator, one, many) in SYMBOLS {
            // Enough patterns that the trie has nodes as well as rows.
            let patterns: Vec<_> = (0..250).map(|_| text(&mut rng, true)).collect();
            let texts: Vec<_> = (0..150).map(|n| text(&mut rng, n % 2 == 0)).collect();
            let own = Config::new(dialect);
            let respelt = own.clone().with_symbols(separator, one, many).unwrap();
            let [own, respelt] = [own, respelt].map(|config| answers(&config, &patterns, &texts));
            assert!(own.iter().filter(|line| line.contains("Ok(true)")).count() > 3);
            for (own, respelt) in own.iter().zip(&respelt) {
                assert_eq!(own, respelt, "{dialect} with {one} and {many}");
            }
            assert_eq!(own.len(), respelt.len());
        }
    }
}

fn paths(dialect: Dialect) -> Config {
    Config::new(dialect).with_symbols(b':', "*", "**").unwrap()
}

#[test]
fn the_dialects_own_symbols_become_text() {
    for dialect in DIALECTS {
        let patterns = ["a.b/c:*", "#:**", "+:**", ">:**"].into_iter().zip(0..);
        let router: Router<u32> = Router::load(paths(dialect), patterns).unwrap();
        for (key, expected) in [("a.b/c:d.e/f", 0), ("#:x", 1), ("+:x", 2), (">:x", 3)] {
            assert!(router.route(key).unwrap().iter().eq(&[expected]), "{dialect} {key}");
        }
    }
    // Choosing symbols is choosing a syntax.
    assert!(Config::default().with_symbols(b':', "*", "**").unwrap().check_pattern("a/+").is_ok());
}

#[test]
fn an_error_shows_the_whole_wildcard() {
    let mqtt = paths(Dialect::Mqtt);
    for (error, message) in [
        (mqtt.check_pattern("a:**:b"), "`**` at byte 2 must be the last word"),
        (mqtt.check_pattern("a:b**"), "`**` at byte 3 must be a whole word"),
        (mqtt.check_pattern("a:***"), "`**` at byte 2 must be a whole word"),
        (mqtt.check_key("a:**"), "`**` at byte 2 is allowed only in a pattern"),
        (mqtt.check_key("a:b*"), "`*` at byte 3 is allowed only in a pattern"),
    ] {
        assert_eq!(error.unwrap_err().to_string(), format!("the wildcard {message}"));
    }
}

#[test]
fn symbols_that_clash_are_refused() {
    for (separator, one, many, reason) in [
        (b'/', "*", "*", "the same"),
        (b'*', "*", "#", "contains the separator"),
        (b'.', "*", "...", "contains the separator"),
        (b'/', "", "#", "1 to 7 bytes"),
        (b'/', "*", "********", "1 to 7 bytes"),
        (b'/', "* ", "#", "white space"),
        (b'/', "*", "#\0", "control"),
        (b'/', "$", "#", "`$`"),
        (b'$', "*", "#", "`$`"),
        (0, "*", "#", "punctuation"),
        (b' ', "*", "#", "punctuation"),
        (b'a', "*", "#", "punctuation"),
        (0xc3, "*", "#", "punctuation"),
    ] {
        let error = Config::new(Dialect::Mqtt).with_symbols(separator, one, many).unwrap_err();
        assert!(error.to_string().contains(reason), "{one} {many}: {error}");
    }
}

#[test]
fn patterns_with_different_symbols_are_not_compared() {
    let (own, respelt) = (Config::new(Dialect::Amqp), paths(Dialect::Amqp));
    assert_eq!(respelt.clone().with_symbols(b'.', "*", "#"), Ok(own.clone()));
    let [own, respelt] = [own, respelt].map(|config| config.parse_pattern("*").unwrap());
    assert_ne!(own, respelt);
    assert!(matches!(own.covers(&respelt), Err(CompareError::DifferentSymbols { .. })));
}

#[test]
fn a_word_cannot_widen_a_pattern() {
    let texts = ["ann", "", "*", "**", "+", "#", ">", "a.b", "a/b", "a:b", "a*", "a+", "a b", "\0"];
    for (config, words) in [
        (Config::new(Dialect::Amqp), "ann,**,+,>,a/b,a:b,a*,a+,a b,\0"),
        (Config::new(Dialect::Mqtt), "ann,*,**,>,a.b,a:b,a*,a b"),
        (Config::new(Dialect::Nats), "ann,**,+,#,a/b,a:b,a*,a+,\0"),
        (paths(Dialect::Mqtt), "ann,+,#,>,a.b,a/b,a+,a b"),
    ] {
        assert!(texts.into_iter().filter(|text| config.is_word(text)).eq(words.split(',')));
        assert!(!config.is_word("a".repeat(70_000)));
    }
}
