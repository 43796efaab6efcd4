//! `lint` on definitions: exchange types, and how things are joined.

use serde_json::{Value, json};

use crate::lint::{findings, summary};
use crate::support::{SHOP, assert_mentions, definitions, file, input, json_file, json_lines, run};

#[test]
fn the_sample_is_clean() {
    assert_eq!(run(&["lint", SHOP]).clean(), "no findings\n");
}

#[test]
fn a_key_is_judged_by_the_type_of_its_exchange() {
    let exchanges = json!([{"name": "d", "type": "direct"}, {"name": "f", "type": "fanout"}]);
    let export = definitions(
        exchanges,
        &[
            ("d", "order.*", "q"),
            ("d", "order.a", "q"),
            ("d", "reply.1234567", "q"),
            ("f", "a..b*", "q"),
        ],
    );
    let export = json_file(&export);
    assert_eq!(summary(&export, &[]), ["wildcard-on-direct order.*"]);
    assert_eq!(
        findings(&export, &[])[0]["place"],
        json!({"file": export.path, "vhost": "/", "exchange": "d", "binding": 0})
    );
}

#[test]
fn a_queue_and_an_exchange_of_one_name_are_different_destinations() {
    let exchanges = json!([{"name": "t", "type": "topic"}, {"name": "x", "type": "fanout"}]);
    let mut export =
        definitions(exchanges, &[("t", "a.#", "x"), ("t", "a.b", "x"), ("x", "", "q")]);
    assert_eq!(summary(&json_file(&export), &[]), ["covered-binding a.b"]);
    export["queues"] = json!([{"name": "q"}, {"name": "x"}]);
    export["bindings"][1]["destination_type"] = json!("queue");
    assert_eq!(summary(&json_file(&export), &[]), [""; 0]);
}

#[test]
fn finds_what_dangles() {
    let exchanges =
        json!([{"name": "x", "type": "direct", "arguments": {"alternate-exchange": "absent"}}]);
    let mut export = definitions(
        exchanges,
        &[
            ("x", "k", "q"),
            ("ghost", "from", "q"),
            ("x", "to", "gone"),
            ("", "q", "q"),
            ("", "alias", "q"),
        ],
    );
    export["queues"] = json!([{"name": "q", "arguments": {"x-dead-letter-exchange": "dlx"}}, {"name": "r", "arguments": {"x-dead-letter-exchange": ""}}]);
    assert_eq!(
        summary(&json_file(&export), &[]),
        [
            "dangling-binding from",
            "dangling-binding to",
            "dangling-binding alias",
            "dangling-alternate x",
            "dangling-dead-letter -"
        ]
    );
}

#[test]
fn finds_exchanges_that_lead_to_no_queue() {
    let mut exchanges = ["empty", "ping", "pong", "relay", "sink"]
        .map(|name| json!({"name": name, "type": "fanout"}))
        .to_vec();
    exchanges.push(
        json!({"name": "saved", "type": "direct", "arguments": {"alternate-exchange": "relay"}}),
    );
    exchanges.push(json!({"name": "plugin", "type": "x-federation-upstream"}));
    let export = definitions(
        json!(exchanges),
        &[("ping", "", "pong"), ("pong", "", "ping"), ("relay", "", "sink"), ("sink", "", "q")],
    );
    assert_eq!(
        summary(&json_file(&export), &["--all"]),
        ["empty", "ping", "pong"].map(|name| format!("dead-end-exchange {name}"))
    );
}

#[test]
fn checks_every_vhost_unless_one_is_named() {
    let export = json_file(&json!({"exchanges": [
        {"vhost": "a", "name": "x", "type": "topic"},
        {"vhost": "b", "name": "y", "type": "topic"},
    ]}));
    assert_eq!(summary(&export, &["--all"]), ["dead-end-exchange x", "dead-end-exchange y"]);
    assert_eq!(summary(&export, &["--vhost", "b"]), ["dead-end-exchange y"]);
}

