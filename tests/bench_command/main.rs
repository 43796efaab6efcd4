//! `topicswap bench`, run as a user runs it. Nothing here depends on how fast anything is.

mod desk;
mod gate;

use std::hint::black_box;

use serde_json::{Value, json};
use topicswap::bench::unstable::{Meter, units};

use desk::Desk;

topicswap::bench::count_memory!();

const QUICK: &str = "--size 50 --duration 0.02";
const DEFAULT_STRATEGIES: [&str; 4] = ["topicswap", "left-right", "sublist", "rwlock"];
const ALL_STRATEGIES: &str = "--strategy rebuild,rwlock,sublist,left-right,topicswap";
const OWN_FILES: &str = "--bindings b.tsv --keys k.txt --duration 0.02 --churn max";

fn column(report: &Value, field: &str) -> Value {
    let rows = report["results"].as_array().unwrap();
    rows.iter().map(|row| row[field].clone()).collect()
}

fn assert_within(figure: &Value, spread: &Value) {
    let [min, median, max] = ["min", "median", "max"].map(|at| spread[at].as_f64().unwrap());
    assert!([min, median, max].is_sorted(), "{spread}");
    assert!([min * 0.999, figure.as_f64().unwrap(), max * 1.001].is_sorted(), "{figure}: {spread}");
}

#[test]
fn a_shared_subscription_is_one_destination() {
    let bindings = "$share/g/a/+\tw1\n$share/g/a/+\tw2\nb\tx\n";
    let desk = Desk::with(&[("b.tsv", bindings), ("k.txt", "a/1\nb\n")]);
    let report = desk.text(&format!("{OWN_FILES} --strategy rwlock --dialect mqtt"));
    assert!(report.contains("100.0% of the keys match, with a mean fan-out of 1.00"), "{report}");
}

/// The warning about the keys, if there is one. Standard error must have it too.
fn traffic_warning(bindings: &str, keys: &str, options: &str) -> Option<String> {
    let desk = Desk::with(&[("b.tsv", bindings), ("k.txt", keys)]);
    let output = desk.run(&format!("{OWN_FILES} --strategy rwlock --json {options}"));
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    let mut warnings = report["warnings"].as_array().unwrap().iter().filter_map(Value::as_str);
    let warning = warnings.find(|warning| warning.contains("keys match"))?;
    assert!(String::from_utf8_lossy(&output.stderr).contains(warning));
    Some(warning.to_owned())
}

#[test]
fn json_has_every_figure_for_every_strategy_and_rate() {
    let options = format!("{QUICK} --churn max,0,1k,0 --readers 2 --writers 3 --batch 4 --seed 9");
    let report = Desk::with(&[]).json(&options);
    let settings = json!({
        "workload": "tenants", "bindings": 50, "keys": 10_000, "keys_compared": 10_000,
        "readers": 2, "writers": 3, "batch": 4, "seconds": 0.02, "seed": 9,
        "dialect": "amqp", "age": 1, "offered": null,
    });
    for (field, expected) in settings.as_object().unwrap() {
        assert_eq!(&report[field], expected, "{field}");
    }
    let rates = json!([0, 0, 0, 0, 1000, 1000, 1000, 1000, "max", "max", "max", "max"]);
    assert_eq!(column(&report, "churn"), rates);
    let strategies = DEFAULT_STRATEGIES.repeat(3);
    assert_eq!(column(&report, "strategy"), json!(strategies));

    let assert_latency = |latency: &Value| {
        let figures = ["p50", "p99", "p99_9", "max"].map(|at| latency[at].as_u64().unwrap());
        assert!(figures.is_sorted() && figures[3] > 0, "{latency}");
    };
    for row in report["results"].as_array().unwrap() {
        assert!(row["routes_per_second"].as_f64().unwrap() > 0.0);
        assert!(row["bytes_per_binding"].as_f64().unwrap() > 4.0);
        assert!(row["peak_bytes_per_binding"].as_f64().unwrap() > 4.0);
        assert!(row["turns"].as_u64().unwrap() >= 2);
        assert_within(&row["routes_per_second"], &row["routes_per_second_spread"]);
        assert_within(&row["changes_per_second"], &row["changes_per_second_spread"]);
        assert_within(&row["route_ns"]["p99"], &row["route_p99_ns_spread"]);
        assert_latency(&row["route_ns"]);
        assert_latency(&row["route_uncorrected_ns"]);
        let changes = row["changes_per_second"].as_f64().unwrap();
        if row["churn"] == 0 {
            assert_eq!((changes, &row["visible_ns"]), (0.0, &Value::Null));
        } else {
            assert!(changes > 0.0);
            assert!(changes <= row["churn"].as_f64().unwrap_or(f64::MAX) + 1e-6);
            assert_latency(&row["visible_ns"]);
            assert_latency(&row["commit_ns"]);
            assert!(row["visible_ns"]["max"].as_u64() >= row["commit_ns"]["max"].as_u64());
            assert_within(&row["visible_ns"]["p99"], &row["visible_p99_ns_spread"]);
        }
    }
}

