//! `check`: what passes, what fails, and which tables it reads.

use serde_json::json;

use crate::support::{
    ORDERS, Outcome, SHOP, assert_mentions, definitions, file, input, json_file, json_lines, run,
};

fn check(bindings: &str, expectations: &str, options: &[&str]) -> Outcome {
    run(&[&["check", bindings, &file("e.tsv", expectations).path], options].concat())
}

/// The rule and the message of the one failure, or nothing.
fn failure(bindings: &str, expectations: &str, options: &[&str]) -> String {
    let outcome = check(bindings, expectations, &[options, &["--json"]].concat());
    let found = json_lines(&outcome.stdout);
    assert_eq!(outcome.code, i32::from(!found.is_empty()), "{outcome:#?}");
    let text = |field: &str| Some(found.first()?[field].as_str()?.to_owned());
    text("rule").zip(text("message")).map_or(String::new(), |(rule, it)| format!("{rule}: {it}"))
}

#[test]
fn a_line_holds_only_if_each_of_its_demands_does() {
    for (line, expected) in [
        ("order.shipped.eu audit", ""),
        ("order.shipped.eu audit, eu_team !new_orders", ""),
        ("order.shipped.eu audit eu_team !*", ""),
        ("invoice.paid !*", ""),
        ("order.shipped.eu new_orders|eu_team", ""),
        ("order.shipped.us audit eu_team", "unmet: it does not reach `eu_team`"),
        ("order.shipped.us removed", "unmet: it does not reach `removed`"),
        ("order.shipped.eu !audit", "unmet: it wrongly reaches `audit`"),
        ("order.shipped.eu audit !*", "unmet: it wrongly reaches `eu_team`"),
        (
            "order.x eu_team !audit",
            "unmet: it does not reach `eu_team`, it wrongly reaches `audit`",
        ),
    ] {
        assert_eq!(failure(ORDERS, line, &[]), expected, "{line}");
    }
}

#[test]
fn an_uncertain_answer_does_not_pass() {
    let (shared, plugin) = (input("share-filter.tsv"), input("ctl-export-omits-internal.json"));
    let (mqtt, events) = (["--dialect", "mqtt"], ["--exchange", "events"]);
    for (path, options, line, expected) in [
        (&shared, mqtt, "well/east/level pump_a|pump_b archive !*", ""),
        (&shared, mqtt, "well/east/level pump_a", "uncertain: it is not sure to reach `pump_a`"),
        (&shared, mqtt, "well/east/level !pump_a", "uncertain: it is not sure to miss `pump_a`"),
        (&plugin, events, "k lost", "uncertain: it is not sure to reach `lost`"),
        (&plugin, events, "k !lost", "uncertain: it is not sure to miss `lost`"),
    ] {
        assert_eq!(failure(path, line, &options), expected, "{line}");
    }
    let exchanges = json!([{"name": "e", "type": "x-management"}]);
    let unseen = json_file(&definitions(exchanges, &[("amq.topic", "a", "q")]));
    for line in ["k !q", "k !*"] {
        assert!(failure(&unseen.path, line, &["--exchange", "e"]).starts_with("uncertain"));
    }
}

#[test]
fn each_line_says_where_and_how_it_is_published() {
    let table = "vhost\texchange\tkey\theaders\tmust\tmust not\tnote\n\
        shop\torders\torder.invoiced.us\t{\"format\": \"pdf\"}\tprinter\t*\tany text\n\
        \t\torder.invoiced.us\t\tlost_and_found\tprinter\n\
        \tamq.default\tprinter\t\tprinter\n\
        \tinvoices\t\t{\"format\":\"pdf\"}\tprinter\n";
    assert_eq!(check(SHOP, table, &["--exchange", "orders"]).clean(), "4 expectations, 0 failed\n");
    check(SHOP, table, &[]).refused(&["e.tsv:3", "--exchange"]);

    let export = "tests/data/definitions.json";
    let publishes = json_lines(include_str!("../data/definitions.expected.jsonl"));
    let rows = publishes.iter().map(|it| {
        let names = it["expect"].as_array().unwrap().iter().map(|name| name.as_str().unwrap());
        let names = names.chain(["!*"]).collect::<Vec<_>>().join(", ");
        let [vhost, exchange, key] =
            ["vhost", "exchange", "key"].map(|at| it[at].as_str().unwrap());
        let exchange = if exchange.is_empty() { "amq.default" } else { exchange };
        let headers = it.get("headers").map_or(String::new(), ToString::to_string);
        format!("{vhost}\t{exchange}\t'{key}'\t{headers}\t{names}\n")
    });
    let table = format!("vhost\texchange\tkey\theaders\tmust\n{}", rows.collect::<String>());
    assert_eq!(check(export, &table, &[]).warned(&[]), "67 expectations, 0 failed\n");
}

