//! Bindings files as people save them.

use crate::support::{ORDERS, file, input, run, run_with_input};

const ANSWER: &str = "order.created.eu -> audit, eu_team\n";

#[test]
fn every_usual_form_gives_the_same_answer() {
    let forms = [
        ("tabs.tsv", "order.*.eu\teu_team\n#\taudit\n"),
        (
            "windows.tsv",
            "\u{feff}Pattern\tDestination\r\n\r\norder.*.eu\teu_team\r\n \t \r\n#\taudit",
        ),
        ("spaces.txt", "pattern      destination\norder.*.eu   eu_team\n  # audit  \n"),
        ("aligned", "order.*.eu\teu_team\t\n#\t\t\taudit\n"),
        ("quoted.tsv", "\"order.*.eu\"\t\"eu_team\"\n\"#\"\t\"audit\"\n"),
        ("commas.CSV", "pattern,destination\n\"order.*.eu\", eu_team\n,\n#,audit,\n"),
        ("semicolons.csv", "order.*.eu;eu_team\n#;audit\n"),
        ("swapped.csv", "queue,routing_key\neu_team,order.*.eu\naudit,#\n"),
        (
            "joined.csv",
            "pattern,destination\norder.*.eu,eu_team\npattern,destination\n#,audit\n#,audit\n",
        ),
        ("title.txt", "Order bindings\npattern destination\norder.*.eu eu_team\n# audit\n"),
        (
            "title.csv",
            "Bindings, as of May\nby hand;;\n\nTopic;Subscriber\norder.*.eu;eu_team\n#;audit\n",
        ),
        ("underlined.txt", "Order routes\n============\norder.*.eu eu_team\n# audit\n"),
        ("boxed.tsv", "######\nAll of our routes\n######\n\norder.*.eu\teu_team\n#\taudit\n"),
        ("ruled.txt", "pattern destination\n------- -----------\norder.*.eu eu_team\n# audit\n"),
        ("excel.csv", "sep=|\r\norder.*.eu|eu_team\r\n#|audit\r\n"),
        (
            "wide.csv",
            "No.,Queue Name,Routing Key,Owner\n1,eu_team,order.*.eu,\n2,audit,#,\"a, b\"\n",
        ),
        ("ctl.tsv", "destination_name\trouting_key\naudit\t#\neu_team\torder.*.eu\n"),
        ("no-header.tsv", "order.*.eu\teu_team\ntopic\tclient\n#\taudit\n"),
        ("old-mac.csv", "sep=|\rorder.*.eu|eu_team\r#|audit\r"),
        ("notes.csv", "key,queue,note\norder.*.eu,eu_team,\"one\r\ntwo\"\n\"\",blank\n#,audit\n"),
        ("braces.tsv", "{tenant}.x\tother\norder.*.eu\teu_team\n#\taudit\n"),
    ];
    for (name, contents) in forms {
        assert_eq!(
            run(&["route", &file(name, contents).path, "order.created.eu"]).clean(),
            ANSWER,
            "{name}"
        );
    }
}

#[test]
fn reads_the_utf16_that_powershell_writes() {
    let units = "\u{feff}order.*.eu\teu_team\r\n#\taudit\r\n".encode_utf16();
    let bindings = file("wide.tsv", units.flat_map(u16::to_le_bytes).collect::<Vec<u8>>());
    assert_eq!(run(&["route", &bindings.path, "order.created.eu"]).clean(), ANSWER);
}

#[test]
fn fields_may_be_empty_or_hold_spaces() {
    let bindings = file("odd.tsv", "\tblank\nwire transfer\tthe bank\n\" a\"\tpadded\n");
    let output = run(&["route", &bindings.path, "", "wire transfer", " a", "a"]).clean();
    assert_eq!(
        output,
        "\"\" -> blank\n\"wire transfer\" -> \"the bank\"\n\" a\" -> padded\na -> (unroutable)\n"
    );
}

#[test]
fn a_guess_is_announced_or_refused() {
    let route = |contents| run(&["route", &file("b.tsv", contents).path, "order.created.eu"]);
    assert_eq!(
        route("#\taudit\norder.*.eu \teu_team\n").warned(&["b.tsv:2", "spaces around patterns"]),
        ANSWER
    );
    assert_eq!(route("#\taudit\norder.*.eu eu_team\n").warned(&["b.tsv:2", "no tab"]), ANSWER);
    route("pattern\tgoes to\n#\taudit\n").refused(&["b.tsv:1", "in a header"]);
    route("audit\torder.#\n").refused(&["line 1", "columns swapped"]);
    route("pattern\tdestination\naudit\torder.#\n").clean();
    assert_eq!(route("\n").warned(&["no bindings"]), "order.created.eu -> (unroutable)\n");
}