#[test]
fn keys_are_followed_through_exchanges() {
    let exchanges = json!([{"name": "in", "type": "topic"}, {"name": "next", "type": "topic"}, {"name": "apart", "type": "topic"}]);
    let bindings = [
        ("in", "order.#", "next"),
        ("next", "*.paid", "q"),
        ("next", "*.paid", "r"),
        ("next", "*.void", "q"),
        ("apart", "x.*", "q"),
    ];
    let export = json_file(&definitions(exchanges, &bindings));
    let keys = file("keys", "order.paid\norder.lost\n");
    assert_eq!(
        summary(&export, &["--keys", &keys.path, "--exchange", "in"]),
        ["unroutable-key order.lost", "unused-binding *.void"]
    );
    run(&["lint", &export.path, "--keys", &keys.path]).refused(&["--exchange: apart, in, next"]);
    run(&["lint", &export.path, "--exchange", "in"]).refused(&["--keys"]);
}

#[test]
fn finds_what_goes_wrong_on_a_broker() {
    for (name, rules) in [
        ("dead-letter-key", "unroutable-dead-letter"),
        ("dead-letter-original-key", "unroutable-dead-letter"),
        ("dead-letter-policy", "dangling-dead-letter"),
        ("dead-letter-cycle", "dead-letter-cycle"),
        ("policy-tie", "policy-tie"),
        ("policy-tie-alternate", "policy-tie"),
        ("policy-shadowed", "policy-shadowed"),
        ("delayed-alternate", "delayed-alternate"),
        ("rabbitmq-x-alternate", "misspelt-name"),
        ("routingKey-typo", "import-ignored misspelt-name dead-end-exchange"),
        ("headers-only-x", "no-conditions no-conditions"),
        ("headers-blank", "no-conditions no-conditions"),
        ("empty-key-on-topic", "empty-key"),
        ("keys-on-fanout", "ignored-selector ignored-selector"),
        ("import-refused", "import-refused import-refused import-refused import-refused"),
        ("import-no-vhost", "import-refused"),
        ("type-typo", "import-refused"),
        ("undeclared-vhost", "import-refused"),
        ("duplicate-exchange", "import-refused conflicting-declaration"),
        ("ctl-export-omits-internal", "dangling-binding"),
        ("no-routing-key", "import-ignored dead-end-exchange"),
        ("quorum-with-priority", "import-refused"),
        ("stream-with-ttl", "import-refused"),
        ("quorum-transient", "import-ignored"),
        ("overflow-typo", "import-refused"),
        ("hash-header-and-property", "import-refused dead-end-exchange"),
        ("event-exchange", "import-refused"),
        ("operator-policy-ttl", "dead-letter-cycle"),
        ("default-queue-type", "import-ignored"),
        ("delivery-limit", "delivery-limit"),
        ("swallowed-by-exchange", "swallowed-keys"),
        ("key-list", "key-list"),
        ("mqtt-slash", "mqtt-separator"),
        ("mqtt-leading-dot", ""),
        ("policy-key-valid", ""),
        ("policy-keys-4.3", ""),
        ("overflow-by-policy", ""),
        ("at-least-once", ""),
        ("consistent-hash", ""),
        ("recent-history", ""),
        ("void-header", ""),
        ("lavinmq-delayed", ""),
        ("lavinmq-x-alternate", ""),
    ] {
        let found =
            json_lines(&run(&["lint", &input(&format!("{name}.json")), "--json", "--all"]).stdout);
        let found: Vec<&str> = found.iter().map(|it| it["rule"].as_str().unwrap()).collect();
        assert_eq!(found.join(" "), rules, "{name}");
    }
}

#[test]
fn never_advises_removing_a_binding_of_an_exchange_that_an_export_left_out() {
    let report = run(&["lint", &input("ctl-export-omits-internal.json")]).stdout;
    assert!(
        report.contains("leaves out internal exchanges") && !report.contains("remove"),
        "{report}"
    );
}

#[test]
fn explain_knows_what_lint_does() {
    let explain =
        |name, exchange| run(&["explain", &input(name), "--exchange", exchange, "k"]).clean();
    assert_mentions(
        &explain("policy-shadowed.json", "kiln"),
        &["`catch`", "only policy `cap-length` applies"],
    );
    assert_mentions(
        &explain("empty-key-on-topic.json", "tides"),
        &["-> everything", "`#` would match"],
    );
}

