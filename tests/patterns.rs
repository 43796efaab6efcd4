//! `Pattern` against two independent judges: the router on every short key, and a search of all
//! the states that a pair of patterns can be in.

use std::collections::{HashMap, HashSet};

use topicswap::{CompareError, Config, Dialect, Pattern, Router, SyntaxError};

/// Every text of up to `most` of these words, and the empty one.
fn texts(words: &[&str], separator: &str, most: usize) -> Vec<String> {
    let mut all = vec![String::new()];
    let mut longest: Vec<String> = words.iter().map(|&word| word.to_owned()).collect();
    for _ in 1..most {
        let next = longest
            .iter()
            .flat_map(|text| words.iter().map(move |word| format!("{text}{separator}{word}")))
            .collect();
        all.append(&mut longest);
        longest = next;
    }
    all.append(&mut longest);
    all.sort();
    all.dedup();
    all
}

/// Routes every key, and reads the three relations off the sets of keys that the patterns get.
fn agrees_with_the_router(dialect: Dialect, patterns: &[String], keys: &[String]) {
    let patterns: Vec<_> =
        patterns.iter().filter_map(|text| Pattern::parse(text, dialect).ok()).collect();
    let router: Router<usize> = Router::with_config(Config::new(dialect));
    router.commit(patterns.iter().zip(0..).collect()).unwrap();

    let mut key_sets = vec![vec![0u128; keys.len().div_ceil(128)]; patterns.len()];
    for (index, key) in keys.iter().enumerate() {
        let Ok(routes) = router.route(key) else {
            assert!(patterns[0].matches(key).is_err(), "{key:?}");
            continue;
        };
        for &pattern in &routes {
            key_sets[pattern][index / 128] |= 1 << (index % 128);
        }
        for (pattern, set) in patterns.iter().zip(&key_sets) {
            let routed = set[index / 128] >> (index % 128) & 1 == 1;
            assert_eq!(pattern.matches(key), Ok(routed), "{pattern:?} on {key:?}");
        }
    }
    for (left, left_keys) in patterns.iter().zip(&key_sets) {
        for (right, right_keys) in patterns.iter().zip(&key_sets) {
            let pairs = || left_keys.iter().zip(right_keys);
            let covers = pairs().all(|(left, right)| right & !left == 0);
            let overlaps = pairs().any(|(left, right)| left & right != 0);
            assert_eq!(left.covers(right), Ok(covers), "{left:?} covers {right:?}");
            assert_eq!(left.overlaps(right), Ok(overlaps), "{left:?} overlaps {right:?}");
        }
    }
}

#[test]
fn an_intersection_matches_the_keys_that_both_patterns_do() {
    for (dialect, separator, words) in [
        (Dialect::Amqp, ".", ["a", "", "*", "#"]),
        (Dialect::Mqtt, "/", ["$s", "", "+", "#"]),
        (Dialect::Nats, ".", ["a", "b", "*", ">"]),
    ] {
        let keys = texts(&[words[0], words[1], "x"], separator, 5);
        let mut known: HashMap<Pattern, Vec<bool>> = HashMap::new();
        let mut keys_of = |pattern: &Pattern| -> Vec<bool> {
            let find = || keys.iter().map(|key| pattern.matches(key) == Ok(true)).collect();
            known.entry(pattern.clone()).or_insert_with(find).clone()
        };
        let patterns = texts(&words, separator, 3);
        let patterns = || patterns.iter().filter_map(|text| Pattern::parse(text, dialect).ok());
        for (left, right) in patterns().flat_map(|a| patterns().map(move |b| (a.clone(), b))) {
            let parts = left.intersection(&right).unwrap();
            assert_eq!(left.overlaps(&right), Ok(!parts.is_empty()), "{left:?} {right:?}");
            assert!(parts.iter().all(|part| Pattern::parse(part, dialect).is_ok()), "{parts:?}");
            assert!(dialect == Dialect::Amqp || parts.len() <= 1, "{parts:?}");
            let sets: Vec<_> = parts.iter().map(&mut keys_of).collect();
            let (in_left, in_right) = (keys_of(&left), keys_of(&right));
            for (at, key) in keys.iter().enumerate() {
                let found = sets.iter().any(|set| set[at]);
                assert_eq!(found, in_left[at] && in_right[at], "{left:?} {right:?} on {key:?}");
            }
        }
    }
}