#[test]
fn the_strategies_agree_on_every_shape() {
    for shape in ["devices", "dense", "broadcast", "zipf", "mqtt"] {
        let options = format!("--workload {shape} --size 12 --duration 0.02 --churn max");
        let report = Desk::with(&[]).json(&format!("{options} {ALL_STRATEGIES}"));
        assert_eq!(
            column(&report, "strategy"),
            json!(["topicswap", "left-right", "sublist", "rwlock", "rebuild"])
        );
        assert!(report["matched_share"].as_f64().unwrap() > 0.7, "{shape}");
        assert_eq!(report["workload"], shape);
        assert_eq!(report["keys_compared"], report["keys"]);
    }
}

#[test]
fn the_table_marks_writers_that_fell_behind() {
    let table = Desk::with(&[]).text(&format!("{QUICK} --churn 0,100M --strategy rebuild"));
    assert!(table.starts_with("tenants: 50 bindings, 1 reader, 1 writer, 1 change a commit"));
    let rows: Vec<_> = table.lines().filter(|line| line.contains("rebuild")).collect();
    let marked: Vec<_> = rows.iter().map(|row| row.contains('*')).collect();
    assert_eq!(marked, [false, true], "{table}");
    assert!(table.contains("could not keep up"));
    assert!(!table.contains("delivered the same"), "nothing was compared");
}

#[test]
fn readers_can_be_paced_and_are_marked_when_they_fall_behind() {
    let (desk, options) = (Desk::with(&[]), format!("{QUICK} --churn 0 --strategy rwlock"));
    let report = desk.json(&format!("{options} --offered 10k"));
    assert_eq!(report["offered"], 10_000);
    let paced = report["results"][0]["paced_routes_per_second"].as_f64().unwrap();
    assert!(0.0 < paced && paced <= 10_000.1, "{paced}");

    let table = desk.text(&format!("{options} --offered 100M"));
    assert!(table.lines().any(|line| line.contains("rwlock") && line.contains('!')), "{table}");
    assert!(table.contains("readers could not keep up") && table.contains("at 100M a second"));
}

#[test]
fn memory_counts_each_copy_of_the_trie() {
    let options = "--size 300 --duration 0.02 --churn 0,max --strategy left-right,rwlock,rebuild";
    let report = Desk::with(&[]).json(&format!("{options} --age 0"));
    let in_tries = |row: usize, field: &str| {
        let one_trie = report["results"][1]["bytes_per_binding"].as_f64().unwrap();
        report["results"][row][field].as_f64().unwrap() / one_trie
    };
    assert!((1.9..2.1).contains(&in_tries(0, "bytes_per_binding")), "{report}");
    assert!((0.9..1.1).contains(&in_tries(2, "bytes_per_binding")), "{report}");
    // A rebuild holds two copies, but only while it commits.
    assert!((0.9..1.5).contains(&in_tries(2, "peak_bytes_per_binding")), "{report}");
    assert!(in_tries(5, "peak_bytes_per_binding") > 1.9, "{report}");
}