#[test]
fn nobody_can_publish_to_an_internal_exchange() {
    let exchanges = json!([{"name": "e", "type": "fanout", "internal": true}]);
    let export = json_file(&definitions(exchanges, &[("e", "", "q")]));
    assert_mentions(&failure(&export.path, "k q", &[]), &["unmet", "internal"]);
}

#[test]
fn a_failure_is_a_finding_with_its_explanation() {
    let table = file("e.tsv", "order.x audit\nOrder.created.eu eu_team\n");
    let found = json_lines(&run(&["check", ORDERS, &table.path, "--json"]).stdout);
    assert_eq!(found[0]["place"], json!({"file": table.path, "line": 2}));
    assert_eq!((found.len(), &found[0]["pattern"]), (1, &json!("Order.created.eu")));
    assert_eq!(found[0]["explanation"], run(&["explain", ORDERS, "Order.created.eu"]).clean());
    let text = run(&["check", ORDERS, &table.path]).stdout;
    assert_mentions(&text, &["differ by case", "2 expectations, 1 failed"]);

    let many = json_lines(&check(ORDERS, &"a audit\n".repeat(60), &["--json"]).stdout);
    assert_eq!(many.len(), 60);
    assert_eq!(many.iter().filter(|it| it["explanation"].is_string()).count(), 50);
}

#[test]
fn every_usual_form_of_table_gives_the_same_result() {
    for (name, contents) in [
        ("e.txt", "# EU orders\n\norder.x.eu  audit, eu_team\n\"\"  !*\norder.x.us eu_team\n"),
        ("e.txt", "Orders\n======\norder.x.eu audit eu_team\n\"\" !audit\norder.x.us eu_team\n"),
        ("e.txt", "key reaches\n--- -------\norder.x.eu audit\n\"\" !*\norder.x.us audit eu_team"),
        (
            "e.tsv",
            "\u{feff}Key\tMust\tMust not\r\norder.x.eu\taudit\r\n\"\"\t\t*\r\norder.x.us\teu_team",
        ),
        ("e.csv", "order.x.eu,audit,eu_team\n\"\",!*\norder.x.us,\"audit, eu_team\"\n"),
        ("e.csv", "Our tests;\nqueue;routing_key\naudit;order.x.eu\n!*;''\neu_team;order.x.us\n"),
    ] {
        let outcome = run(&["check", ORDERS, &file(name, contents).path]);
        assert_eq!((outcome.code, outcome.stderr.as_str()), (1, ""), "{contents}");
        assert_mentions(&outcome.stdout, &["`order.x.us`", "3 expectations, 1 failed"]);
    }
}

#[test]
fn a_table_that_might_test_less_than_it_seems_to_is_refused() {
    for (table, cause) in [
        ("", "no expectations"),
        ("key\tmust\n# none yet\n", "no expectations"),
        ("order.x\n", "expected a key and destinations"),
        ("key\tmust\tmust_nto\norder.x\taudit\taudit\n", "`must_nto` is none of"),
        ("must\tkey\naudit\torder.x\teu_team\n", "no column for `eu_team`"),
        ("order.x\teu_team\nkey\tmust\norder.x\taudit\n", "if line 1 is a title"),
        ("exchange\tkey\tmust\ne\torder.x\taudit\n", "a bindings file has no"),
        ("order.x, !audit\n", "must end in .csv"),
        ("{\"queues\": []}", "is JSON"),
    ] {
        check(ORDERS, table, &[]).refused(&[cause]);
    }
    check(SHOP, "exchange key headers must\norders k a=b q", &[]).refused(&[":2", "JSON object"]);
    check(&input("empty-export"), "k !*", &[]).refused(&["is empty"]);
    check(&file("b.tsv", "pattern\tqueue\n").path, "k !*", &[]).refused(&["is empty"]);
}