#[test]
fn anything_else_is_refused_with_the_line_and_the_cause() {
    let long = format!("a\tq\n{}\tq\n", "p".repeat(256));
    let cases: [(&str, &[u8], &str, &str); _] = [
        ("b.csv", b"exchange,key,queue\ne,a,q\nf,a,q\n", ":3", "one exchange"),
        ("b.csv", b"pattern,queue,owner\na,q,me,too\n", ":2", "the header has 3"),
        ("b.tsv", b"a\tq\r\n\r\n\r\nlonely\r\n", ":4", "one word"),
        ("b.tsv", b"\n\na b c\n", ":3", "put a tab between"),
        ("b.tsv", b"# my bindings\na\tq\n", ":1", "no comments"),
        ("b.tsv", b"a\tq\na\tq\textra\n", ":2", "3 fields"),
        ("b.txt", b"Our kiln routes\na.b q\n", ":1", "is a title"),
        ("b.txt", b"Routes/2 north\n-----\na.b q\n", ":2", "underlines a title"),
        ("b.tsv", b"a\t\n", ":1", "no destination"),
        ("b.txt", b"a,q\n", ":1", ".csv"),
        ("b.txt", b"a, q\n", ":1", ".csv"),
        ("b.txt", b"\"a\" \"q\"\n", ":1", "quotes"),
        ("b.csv", b"a,q\nb,\"q\nc,q\n", ":2", "does not close"),
        ("b.txt", b"order.# audit\npattern destination\na q\n", ":2", "is line 1 a title"),
        ("b.tsv", b"a\tq\ncaf\xe9\tq\n", ":2", "UTF-8"),
        ("b.tsv", b"a\0\t\0q\0", ":1", "NUL"),
        ("b.tsv", b"a\tq\r\rlonely\r", ":3", "one word"),
        ("b.csv", b"a,q\n,r\n", ":2", "merged cell"),
        ("b.csv", b"key,queue,note\na,q,\n,r,\"\"\n", ":3", "merged cell"),
        ("b.csv", b"a,q\n,\"r \"\"2\"\"\"\n", ":2", "merged cell"),
        ("b.tsv", b"key\tqueue\na\tq\n\tr\n", ":3", "merged cell"),
        ("b.csv", b"queue,key\nq, \"a\"\n", ":2", "whole field"),
        ("b.csv", b"key,queue,note\na,q,\"5\nb,q,\"x\"\n", ":2", "does not close"),
        ("b.csv", b"a,\"q\nr\"\n", ":1", "line break"),
        ("b.tsv", b"source_name\tdestination_name\trouting_key\ne\tq\ta\n", ":1", "exchange types"),
        ("b.tsv", long.as_bytes(), ":2", "255"),
    ];
    for (name, contents, line, cause) in cases {
        run(&["route", &file(name, contents).path, "a"])
            .refused(&[&format!("{name}{line}:"), cause]);
    }
}

#[test]
fn patterns_must_be_valid_in_the_dialect() {
    let bindings = file("b.tsv", "a/#\tq\na/#/b\tq\n");
    run(&["route", &bindings.path, "--dialect", "mqtt", "a"]).refused(&["b.tsv:2", "`a/#/b`"]);
}

#[test]
fn a_missing_file_or_a_misplaced_option_is_named() {
    run(&["route", "absent.tsv", "a"]).refused(&["cannot read absent.tsv"]);
    run(&["route", ORDERS, "--exchange", "orders", "a"])
        .refused(&["is a bindings file", "--exchange"]);
}

#[test]
fn a_header_is_never_a_binding() {
    for (name, key, destination) in [
        ("extra-column.csv", "apple.red", "press"),
        ("sep-line.csv", "order.x", "audit"),
        ("ctl-header-reversed.tsv", "order.created", "audit"),
        ("ctl-header-reversed.tsv", "destination_name", "(unroutable)"),
        ("title-underlined.txt", "kiln.a.eu", "archive, potters"),
        ("header-topic.csv", "topic", "(unroutable)"),
    ] {
        assert_eq!(run(&["route", &input(name), key]).clean(), format!("{key} -> {destination}\n"));
    }
}

