//! Patterns that would match nothing, and are refused.

use topicswap::{Batch, Config, Dialect, Error, Router, SyntaxError};

use crate::router;

/// Why `pattern` is refused, which is the same in every call that takes one.
fn refusal(router: &Router<u32>, pattern: &str) -> Option<SyntaxError> {
    let (snapshot, config) = (router.snapshot(), router.config());
    let batch = || Batch::from_iter([(pattern, 1)]);
    let errors = [
        router.bind(pattern, 1).err(),
        router.unbind(pattern, &1).err(),
        router.join(pattern, "crew", 1, ()).err(),
        router.leave(pattern, "crew", &1).err(),
        router.submit(batch()).unwrap().wait().err(),
        Router::<u32>::load(config.clone(), [(pattern, 1)]).err(),
        snapshot.covering(pattern).err(),
        snapshot.covered_by(pattern).err(),
        snapshot.overlapping(pattern).err(),
        snapshot.bindings_at(pattern).err(),
        snapshot.count_at(pattern).err(),
        snapshot.value(pattern, &1).err(),
    ];
    let expected = config.parse_pattern(pattern).err();
    for error in errors {
        let cause = error.map(|error| match error {
            Error::Pattern { cause, .. } => cause,
            other => panic!("{other}"),
        });
        assert_eq!(cause, expected, "{pattern}");
    }
    expected
}

#[test]
fn a_shared_subscription_must_be_split() {
    let mqtt = router(Dialect::Mqtt);
    for pattern in ["$share/g/a/+", "$share/g/barn/7/camera", "$share/#", "$share/"] {
        let cause = refusal(&mqtt, pattern).unwrap();
        assert!(matches!(cause, SyntaxError::UnsplitShare { .. }), "{pattern}");
        assert!(cause.to_string().contains("split_shared"));
    }
    for pattern in ["$share", "$shared/g/a", "a/$share/g"] {
        assert_eq!(refusal(&mqtt, pattern), None, "{pattern}");
    }
    for dialect in [Dialect::Amqp, Dialect::Nats] {
        assert_eq!(refusal(&router(dialect), "$share/g/a"), None);
    }
}

#[test]
fn another_dialects_pattern_needs_a_chosen_dialect() {
    let roomy = Router::with_config(Config::default().with_max_bytes(1000));
    let mqtt = ["barn/+/camera", "barn/#", "+/door", "+", "/#", "fw/v1.2/#", "$share/g/a"];
    let nats = ["orders.>", "orders.*.>", ">"];
    for (patterns, setting) in [(&mqtt[..], "Dialect::Mqtt"), (&nats, "Dialect::Nats")] {
        for pattern in patterns {
            let cause = refusal(&Router::new(), pattern).unwrap();
            assert!(cause.to_string().contains(setting), "{pattern}: {cause}");
            assert_eq!(refusal(&roomy, pattern), Some(cause));

            // To RabbitMQ, all of that is text.
            let amqp = router(Dialect::Amqp);
            amqp.bind(pattern, 1).unwrap();
            assert_eq!(amqp.has_match(pattern), Ok(true));
        }
    }
}

#[test]
fn amqp_that_merely_has_those_characters_needs_none() {
    for pattern in ["#", "a.#", "barn/7/camera", "lang.c++", "tel.+44", "a/#/b", "a->", "*.a/+/b"] {
        assert_eq!(refusal(&Router::new(), pattern), None, "{pattern}");
    }
}