#[test]
fn an_intersection_with_too_many_parts_is_refused() {
    let [left, right] = ["#.a", "#.b"].map(|piece| amqp(&([piece; 20].join(".") + ".#")));
    assert!(matches!(left.intersection(&right), Err(CompareError::TooCostly { .. })));
    assert_eq!(left.intersection(&amqp("#")), Ok(vec![left]));
}

#[test]
fn all_short_amqp_patterns_agree_with_the_router() {
    let patterns = texts(&["a", "", "*", "#"], ".", 4);
    agrees_with_the_router(Dialect::Amqp, &patterns, &texts(&["a", "", "x"], ".", 7));
}

#[test]
fn all_short_mqtt_patterns_agree_with_the_router() {
    let patterns = texts(&["a", "$s", "", "+", "#"], "/", 3);
    agrees_with_the_router(Dialect::Mqtt, &patterns, &texts(&["a", "$s", "", "x", "+"], "/", 5));
}

#[test]
fn all_short_nats_patterns_agree_with_the_router() {
    let patterns = texts(&["a", "$s", "*a", "*", ">"], ".", 3);
    agrees_with_the_router(Dialect::Nats, &patterns, &texts(&["a", "$s", "*a", "x", ""], ".", 5));
}

/// The places in an AMQP pattern that the words read so far can have led to, a bit for each.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Places(u32);

impl Places {
    /// Adds the places reached by leaving a `#` empty.
    fn closed(mut self, pattern: &[&str]) -> Self {
        for (at, &step) in pattern.iter().enumerate() {
            if step == "#" && self.has(at) {
                self.0 |= 2 << at;
            }
        }
        self
    }

    fn after(self, word: &str, pattern: &[&str]) -> Self {
        let moves = pattern.iter().enumerate().filter(|&(at, _)| self.has(at));
        let next = moves.fold(0, |next, (at, &step)| match step {
            "#" => next | 1 << at,
            _ if step == "*" || step == word => next | 2 << at,
            _ => next,
        });
        Self(next).closed(pattern)
    }

    fn has(self, at: usize) -> bool {
        self.0 >> at & 1 == 1
    }
}

/// Each (matches `left`, matches `right`) that a key of any length can give.
fn verdicts(left: &[&str], right: &[&str]) -> HashSet<(bool, bool)> {
    let start = (Places(1).closed(left), Places(1).closed(right));
    let (mut seen, mut waiting) = (HashSet::from([start]), vec![start]);
    while let Some((in_left, in_right)) = waiting.pop() {
        for word in ["a", "b", "other"] {
            let next = (in_left.after(word, left), in_right.after(word, right));
            if seen.insert(next) {
                waiting.push(next);
            }
        }
    }
    seen.iter().map(|(a, b)| (a.has(left.len()), b.has(right.len()))).collect()
}

#[test]
fn long_patterns_agree_with_a_search_of_all_states() {
    const STEPS: [&str; 7] = ["a", "a", "b", "*", "*", "#", "#"];
    let mut rng = fastrand::Rng::with_seed(4);
    let (mut covering, mut disjoint) = (0, 0);
    for _ in 0..10_000 {
        let right: Vec<_> = (0..rng.usize(1..=12)).map(|_| STEPS[rng.usize(..7)]).collect();
        // A few edits away, since unrelated patterns hardly ever cover each other.
        let mut left = right.clone();
        for _ in 0..rng.usize(1..=4) {
            let (at, step) = (rng.usize(..left.len()), STEPS[rng.usize(..7)]);
            match rng.u8(..4) {
                0 => left.insert(at, step),
                1 if at > 0 => left.swap(at - 1, at),
                2 if at > 0 => drop(left.remove(at)),
                _ => left[at] = step,
            }
        }
        let verdicts = verdicts(&left, &right);
        let covers = !verdicts.contains(&(false, true));
        let overlaps = verdicts.contains(&(true, true));
        let [left, right] = [left, right].map(|steps| amqp(&steps.join(".")));
        assert_eq!(left.covers(&right), Ok(covers), "{left} covers {right}");
        assert_eq!(left.overlaps(&right), Ok(overlaps), "{left} overlaps {right}");
        covering += usize::from(covers);
        disjoint += usize::from(!overlaps);
    }
    assert!(covering > 1000 && disjoint > 1000, "{covering} covering, {disjoint} disjoint");
}