#[test]
fn another_format_is_refused_by_name() {
    for (name, format) in [
        ("list-bindings-silent.txt", "list_bindings"),
        ("list-bindings-prompt.txt", "list_bindings"),
        ("rabbitmqadmin-table.txt", "rabbitmqadmin"),
        ("topology-operator.yaml", "YAML"),
        ("helm-values.yaml", "YAML"),
    ] {
        run(&["route", &input(name), "k"]).refused(&[format, "export definitions"]);
    }
}

#[test]
fn yaml_is_known_by_its_form() {
    for yaml in
        ["queues:\n- name: q\n", "---\nrabbitmq:\n  auth:\n", "a: b\ndefinitions.json: |-\n  {}\n"]
    {
        run(&["lint", &file("values", yaml).path]).refused(&["YAML"]);
    }
    run(&["lint", &file("values.yml", "replicas: 1\nimage: rabbitmq\n").path]).refused(&["YAML"]);
}

#[test]
fn a_padded_key_is_warned_of_in_every_dialect() {
    for dialect in ["amqp", "mqtt", "nats"] {
        let args = ["route", &input("padded.tsv"), "--dialect", dialect];
        let warnings = run_with_input(&args, "kiln.fired.eu \nkiln.cold.eu \n").stderr;
        assert_eq!(warnings.matches("has a trailing space").count(), 1, "{warnings}");
        assert!(run_with_input(&args, "\u{a0}a\n").stderr.contains("has a leading space"));
    }
    let lint = run(&["lint", &input("padded.tsv"), "--keys", &input("padded.keys")]);
    assert!(lint.stdout.contains("stray-space"), "{lint:?}");
}

#[test]
fn a_failed_export_does_not_pass_lint() {
    for name in ["empty-export", "error-text"] {
        run(&["lint", &input(name)]).refused(&["did an export fail"]);
    }
    for text in [
        "401 Unauthorized",
        "Bad Gateway",
        "Error: nodedown",
        "access denied",
        "<html>\n</html>",
        r#"{"error":"not_authorized"}"#,
    ] {
        run(&["lint", &file("export", text).path]).refused(&["export"]);
    }
    assert_eq!(run(&["lint", &file("b", "Orders audit").path]).clean(), "no findings\n");
}

#[test]
fn an_error_quotes_only_a_short_piece() {
    let huge = "k".repeat(1 << 20);
    for contents in [
        huge.clone(),
        format!("{huge}\tq"),
        format!(r#"{{"queues": "{huge}"}}"#),
        format!(r#"{{"queues": [{{"name": "{huge}"}}]}}"#),
    ] {
        let outcome = run(&["route", &file("f", contents).path, "k"]);
        assert!(outcome.code == 2 && outcome.stderr.len() < 1000, "{}", outcome.stderr.len());
    }
}

#[test]
fn one_binding_is_read_whatever_its_words() {
    for (key, name) in [("error", "alerts"), ("not", "found_items"), ("payment", "failed")] {
        let bindings = file("b.txt", format!("{key} {name}\n"));
        assert_eq!(run(&["route", &bindings.path, key]).clean(), format!("{key} -> {name}\n"));
    }
    assert_eq!(run(&["lint", &file("b.txt", "error alerts").path]).clean(), "no findings\n");
}

#[test]
fn another_dialect_must_be_named() {
    let expected = file("e.txt", "barn/7/camera !guest");
    for (pattern, option) in [
        ("barn/#", "--dialect mqtt"),
        ("barn/+/camera", "--dialect mqtt"),
        ("$share/g/barn", "--dialect mqtt"),
        ("barn.>", "--dialect nats"),
    ] {
        let bindings = file("b.tsv", format!("a\tguest\n{pattern}\tguest\n"));
        let path = bindings.path.as_str();
        for args in [
            &["route", path, "k"][..],
            &["explain", path, "k"],
            &["check", path, &expected.path],
            &["diff", path, path],
        ] {
            run(args).refused(&["b.tsv:2", option]);
            run(&[args, &["--dialect", "amqp"]].concat()).clean();
        }
        run(&["bench", "--bindings", path, "--keys", "examples/keys.txt"]).refused(&[option]);
        let lint = run(&["lint", path]);
        assert!(lint.code == 1 && lint.stdout.contains(option), "{lint:?}");
    }
}

#[test]
fn a_share_prefix_and_a_group_column_can_name_one_group() {
    let mixed = file("b.csv", "filter,client,group\n$share/crew/jobs,ann,\njobs,bob,crew\n");
    assert_eq!(
        run(&["route", &mixed.path, "--dialect", "mqtt", "--json", "jobs"]).clean(),
        "{\"key\":\"jobs\",\"destinations\":[],\"one_of\":[[\"ann\",\"bob\"]]}\n"
    );
}