#[test]
fn own_files_are_read_in_their_dialect() {
    for (dialect, bindings, keys) in [
        ("mqtt", "+/temp\tq\nbarn/#\tr\n", "barn/temp\nbarn\n$SYS/temp\nyard/door\n"),
        ("nats", "*.temp\tq\nbarn.>\tr\n", "barn.temp\nbarn.a.b\nbarn\nyard.door\n"),
    ] {
        let desk = Desk::with(&[("b.tsv", bindings), ("k.txt", keys)]);
        let options = format!("{OWN_FILES} {ALL_STRATEGIES} --dialect {dialect}");
        let report = desk.json(&options);
        assert_eq!(report["dialect"], dialect);
        assert_eq!([&report["matched_share"], &report["mean_fan_out"]], [0.5, 0.75]);
        assert!(
            desk.text(&options).contains("50.0% of the keys match, with a mean fan-out of 0.75")
        );
    }
    let desk = Desk::with(&[("b.tsv", "a\tq\n#/a\tq\n"), ("k.txt", "a\n")]);
    desk.assert_refused(&format!("{OWN_FILES} --dialect mqtt"), "b.tsv:2");
}

#[test]
fn keys_that_miss_the_table_draw_a_warning_with_the_cause() {
    for (bindings, keys, options, cause) in [
        ("barn/+\tq\n", "barn/door\n", "--dialect amqp", "try --dialect mqtt"),
        ("barn.>\tq\n", "barn.door\n", "--dialect amqp", "try --dialect nats"),
        ("barn.#\tq\n", "barn.door\n", "--dialect nats", "try --dialect amqp"),
        ("barn.*\tq\n", "barn/door\n", "", "no key holds AMQP's separator `.`"),
        ("barn.*\tq\n", "Barn.door\n", "", "the key `Barn.door` with the pattern `barn.*`"),
    ] {
        let warning = traffic_warning(bindings, keys, options).unwrap();
        assert!(warning.contains(cause), "{warning}");
    }
    assert_eq!(traffic_warning("barn.*\tq\n", "barn.door\n", ""), None);
    assert_eq!(traffic_warning("barn/+\tq\n", "barn/door\n", "--dialect mqtt"), None);
    // The sample is not only the start of the file.
    assert_eq!(traffic_warning("b\tq\n", &("a\n".repeat(25_000) + &"b\n".repeat(5_000)), ""), None);
}

#[test]
fn the_larger_map_joins_when_the_hot_keys_would_overflow_the_smaller() {
    let report = Desk::with(&[]).json(&format!("{QUICK} --churn 0 --hot-keys 2k"));
    assert_eq!(report["strategies"][3], "sublist-16k");
}

#[test]
fn default_rates_too_slow_for_the_batch_are_left_out() {
    let report = Desk::with(&[]).json(&format!("{QUICK} --batch 50 --strategy rwlock"));
    assert_eq!(column(&report, "churn"), json!([0, 10_000, 100_000, "max"]));
}

#[test]
fn own_files_are_read_as_people_save_them() {
    let bindings = "\u{feff}pattern\tdestination\r\na.*\tq\r\n\r\na.*\tq\r\n#.b.#\tq\r\na.*\tr\r\n";
    let report = Desk::with(&[("b.tsv", bindings), ("k.txt", "a.b\r\n\r\nc\r\n")]).json(OWN_FILES);
    assert_eq!(report["workload"], "b.tsv");
    assert_eq!(report["bindings"], 3);
    assert_eq!(report["keys_compared"], 2);
}