fn amqp(text: &str) -> Pattern {
    Pattern::parse(text, Dialect::Amqp).unwrap()
}

/// `text` as a router with the widest limits lists it.
fn oversized(text: &str, dialect: Dialect) -> Pattern {
    let config = Config::new(dialect).with_max_bytes(u16::MAX).with_max_words(u16::MAX);
    let router: Router<u8> = Router::with_config(config);
    router.bind(text, 0).unwrap();
    router.all_bindings_of(&0).remove(0).pattern
}

#[test]
fn patterns_that_explode_an_automaton_get_an_answer() {
    // A deterministic automaton for this has 2^100 states.
    let far_from_the_end = amqp(&format!("#.a{}", ".*".repeat(100)));
    let many_gaps = amqp(&format!("{}b", "#.a.".repeat(60)));
    assert_eq!(far_from_the_end.covers(&many_gaps), Ok(false));
    assert_eq!(far_from_the_end.covers(&amqp(&format!("#.a.#{}", ".a".repeat(101)))), Ok(true));
    assert_eq!(far_from_the_end.overlaps(&many_gaps), Ok(true));
    assert_eq!(many_gaps.covers(&many_gaps), Ok(true));
    assert_eq!(many_gaps.matches(["a"; 127].join(".")), Ok(false));

    // The longest search that the default limits allow.
    let nearly_everywhere = amqp(&format!("#{}b.#", ".".repeat(128)));
    assert_eq!(nearly_everywhere.covers(&amqp(&".".repeat(255))), Ok(false));
}

#[test]
fn past_the_bound_it_says_so() {
    let needle = oversized(&format!("#.{}b.#", "a.".repeat(2000)), Dialect::Amqp);
    let haystack = oversized(&["a"; 4000].join("."), Dialect::Amqp);
    let error = needle.covers(&haystack).unwrap_err();
    assert_eq!(
        error.to_string(),
        "comparing the patterns could take more than the limit of 1048576 steps"
    );
    assert_eq!(needle.overlaps(&haystack), Err(error));
    assert_eq!(haystack.overlaps(&needle), Err(error));

    // Length alone is no reason to refuse.
    assert_eq!(haystack.covers(&haystack), Ok(true));
    let deep = oversized(&format!("{}#", "+/".repeat(32_000)), Dialect::Mqtt);
    assert_eq!(deep.covers(&deep), Ok(true));
}

#[test]
fn dialects_do_not_mix() {
    let nats = Pattern::parse("a", Dialect::Nats).unwrap();
    for result in [amqp("a").covers(&nats), amqp("a").overlaps(&nats)] {
        assert!(matches!(
            result,
            Err(CompareError::DifferentDialects { left: Dialect::Amqp, right: Dialect::Nats, .. })
        ));
    }
    assert_ne!(amqp("a"), nats);
}

#[test]
fn a_listed_pattern_equals_the_parsed_one_and_keeps_its_routers_limits() {
    let (listed, parsed) = (oversized("a.#", Dialect::Amqp), amqp("a.#"));
    assert!(HashSet::from([listed.clone()]).contains(&parsed));
    assert!(listed.cmp(&parsed).is_eq());

    let key = ["a"; 200].join(".");
    assert_eq!(listed.matches(&key), Ok(true));
    assert!(matches!(
        parsed.matches(&key),
        Err(SyntaxError::TooLong { length: 399, limit: 255, .. })
    ));
    let roomy = Config::default().with_max_bytes(400);
    assert_eq!(roomy.parse_pattern(&key).unwrap().matches(&key), Ok(true));
    assert!(Config::default().parse_pattern(&key).is_err());
}

