//! What newer releases of RabbitMQ refuse, and what their exports leave out.

use serde_json::{Value, json};

use crate::lint::findings;
use crate::support::{assert_mentions, definitions, file, json_file, run};

fn export(release: &str, type_name: &str, key: &str) -> Value {
    let mut export = definitions(json!([{"name": "e", "type": type_name}]), &[("e", key, "q")]);
    export["rabbit_version"] = json!(release);
    export
}

#[test]
fn a_refusal_is_reported_from_its_release_on_and_where_none_is_stated() {
    let with = |field: &str, value| {
        let mut export = export("", "topic", "a.*");
        export["queues"][0][field] = value;
        export
    };
    let locator = json!({"x-queue-master-locator": "client-local"});
    for (mut export, before, from, cause) in [
        (with("durable", json!(false)), "4.2.9", "4.3.0-rc.1", "transient queue"),
        (with("arguments", locator), "4.2.9", "4.3.0", "master locator"),
        (export("", "x-consistent-hash", "10001"), "4.2.5", "4.2.6", "over 10,000"),
    ] {
        for (release, is_refused) in [(before, false), (from, true), ("4.10.0", true), ("", true)] {
            export["rabbit_version"] = json!(release);
            let report = run(&["lint", &json_file(&export).path]);
            assert_eq!((report.code == 1, report.stdout.contains(cause)), (is_refused, is_refused));
        }
    }
    assert!(findings(&json_file(&export("4.3.5", "x-consistent-hash", "10000")), &[]).is_empty());
}

#[test]
fn every_gate_tells_of_a_binding_that_a_broker_refuses() {
    let [old, new] = ["a.*", "#.x.#.y.#"].map(|key| json_file(&export("4.3.5", "topic", key)));
    let cause = ["4.3.5", "more than two `#`"];
    assert_mentions(&run(&["lint", &new.path]).stdout, &cause);
    run(&["check", &new.path, &file("e.txt", "x.y q").path]).warned(&cause);
    assert_mentions(&run(&["diff", &old.path, &new.path, "--import"]).stderr, &cause);
    let direct = json_file(&export("4.3.5", "direct", "#.x.#.y.#"));
    run(&["check", &direct.path, &file("e.txt", "k !q").path]).clean();
}

#[test]
fn what_an_export_leaves_out_is_neither_broken_nor_certain() {
    let exchanges = json!([
        {"name": "e", "type": "topic", "arguments": {"alternate-exchange": "spare"}},
        {"name": "spare", "type": "fanout"},
    ]);
    let bindings = [("spare", "", "strays"), ("inner", "", "dead"), ("e", "refund.#", "gone")];
    let mut export = definitions(exchanges, &bindings);
    export["rabbit_version"] = json!("4.3.5");
    let whole = json_file(&export);
    export["queues"].as_array_mut().unwrap().pop();
    let export = json_file(&export);

    let found = findings(&export, &[]);
    assert_eq!(found.len(), 2, "{found:?}");
    for (finding, omitted) in found.iter().zip(["internal exchanges", "exclusive queues"]) {
        let fix = finding["fix"].as_str().unwrap();
        assert_eq!(finding["rule"], "not-exported");
        assert!(fix.contains(omitted) && !fix.contains("HTTP") && !fix.contains("remove"), "{fix}");
    }
    assert!(findings(&export, &["--allow", "not-exported"]).is_empty());

    let on_e = |command, last| run(&[command, &export.path, "--exchange", "e", last]);
    assert_mentions(&on_e("route", "refund.a").stdout, &["-> (uncertain: gone, strays, since"]);
    assert_eq!(on_e("route", "other").stdout, "other -> strays\n");
    let explained = run(&["explain", &export.path, "--exchange", "e", "--dead-letters", "refund"]);
    assert_mentions(&explained.warned(&[]), &["maybe"]);
    assert_mentions(
        &run(&["diff", &whole.path, &export.path]).stdout,
        &["gone loses refund.x, from certain to uncertain"],
    );
}