#[test]
fn faults_in_own_files_are_located() {
    let long = "x".repeat(256);
    let (long_pattern, long_key) = (format!("a\tq\n{long}\tq\n"), format!("a\nb\n{long}\n"));
    for (bindings, keys, causes) in [
        (long_pattern.as_str(), "a\n", ["b.tsv:2", "255"]),
        ("a\tq\n", &long_key, ["k.txt:3", "255"]),
        ("", "a\n", ["b.tsv", "no bindings"]),
        ("pattern\tdestination\n", "a\n", ["b.tsv", "no bindings"]),
        ("a\tq\n", "\n", ["k.txt", "no keys"]),
    ] {
        let desk = Desk::with(&[("b.tsv", bindings), ("k.txt", keys)]);
        for cause in causes {
            desk.assert_refused(OWN_FILES, cause);
        }
    }
}

#[test]
fn bad_options_are_refused_with_the_cause() {
    let desk = Desk::with(&[]);
    for (options, cause) in [
        ("--size 0", "from 1 to 10M"),
        ("--size 11M", "from 1 to 10M"),
        // Options are checked before the workload is made, or its files are read.
        ("--bindings missing.tsv --keys missing.txt --readers 0", "from 1 to 1k"),
        ("--size 99999999999999999M", "whole number"),
        ("--size 1 --readers 0", "from 1 to 1k"),
        ("--writers many", "whole number"),
        ("--churn 1k,fast", "or max"),
        ("--duration NaN", "expected seconds"),
        ("--size 1 --duration 0", "from 0.01 to 3600"),
        ("--size 1 --churn 10 --batch 100", "--duration of at least 20"),
        ("--size 1 --writers 2 --batch 1M", "times --batch must be from 1 to 1M"),
        ("--workload shops", "tenants, devices, dense, broadcast"),
        ("--size 1 --age 2k", "from 0 to 1k"),
        ("--size 1 --offered 0", "from 1 to 100M"),
        ("--dialect mqtt", "--bindings"),
        ("--dialect mqtt --workload dense", "cannot be used with"),
        ("--bindings b.tsv", "--keys"),
        ("--keys k.txt", "--bindings"),
        ("--bindings b.tsv --keys k.txt --size 5", "cannot be used with"),
        ("--bindings b.tsv --keys k.txt", "b.tsv"),
        ("--size 1.5", "whole number"),
        ("--size 50 --storm 1k", "more than the table's"),
        ("--size 50 --storm 2 --writers 3", "a client for each writer"),
        ("--size 50 --storm 9 --churn 1", "with --storm 9 commits too rarely"),
        ("--storm 2 --batch 2", "cannot be used with"),
        ("--exchange orders", "--bindings"),
        ("--tolerance 5", "--against"),
        ("--against a.json --tolerance much", "expected a percentage"),
        ("--size 1 --against missing.json", "missing.json"),
        ("--size 1 --duration 3600 --save missing/run.json", "cannot write"),
        ("--plot churn.png", "must end in .svg"),
        ("--size 1 --duration 3600 --plot missing/churn.svg", "cannot write"),
    ] {
        desk.assert_refused(options, cause);
    }
}

#[test]
fn the_plot_has_a_line_for_each_strategy_in_each_panel() {
    let desk = Desk::with(&[("p.svg", "an earlier plot")]);
    desk.assert_refused("--bindings missing --keys missing --plot p.svg", "missing");
    assert_eq!(desk.read("p.svg"), "an earlier plot");
    desk.assert_refused("--size 0 --plot new.svg", "--size");
    assert!(!desk.0.path().join("new.svg").exists());

    desk.json(&format!("{QUICK} --churn 0,1k,max --plot p.svg"));
    let svg = desk.read("p.svg");
    assert!(svg.starts_with("<svg") && svg.trim_end().ends_with("</svg>"));
    let is_series =
        |line: &&str| line.starts_with("<polyline") && line.contains("stroke-width=\"2\"");
    let points = svg.lines().filter(is_series).map(|line| line.matches(',').count());
    // The writers' two panels have no point at rate 0.
    assert_eq!(points.collect::<Vec<_>>(), [[3; 8], [2; 8]].concat());
    // Each point has a bar with two ends. No other line is in a strategy's colour.
    let is_bar = |line: &&str| line.starts_with("<line") && line.contains("#0072B2");
    assert_eq!(svg.lines().filter(is_bar).count(), (3 + 3 + 2 + 2) * 3);
    for label in DEFAULT_STRATEGIES.into_iter().chain(["1k", "max"]) {
        assert!(svg.lines().any(|line| line == label), "{label}");
    }
}

