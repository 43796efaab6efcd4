//! `route`: its output, its keys and its exit status.

use std::io::{BufRead, BufReader, Write};

use serde_json::{Value, json};

use crate::support::{
    ORDERS, assert_mentions, command, file, input, json_lines, run, run_with_input, table,
};

#[test]
fn prints_each_key_with_its_sorted_destinations() {
    let output = run(&["route", ORDERS, "order.created.eu", "order.shipped.us", "invoice"]).clean();
    assert_eq!(
        output,
        "order.created.eu -> audit, eu_team, new_orders\norder.shipped.us -> audit\ninvoice -> (unroutable)\n"
    );
}

#[test]
fn streams_keys_and_prints_json() {
    let output =
        run_with_input(&["route", ORDERS, "--json"], "\u{feff}order.x.eu\r\n\r\nnobody").clean();
    let expected = [
        json!({"key": "order.x.eu", "destinations": ["audit", "eu_team"]}),
        json!({"key": "", "destinations": []}),
        json!({"key": "nobody", "destinations": []}),
    ];
    assert_eq!(json_lines(&output), expected);
}

#[test]
fn a_blank_line_is_skipped_where_there_is_no_empty_key() {
    let bindings = table(&[(">", "all")]);
    assert_eq!(
        run_with_input(&["route", &bindings.path, "--dialect", "nats"], "a.b\n\n").clean(),
        "a.b -> all\n"
    );
}

#[test]
fn gives_the_answers_recorded_from_brokers() {
    for (dialect, recording) in [("amqp", "topic"), ("mqtt", "mqtt"), ("nats", "nats")] {
        let path = format!("{}/tests/data/{recording}.jsonl", env!("CARGO_MANIFEST_DIR"));
        for scenario in json_lines(&std::fs::read_to_string(path).unwrap()) {
            // A few literal patterns, and the keys that equal them, fit neither on a line nor in an argument.
            let is_writable = |pair: &&Value| !pair[0].as_str().unwrap().contains(['\0', '\n']);
            let pairs =
                |field: &str| scenario[field].as_array().unwrap().iter().filter(is_writable);
            let quoted =
                |text: &Value| format!("\"{}\"", text.as_str().unwrap().replace('"', "\"\""));
            let rows = pairs("bindings")
                .map(|pair| format!("{},{}\n", quoted(&pair[0]), quoted(&pair[1])));
            let bindings =
                file("recorded.csv", format!("pattern,destination\n{}", rows.collect::<String>()));
            let mut args = vec!["route", &bindings.path, "--json", "--dialect", dialect, "--"];
            args.extend(pairs("routes").map(|pair| pair[0].as_str().unwrap()));

            let outcome = run(&args);
            let expected: Vec<Value> = pairs("routes")
                .map(|pair| json!({"key": pair[0], "destinations": pair[1]}))
                .collect();
            assert_eq!(
                json_lines(&outcome.stdout),
                expected,
                "{}: {}",
                scenario["name"],
                outcome.stderr
            );
        }
    }
}

#[test]
fn a_bad_key_is_reported_and_the_rest_are_routed() {
    let mut input = format!("order.a\n{}\n{}\n", "k".repeat(256), "k".repeat(200_000)).into_bytes();
    input.extend(b"caf\xe9\norder.b\n");
    let outcome = run_with_input(&["route", ORDERS], input);
    assert_eq!(
        (outcome.code, outcome.stdout.as_str()),
        (2, "order.a -> audit\norder.b -> audit\n")
    );
    assert_mentions(
        &outcome.stderr,
        &["line 2", "255", "line 3: the line is longer", "line 4: the key is not UTF-8"],
    );
}

#[test]
fn a_key_must_be_valid_in_its_dialect() {
    run(&["route", "examples/sensors.csv", "--dialect", "mqtt", "home/+"]).refused(&["`home/+`"]);
}

#[test]
fn names_cannot_steer_the_terminal_or_pass_for_two() {
    let bindings = table(&[("#", "a, b"), ("#", "\u{1b}[2J"), ("#", "(unroutable)")]);
    let output = run(&["route", &bindings.path, "x\ny"]).clean();
    assert_eq!(output, "\"x\\ny\" -> \"\\u{1b}[2J\", \"(unroutable)\", \"a, b\"\n");
}

#[test]
fn answers_a_key_before_the_next_arrives() {
    let mut child = command(&["route", ORDERS]).spawn().unwrap();
    let (mut input, mut output) =
        (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()));
    for (key, destinations) in [("a", "(unroutable)"), ("order.second", "audit")] {
        input.write_all(format!("{key}\n").as_bytes()).unwrap();
        let mut answer = String::new();
        output.read_line(&mut answer).unwrap();
        assert_eq!(answer, format!("{key} -> {destinations}\n"));
    }
    drop(input);
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    for format in [&[][..], &["--json"]] {
        let mut child = command(&["route", ORDERS]).args(format).spawn().unwrap();
        drop(child.stdout.take());
        let mut input = child.stdin.take().unwrap();
        while input.write_all(b"order.created.eu\n").is_ok() {}
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
    }
}

#[test]
fn standard_input_is_judged_as_a_file_of_keys_is() {
    for (name, cause) in [
        ("keys-cr.txt", "carriage return"),
        ("keys-with-count.txt", "a tab"),
        ("void-header.json", "is JSON"),
    ] {
        run_with_input(&["route", ORDERS], std::fs::read(input(name)).unwrap()).refused(&[cause]);
        run(&["lint", ORDERS, "--keys", &input(name)]).refused(&[cause]);
    }
}

#[test]
fn keys_that_carry_payloads_get_one_hint() {
    let (bindings, keys) = (input("mosquitto-sub-v.tsv"), input("mosquitto-sub-v.keys"));
    for outcome in [
        run_with_input(&["route", &bindings, "--dialect", "mqtt"], std::fs::read(&keys).unwrap()),
        run(&["lint", &bindings, "--dialect", "mqtt", "--keys", &keys]),
    ] {
        assert_eq!(outcome.stderr.matches("mosquitto_sub -F %t").count(), 1, "{outcome:#?}");
    }
}

#[test]
fn no_format_lets_a_hidden_character_through() {
    let name = "a\u{9b}\u{202e}\u{2028}\u{ffff}\u{e0041}\u{7f}";
    let (bindings, other) = (table(&[(name, name)]), table(&[("b", "q")]));
    let path = bindings.path.as_str();
    for args in [
        &["route", path, name][..],
        &["route", path, name, "--json"],
        &["explain", path, name],
        &["explain", path, name, "--dot"],
        &["lint", path, "--json"],
        &["diff", path, &other.path],
        &["diff", path, &other.path, "--json"],
    ] {
        let output = run(args).stdout;
        assert!(
            output.contains("202e") && output.is_ascii() && !output.contains('\x7f'),
            "{output}"
        );
    }
    assert_eq!(json_lines(&run(&["route", path, name, "--json"]).clean())[0]["key"], name);
}
