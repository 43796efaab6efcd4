//! What is not followed, or not known, does not pass `diff` or `lint`.

use serde_json::{Value, json};

use crate::diff::summary;
use crate::lint;
use crate::support::{File, definitions, file, json_file, run};

fn with(field: &str, entries: Value) -> File {
    let mut export = definitions(json!([{"name": "e", "type": "topic"}]), &[("e", "a.*", "q")]);
    export[field] = entries;
    json_file(&export)
}

fn policy(name: &str, pattern: &str, priority: u8, definition: Value) -> Value {
    json!({"name": name, "pattern": pattern, "priority": priority, "definition": definition})
}

#[test]
fn a_change_in_what_is_federated_is_unknown() {
    for name in ["e", "q"] {
        let pattern = format!("^{name}$");
        let federate = |to| policy("f", &pattern, 0, json!({"federation-upstream-set": to}));
        let old = with("policies", json!([federate("all")]));
        for new in [
            json!([]),
            json!([federate("some")]),
            json!([federate("all"), policy("higher", &pattern, 1, json!({"queue-version": 2}))]),
            json!([federate("all"), policy("tied", &pattern, 0, json!({"queue-version": 2}))]),
        ] {
            let (new, expected) = (with("policies", new), [format!("{name} unknown null")]);
            assert_eq!(summary(&old, &new, &[]), expected);
            assert_eq!(summary(&new, &old, &["--exchange", "e"]), expected);
        }
        let renamed =
            policy("g", &format!("^[{name}]$"), 3, json!({"federation-upstream-set": "all"}));
        assert_eq!(summary(&old, &with("policies", json!([renamed])), &[]), [""; 0]);
    }
}

#[test]
fn so_is_any_other_change_that_may_move_messages_unseen() {
    let parameters = |component, value: u8| {
        let shovel = json!({"component": "shovel", "name": "n", "value": 0});
        with("parameters", json!([{"component": component, "name": "n", "value": value}, shovel]))
    };
    let tied = |limit: u8| {
        let policies =
            [("a", 5), ("b", limit)].map(|it| policy(it.0, "^q", 0, json!({"max-length": it.1})));
        with("policies", json!(policies))
    };
    let sharded = |count: u8| {
        with("policies", json!([policy("s", "^e", 0, json!({"shards-per-node": count}))]))
    };
    let queue = |field: &str, value: bool| with("queues", json!([{"name": "q", field: value}]));
    for (old, new, expected) in [
        (parameters("federation-upstream", 1), parameters("federation-upstream", 2), "n"),
        (parameters("federation-upstream-set", 1), parameters("federation-upstream-set", 2), "n"),
        (tied(6), tied(7), "q"),
        (sharded(1), sharded(2), "e"),
        (queue("durable", true), queue("durable", false), "q q"),
        (queue("auto_delete", false), queue("auto_delete", true), "q q"),
    ] {
        assert_eq!(summary(&old, &new, &[]), [format!("{expected} unknown null")]);
    }
}

#[test]
fn an_operator_policy_that_cannot_be_read_is_no_pass() {
    let export =
        with("parameters", json!([{"component": "operator_policy", "name": "p", "value": {}}]));
    run(&["lint", &export.path]).refused(&["`p` cannot be read"]);
    run(&["diff", &export.path, &export.path]).refused(&["`p` cannot be read"]);
}

#[test]
fn a_published_key_that_may_reach_nobody_is_a_finding() {
    let (export, keys) =
        (with("exchanges", json!([{"name": "e", "type": "x-lvc"}])), file("keys", "a.b"));
    assert_eq!(lint::summary(&export, &["--keys", &keys.path]), ["uncertain a.b"]);
}

#[test]
fn a_change_on_the_way_to_consumers_that_the_file_does_not_show_is_no_pass() {
    let exchanges = json!([{"name": "e", "type": "topic"}, {"name": "out", "type": "x-plugin"}]);
    let [old, new] =
        ["a", "b"].map(|key| json_file(&definitions(exchanges.clone(), &[("e", key, "out")])));
    run(&["diff", &old.path, &new.path]).refused(&["behind `out`"]);
    run(&["diff", &old.path, &old.path]).clean();
}