#[test]
fn the_plot_carries_the_warnings_and_needs_no_writer() {
    let desk = Desk::with(&[("b.tsv", "<a>/+\tq\n"), ("k.txt", "<b>/c\n")]);
    desk.text(&format!("{} --dialect amqp --plot p.svg", OWN_FILES.replace("max", "0")));
    let svg = desk.read("p.svg");
    assert!(
        svg.contains("Warning: 0.0% of the keys match") && svg.contains("&lt;b&gt;/c"),
        "{svg}"
    );
}

#[cfg(unix)]
#[test]
fn a_file_name_stays_text() {
    let desk = Desk::with(&[("<b>&\x1b.tsv", "a\tq\n"), ("k.txt", "a\n")]);
    let table = desk.text(&format!("{} --plot p.svg", OWN_FILES.replace("b.tsv", "<b>&\x1b.tsv")));
    assert!(table.starts_with("<b>&\\u{1b}.tsv: 1 binding,"), "{table}");
    assert!(desk.read("p.svg").contains("&lt;b&gt;&amp;\\u{1b}.tsv"));
}

#[test]
fn the_examples_in_the_help_are_accepted() {
    let desk = Desk::with(&[]);
    let help = desk.text("--help");
    let examples = help.lines().filter_map(|line| line.strip_prefix("  topicswap bench"));
    // Options are parsed in order, so a refusal of the last means the others were accepted.
    let checked =
        examples.map(|options| desk.assert_refused(&format!("{options} --seed x"), "--seed <N>"));
    assert_eq!(checked.count(), 8);
}

#[test]
fn a_rate_that_was_not_held_is_marked_everywhere() {
    let desk = Desk::with(&[]);
    let options = format!("{QUICK} --strategy topicswap --churn 0,100M --offered 50M --plot p.svg");
    let report = desk.json(&options);
    assert_eq!(column(&report, "churn_held"), json!([true, false]));
    assert_eq!(column(&report, "offered_held"), json!([false, false]));
    let svg = desk.read("p.svg");
    for warning in ["not hold the churn asked for in 1 row", "not hold the rate offered in 2 rows"]
    {
        assert!(report["warnings"].to_string().contains(warning) && svg.contains(warning));
    }
    assert!(svg.contains("a rate was not held"));
}

#[test]
fn the_table_has_the_time_of_the_calls_alone_after_the_released_columns() {
    let desk = Desk::with(&[]);
    let table = desk.text(&format!("{QUICK} --strategy rwlock --churn max --save run.json"));
    let lines = Vec::from_iter(table.lines());
    let released = "churn strategy routes/s p50 p99 p99.9 max changes/s p50 p99 max loaded peak \
        worst best worst best p50 p99 p50 p99";
    assert!(lines[3].split_whitespace().eq(released.split(' ')), "{table}");
    let report: Value = serde_json::from_str(&desk.read("run.json")).unwrap();
    let calls = ["route_uncorrected_ns", "commit_ns"].map(|call| {
        ["p50", "p99"].map(|at| units::time(report["results"][0][call][at].as_f64().unwrap()))
    });
    let row = Vec::from_iter(lines[4].split_whitespace()).join(" ");
    assert!(row.ends_with(&calls.as_flattened().join(" ")), "{table}");
}