pub fn rules(export: &Value) -> String {
    let found = findings(&json_file(export), &["--allow", "use-direct"]);
    found.iter().map(|it| it["rule"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn judges_each_entry_as_an_import_does() {
    for (list, field, value, expected) in [
        ("queues", "arguments", json!({"x-message-ttl": "5"}), "import-refused"),
        ("queues", "arguments", json!({"x-dead-letter-exchange": 5}), "import-refused"),
        ("queues", "arguments", json!({"x-queue-type": "quorom"}), "import-refused"),
        ("queues", "arguments", json!({"dead-letter-exchange": "e"}), "misspelt-name"),
        ("queues", "arguments", json!({"x-mesage-ttl": 5}), "misspelt-name"),
        ("queues", "arguments", json!({"x-max-priority": 5, "owner": "us"}), ""),
        ("queues", "arguments", json!({"x-queue-type": "jms", "x-max-age": "1D"}), ""),
        ("queues", "arguments", json!({"x-max-age": "1D"}), "import-refused"),
        ("queues", "arguments", json!({"x-overflow": "drop-tail"}), "import-refused"),
        ("queues", "arguments", json!({"x-expires": 0}), "import-refused"),
        ("queues", "arguments", json!({"x-single-active-consumer": "true"}), "import-refused"),
        ("queues", "arguments", json!({"x-consumer-timeout": 5}), ""),
        (
            "queues",
            "arguments",
            json!({"x-queue-type": "quorum", "x-delivery-limit": "3"}),
            "import-ignored",
        ),
        ("queues", "durable", json!(false), ""),
        ("policies", "definition", json!({"max-lenght": 5}), "import-refused"),
        ("policies", "definition", json!({"x-message-ttl": 5}), "import-refused"),
        ("policies", "definition", json!({"max-priority": 5}), "import-refused"),
        ("policies", "definition", json!({"added-by-a-plugin": 5}), ""),
        ("policies", "apply-to", json!("jms_queues"), ""),
        ("exchanges", "type", json!("of-a-plugin"), ""),
        ("exchanges", "type", json!("Topic"), "import-refused"),
        ("exchanges", "type", json!("x-some-plugin"), ""),
        ("exchanges", "argument", json!({}), "misspelt-name"),
        ("bindings", "arguments", json!({"list": [null]}), "import-refused"),
        ("bindings", "arguments", json!({"x_match": "any"}), "misspelt-name"),
        ("bindings", "arguments", json!({"x-match": "any", "a": 1}), "ignored-selector"),
        ("policies", "definition", json!({}), "import-refused"),
        ("policies", "definition", json!({"ha-mode": "all"}), "import-refused"),
        ("policies", "definition", json!({"federation-upstream-set": "all"}), ""),
        ("policies", "apply-to", json!("queue"), "import-refused"),
        ("policies", "apply_to", json!("queues"), "misspelt-name"),
        ("policies", "pattern", json!("("), "unreadable-policy"),
        ("policies", "priority", json!(1.5), ""),
    ] {
        let mut export = definitions(json!([{"name": "e", "type": "topic"}]), &[("e", "a.#", "q")]);
        export["rabbit_version"] = json!("4.2.5");
        export["policies"] =
            json!([{"name": "p", "pattern": "q", "definition": {"max-length": 5}}]);
        export[list][0][field] = value;
        assert_eq!(rules(&export), expected, "{}", export[list]);
    }
}

#[test]
fn a_policy_passes_over_a_queue_that_lacks_one_of_its_settings() {
    for (kind, expected) in
        [("classic", "dangling-dead-letter"), ("quorum", "policy-shadowed"), ("stream", "")]
    {
        let export = json!({"queues": [{"name": "q", "arguments": {"x-queue-type": kind}}], "policies": [
            {"name": "high", "pattern": "", "priority": 5, "definition": {"delivery-limit": 3}},
            {"name": "low", "pattern": "", "definition": {"dead-letter-exchange": "absent"}},
        ]});
        assert_eq!(rules(&export), expected, "{kind}");
    }
}

#[test]
fn a_retry_loop_is_a_cycle_only_if_nothing_in_it_waits_for_a_rejection() {
    let exchanges = json!([{"name": "in", "type": "topic"}, {"name": "retry", "type": "topic"}]);
    let mut export = definitions(exchanges, &[("in", "job.*", "work"), ("retry", "*.#", "wait")]);
    export["queues"][0]["arguments"] = json!({"x-dead-letter-exchange": "retry"});
    export["queues"][1]["arguments"] =
        json!({"x-dead-letter-exchange": "in", "x-message-ttl": 500});
    assert_eq!(rules(&export), "");
    export["policies"] =
        json!([{"name": "p", "pattern": "^work$", "definition": {"message-ttl": 9}}]);
    assert_eq!(rules(&export), "dead-letter-cycle");
}

#[test]
fn finds_the_bindings_that_no_key_can_come_to() {
    let exchanges = json!([
        {"name": "in", "type": "topic"},
        {"name": "relay", "type": "fanout", "internal": true},
        {"name": "inner", "type": "topic", "internal": true},
    ]);
    let bindings = [
        ("in", "order.#", "relay"),
        ("relay", "", "inner"),
        ("inner", "invoice.*.us", "p"),
        ("inner", "*.*.eu", "q"),
    ];
    let mut export = definitions(exchanges, &bindings);
    assert_eq!(summary(&json_file(&export), &[]), ["unreachable-binding invoice.*.us"]);
    export["queues"][1]["arguments"] =
        json!({"x-dead-letter-exchange": "inner", "x-dead-letter-routing-key": "invoice.void.us"});
    assert_eq!(rules(&export), "");
    export["queues"][1]["arguments"] = json!({});
    export["exchanges"][1]["internal"] = json!(false);
    assert_eq!(rules(&export), "");
}

#[test]
fn a_later_release_may_accept_more_but_no_misspelling() {
    let lint = |arguments| {
        rules(
            &json!({"rabbit_version": "4.4.0", "queues": [{"name": "q", "arguments": arguments}]}),
        )
    };
    assert_eq!(lint(json!({"x-queue-type": "quorum", "x-max-priority": 5})), "");
    assert_eq!(lint(json!({"x-overflow": "drop-tail"})), "");
    assert_eq!(lint(json!({"x-overflow": "reject_publish"})), "import-refused");
}

/// Seen on RabbitMQ 4.2.5.
#[test]
fn a_default_queue_type_is_for_durable_queues() {
    for (durable, expected) in [(true, "import-refused"), (false, "")] {
        let export = json!({
            "rabbit_version": "4.2.5",
            "vhosts": [{"name": "v", "metadata": {"default_queue_type": "quorum"}}],
            "queues": [{"vhost": "v", "name": "q", "durable": durable, "arguments": {"x-max-priority": 5}}],
        });
        assert_eq!(rules(&export), expected);
    }
}

#[test]
fn keys_are_swallowed_if_none_goes_on_to_a_queue() {
    let exchanges =
        json!(["in", "next", "last"].map(|name| json!({"name": name, "type": "topic"})));
    for (next, last, alternate, expected) in [
        ("*.eu", "order.*", "", ""),
        ("invoice.*", "*.*", "", "swallowed-keys"),
        ("*.eu", "invoice.eu", "", "swallowed-keys"),
        ("invoice.*", "*.*", "last", ""),
    ] {
        let bindings = [("in", "order.#", "next"), ("next", next, "last"), ("last", last, "q")];
        let mut export = definitions(exchanges.clone(), &bindings);
        if !alternate.is_empty() {
            export["exchanges"][1]["arguments"] = json!({"alternate-exchange": alternate});
        }
        assert_eq!(rules(&export), expected, "{next} {last}");
    }
}

#[test]
fn a_fix_keeps_the_leading_dot_of_an_mqtt_topic() {
    for key in ["/studio/+", ".studio.he*", ".studio..*"] {
        let found = findings(&json_file(&definitions(json!([]), &[("amq.topic", key, "q")])), &[]);
        assert_mentions(found[0]["fix"].as_str().unwrap(), &["bind `.studio.*`"]);
    }
}

#[test]
fn mqtt_topics_arrive_at_amq_topic_and_go_on_from_there() {
    let exchanges =
        json!([{"name": "behind", "type": "topic"}, {"name": "apart", "type": "topic"}]);
    for (source, key, expected) in [
        ("behind", "a/b", "mqtt-separator"),
        ("behind", ".a.b", ""),
        ("behind", "a.v1/2", ""),
        ("apart", "a/b", ""),
        ("apart", ".a.b", "empty-word"),
    ] {
        let bindings = [
            ("amq.topic", "#", "behind"),
            ("behind", "z.*", "r"),
            ("apart", "z.*", "r"),
            (source, key, "q"),
        ];
        assert_eq!(rules(&definitions(exchanges.clone(), &bindings)), expected, "{source} {key}");
    }
}