/// The captures by trying every way, each wildcard's shortest first.
fn naive_captures<'k>(pattern: &[&str], key: &[&'k str]) -> Option<Vec<Vec<&'k [u8]>>> {
    let Some((&first, rest)) = pattern.split_first() else { return key.is_empty().then(Vec::new) };
    let mut lengths = match first {
        "#" => 0..=key.len(),
        ">" => 1..=key.len(),
        "*" | "+" => 1..=key.len().min(1),
        _ => return naive_captures(rest, key.get(1..).filter(|_| key[0] == first)?),
    };
    lengths.find_map(|length| {
        let mut captures = naive_captures(rest, &key[length..])?;
        captures.insert(0, key[..length].iter().map(|word| word.as_bytes()).collect());
        Some(captures)
    })
}

#[test]
fn captures_agree_with_trying_every_way() {
    for (dialect, separator, [one, many]) in [
        (Dialect::Amqp, ".", ["*", "#"]),
        (Dialect::Mqtt, "/", ["+", "#"]),
        (Dialect::Nats, ".", ["*", ">"]),
    ] {
        let keys = texts(&["a", "", "$s"], separator, 5);
        for text in texts(&["a", "", one, many], separator, 4) {
            let Ok(pattern) = Pattern::parse(&text, dialect) else { continue };
            let steps: Vec<_> = text.split(separator).filter(|_| !text.is_empty()).collect();
            for key in &keys {
                let words: Vec<_> = key.split(separator).filter(|_| !key.is_empty()).collect();
                let expected = (pattern.matches(key))
                    .map(|matches| matches.then(|| naive_captures(&steps, &words).unwrap()));
                assert_eq!(pattern.captures(key), expected, "{pattern:?} on {key:?}");
            }
        }
    }
}

#[test]
fn captures_do_not_try_every_way() {
    let many_gaps = amqp(&format!("{}b", "#.a.".repeat(60)));
    assert_eq!(many_gaps.captures(&["a"; 127].join(".")), Ok(None));
    let key = format!("{}b", "a.".repeat(120));
    assert_eq!(many_gaps.captures(&key).unwrap().unwrap()[59].len(), 60);
}

#[test]
fn a_shared_subscription_splits_into_its_group_and_filter() {
    let mqtt = Config::new(Dialect::Mqtt).with_max_words(3);
    for (text, group, filter) in [
        ("$share/g/a/+/#", Some("g"), "a/+/#"),
        ("$share/g//", Some("g"), "/"),
        ("$share", None, "$share"),
        ("$SHARE/g/a", None, "$SHARE/g/a"),
        ("$shared/g/a", None, "$shared/g/a"),
    ] {
        assert_eq!(mqtt.split_shared(text), Ok((group, filter)));
    }
    for (text, cause) in [
        ("$share/", "GROUP"),
        ("$share/g", "GROUP"),
        ("$share/g/", "GROUP"),
        ("$share//a", "GROUP"),
        ("$share/+/a", "GROUP"),
        ("$share/#", "GROUP"),
        ("$share/g/$share/h", "no second `$share/`"),
        ("$share/#/a", "at byte 7"),
        ("$share/g+/a", "at byte 8"),
        ("$share/g\0/a", "at byte 8"),
        ("$share/g/#/a", "at byte 9"),
        ("$share/g/a/b/c/d", "4 words"),
        ("a/#/b", "at byte 2"),
    ] {
        let error = mqtt.split_shared(text).unwrap_err().to_string();
        assert!(error.contains(cause), "{text}: {error}");
    }
    assert_eq!(Config::new(Dialect::Amqp).split_shared("$share/g/a"), Ok((None, "$share/g/a")));
    assert!(Config::new(Dialect::Nats).split_shared("a..b").is_err());
}