#[test]
fn every_combination_of_a_sweep_is_measured_and_drawn() {
    let desk = Desk::with(&[]);
    let options = "--size 20 --duration 0.01 --strategy rwlock --churn max --plot p.svg";
    let report = desk.json(&format!("{options} --readers 2,1 --writers 1,3"));
    assert_eq!([&report["readers"], &report["writers"]], [&json!([1, 2]), &json!([1, 3])]);
    assert_eq!(column(&report, "readers"), json!([1, 1, 2, 2]));
    assert_eq!(column(&report, "writers"), json!([1, 3, 1, 3]));
    let svg = desk.read("p.svg");
    assert_eq!(svg.lines().filter(|&line| line == "Readers").count(), 8);
    assert!(svg.contains("20 bindings, 1 writer,") && svg.contains("20 bindings, 3 writers,"));

    let table = desk.text(&format!("{options} --offered 1.5k,20k"));
    let titles = table.lines().filter_map(|line| line.strip_suffix(" routes/s offered"));
    assert!(titles.map(|title| title.rsplit(' ').next().unwrap()).eq(["1500", "20k"]), "{table}");
    assert!(desk.read("p.svg").contains("routes a second achieved"));
}

#[test]
fn the_strategies_agree_after_storms() {
    let strategies =
        "topicswap,topicswap-arc,cached,cached-arc,left-right,sublist,sublist-16k,rwlock,rebuild";
    let (desk, options) = (Desk::with(&[]), "--size 20 --duration 0.01 --storm 5 --writers 2");
    let report = desk.json(&format!("{options} --churn max --strategy {strategies}"));
    assert_eq!(column(&report, "strategy"), json!(Vec::from_iter(strategies.split(','))));
    assert_eq!((&report["storm"], &report["keys_compared"]), (&json!(5), &report["keys"]));

    let paced = desk.json(&format!("{options} --churn 20k"));
    assert_eq!(paced["strategies"], json!(DEFAULT_STRATEGIES));
    assert!(paced["results"][0]["changes_per_second"].as_f64().unwrap() <= 20_001.0);
}

#[test]
fn a_topic_exchange_is_read_from_definitions() {
    let exchange = |name, kind| json!({"name": name, "vhost": "/", "type": kind});
    let binding = |key, kind, to| json!({"source": "orders", "vhost": "/", "routing_key": key, "destination_type": kind, "destination": to});
    let definitions = json!({
        "vhosts": [{"name": "/"}],
        "exchanges": [exchange("orders", "topic"), exchange("audit", "fanout")],
        "queues": [{"name": "audit", "vhost": "/", "durable": true}],
        "bindings": [binding("a.*", "queue", "audit"), binding("#", "exchange", "audit")],
    });
    let desk = Desk::with(&[("d.json", &definitions.to_string()), ("k.txt", "a.b\nc\n")]);
    let options = OWN_FILES.replace("b.tsv", "d.json");
    let output = desk.run(&format!("{options} --exchange orders --vhost / --json"));
    assert!(String::from_utf8_lossy(&output.stderr).contains("passes messages on"), "{output:?}");
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(report["workload"], "d.json, exchange orders");
    assert_eq!(report["mean_fan_out"], 1.5);

    desk.assert_refused(&options, "choose one with --exchange");
    desk.assert_refused(&format!("{options} --exchange audit"), "only a topic exchange");
    desk.assert_refused(&format!("{options} --exchange orders --dialect mqtt"), "always AMQP");
}

#[test]
fn the_meter_counts_what_is_kept_and_the_peak_on_any_thread() {
    // Never touched, and large enough that what other tests allocate meanwhile rounds away.
    const BLOCK: usize = 1 << 28;
    let block = || black_box(Vec::<u8>::with_capacity(BLOCK));
    let blocks =
        |meter: &Meter| [meter.held(), meter.peak()].map(|bytes| (bytes / BLOCK as f64).round());
    let mut meter = Meter::default();
    let (one, _other) = meter.run(|| {
        let _temporary = block();
        rayon::join(block, block)
    });
    assert_eq!(blocks(&meter), [2.0, 3.0]);
    let _not_counted = block();
    meter.run(|| drop(one));
    assert_eq!(blocks(&meter), [1.0, 2.0]);
}