#[test]
fn to_forbid_a_name_that_the_file_lacks_is_no_pass() {
    for names in ["!eu_tema", "!EU_team", "!eu_team|nobody", "!\u{200b}eu_team", "! audit"] {
        let found = failure(ORDERS, &format!("order.x {names}"), &[]);
        assert_mentions(&found, &["uncertain", "is no destination"]);
    }
    // Neither an exchange nor a queue of another virtual host can be reached.
    let queues = json!([{"vhost": "a", "name": "p"}, {"vhost": "b", "name": "q"}]);
    let export = json_file(&json!({"queues": queues}));
    for (line, is_known) in [("k !p", true), ("k !q", false), ("k !amq.topic", false)] {
        assert_eq!(failure(&export.path, line, &["--vhost", "a"]).is_empty(), is_known, "{line}");
    }
}

const TILLS: &str = "till.#\tledger\ntill.*.void\taudit\ntill.test.*\tsandbox\nx\tthe bank\n";

fn check_tills(name: &str, expectations: &str) -> Outcome {
    run(&["check", &file("b.tsv", TILLS).path, &file(name, expectations).path])
}

#[test]
fn a_field_may_list_names_in_any_usual_way() {
    for names in ["ledger audit", "ledger,audit", "!ledger  !audit", "\"ledger\naudit\""] {
        let outcome = check_tills("e.tsv", &format!("key\tmust_not\ntill.test.void\t{names}\n"));
        assert_mentions(&outcome.stdout, &["wrongly reaches `ledger`, it wrongly reaches `audit`"]);
    }
    assert_eq!(check_tills("e.tsv", "key\tmust_not\ntill.test.void\tledger; audit\n").code, 1);
    check_tills("e.tsv", "x\tthe bank, !ledger\ntill.7.void\tledger audit !*\n").clean();
}

#[test]
fn a_key_that_may_stand_for_others_is_refused_unless_it_is_in_single_quotes() {
    for (key, cause) in [
        ("*.test.*", "wildcard"),
        ("#", "wildcard"),
        ("til*", "wildcard"),
        ("+.test.>", "wildcard"),
        ("a, till.7", "list"),
        ("a till.7", "list"),
        ("a\ntill.7", "list"),
        ("\u{feff}till.7", "invisible"),
    ] {
        let table = |key: &str| format!("key,must_not\n\"{key}\",ledger\n");
        check_tills("e.csv", &table(key)).refused(&["e.csv:2", cause, "single quotes"]);
        check_tills("e.csv", &table(&format!("'{key}'"))).clean();
    }
    // Quotes are no part of a key.
    for line in ["\"till.7\" !ledger", "'till.7' !ledger"] {
        assert_mentions(&check_tills("e.txt", line).stdout, &["wrongly reaches"]);
    }
}

#[test]
fn a_field_that_may_have_slipped_is_refused() {
    for (name, table, cause) in [
        ("e.csv", "key,must,must_not\ntill.test.a,sandbox,\n,,ledger\n", "merged cell"),
        ("e.csv", "must_not,key\nsandbox,till.7\nledger\n", "merged cell"),
        ("e.csv", "\"key\",\"never\"\n\"till.7\",\"audit\"\n\"\",\"ledger\"\n", "merged cell"),
        ("e.txt", "key must must_not\ntill.7      ledger\n", "one word for each column"),
        ("e.csv", "key,must_not,note\ntill.7,audit,ledger,why\n", "no column for `why`"),
        ("e.csv", "key,must,must_not\ntill.7,ledger,audit,sandbox\n", "no column for `sandbox`"),
        ("e.csv", "key,must_not,subject\ntill.7,ledger,Secrecy\n", "two columns"),
        ("e.csv", "key,must,note\ntill.7,ledger,\"a\ntill.7,audit,\n", "does not close"),
        ("e.csv", "key,must,note\ntill.7,ledger,\"a\ntill.7,audit,\"b\"\n", "does not close"),
    ] {
        check_tills(name, table).refused(&[cause]);
    }
}

#[test]
fn a_note_may_hold_line_breaks() {
    let table = "key,must,note\r\ntill.7.void,audit,\"Finance\r\nsaid \"\"keep\"\".\"\r\n";
    assert_eq!(check_tills("e.csv", table).clean(), "1 expectation, 0 failed\n");
    let failed = check_tills("e.csv", &format!("{table}till.7,audit,\r\n"));
    assert_mentions(&failed.stdout, &["e.csv:4", "2 expectations, 1 failed"]);
}
