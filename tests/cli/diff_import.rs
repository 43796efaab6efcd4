//! `diff --import`: an import only adds.

use serde_json::{Value, json};

use crate::diff::summary;
use crate::support::{ORDERS, SHOP, assert_mentions, file, input, json_file, run};

fn import(new: Value, options: &[&str]) -> Vec<String> {
    let old = file("old.json", std::fs::read(SHOP).unwrap());
    summary(&old, &json_file(&new), &[&["--import"], options].concat())
}

fn binding(key: &str, queue: &str) -> Value {
    json!({"source": "orders", "routing_key": key, "destination": queue, "destination_type": "queue"})
}

#[test]
fn old_bindings_stay_and_changes_to_what_exists_are_ignored() {
    let (old, new) = (input("import-old.json"), input("import-new.json"));
    let replaced = run(&["diff", &old, &new]).stdout;
    assert_mentions(
        &replaced,
        &["q loses order.x", "moves to strays", "assumes that NEW replaces OLD"],
    );
    assert_mentions(
        &run(&["diff", &old, &new, "--json"]).stderr,
        &["assumes that NEW replaces OLD"],
    );
    let imported =
        run(&["diff", &old, &new, "--import"]).warned(&["exchange `e` exists", "ignores"]);
    assert!(imported.ends_with("no differences\n"), "{imported}");

    let queue = json!({"queues": [{"name": "printer", "arguments": {"x-message-ttl": 5}}]});
    run(&["diff", SHOP, &json_file(&queue).path, "--import"]).warned(&["queue `printer` exists"]);
}

#[test]
fn a_partial_file_adds_to_what_the_broker_has() {
    let new = json!({"bindings": [binding("refund.*", "printer")]});
    let expected = ["orders lost_and_found loses refund.x", "orders printer gains refund.x"];
    assert_eq!(import(new.clone(), &[]), expected);
    let text = run(&["diff", SHOP, &json_file(&new).path, "--import"]).stdout;
    assert_mentions(&text, &["loses refund.x (`refund.*`, new bindings[0]); it moves to printer"]);

    let keys = file("keys", "refund.a\nrefund.b\nother\n");
    let counted = import(new, &["--keys", &keys.path, "--exchange", "orders"]);
    assert_eq!(
        counted[2..],
        ["orders lost_and_found loses refund.a 2", "orders printer gains refund.a 2"]
    );
}

#[test]
fn a_policy_is_replaced_or_outranked() {
    for (name, priority) in [("keep-unrouted", 0), ("other", 1)] {
        let policy = json!({"name": name, "pattern": "^orders$", "priority": priority, "definition": {"max-length": 1}});
        let found = import(json!({"policies": [policy]}), &["--exchange", "orders"]);
        assert!(found.contains(&"orders lost_and_found loses x".to_owned()), "{found:?}");
    }
}

#[test]
fn a_file_for_one_virtual_host_needs_to_know_which() {
    let old = json_file(&json!({"vhosts": [{"name": "a"}, {"name": "b"}]}));
    let new = json_file(&json!({"queues": [{"name": "q"}]}));
    run(&["diff", &old.path, &new.path, "--import"]).refused(&["--vhost"]);
    let text = run(&["diff", &old.path, &new.path, "--import", "--vhost", "b"]).stdout;
    assert_mentions(&text, &["vhost b", "q gains q"]);
    run(&["diff", ORDERS, ORDERS, "--import"]).refused(&["for RabbitMQ definitions"]);
}

#[test]
fn what_a_broker_would_refuse_is_warned_of() {
    let outcome = run(&["diff", SHOP, &input("overflow-typo.json"), "--import"]);
    assert_mentions(&outcome.stderr, &["refuses this value of `x-overflow`"]);
    // What OLD has is on the broker already.
    let again = run(&["diff", &input("overflow-typo.json"), SHOP, "--import", "--vhost", "i"]);
    assert!(!again.stderr.contains("x-overflow"), "{again:?}");
}
