//! The module `bench`, as another program uses it. This one does not count memory.

use std::time::Duration;

use serde_json::json;

use topicswap::bench::unstable::{Sublist, deliveries};
use topicswap::bench::{Contender, Edit, Progress, Report, Run, Workload};
use topicswap::{Dialect, Router};

/// Delivers nothing.
struct Mute;

impl Contender for Mute {
    type Local = ();

    fn with_bindings<'p>(_: Dialect, _: impl Iterator<Item = (&'p [u8], u32)>) -> Self {
        Self
    }

    fn local(&self) {}

    fn route(&self, _: &[u8], (): &mut (), _: impl FnMut(u32)) {}

    fn commit(&self, _: &[Edit<'_>]) {}
}

fn own(dialect: Dialect, bindings: &[(&str, u32)], keys: &[&str]) -> Result<Workload, String> {
    Workload::new("own", dialect, bindings.iter().copied(), keys).map_err(|it| it.to_string())
}

fn quick() -> Run {
    let workload = own(Dialect::Amqp, &[("a.*", 3), ("#", 3), ("b", 4)], &["a.b", "b"]).unwrap();
    Run::new(workload).churn([Run::FLAT_OUT]).duration(Duration::from_millis(10))
}

#[test]
fn an_own_table_is_reported_under_its_name() {
    let run = quick().contender::<Router<u32>>("<my-very-long-name>").strategy("left-right");
    let report = run.readers([2, 1]).batch(3).age(2).measure().unwrap();
    let json = json!(report);
    assert_eq!([&json["keys_compared"], &json["batch"], &json["age"]], [2, 3, 2]);
    assert_eq!(json["results"][2]["strategy"], "<my-very-long-name>");
    assert_eq!(json["results"][2]["readers"], 2);
    assert!(json["results"][2]["bytes_per_binding"].is_null());
    assert!(report.svg().contains("&lt;my-very-long-name&gt;") && !report.regressed());

    let table = report.to_string();
    let widths = Vec::from_iter(table.lines().skip(3).take(3).map(|line| line.chars().count()));
    assert_eq!(widths, [widths[0]; 3], "{table}");
}

#[test]
fn progress_rises_until_it_is_full() {
    let mut shares = Vec::new();
    let watch = |progress: Progress<'_>| {
        if let Progress::Step(share, _) = progress {
            shares.push(share);
        }
    };
    assert!(quick().strategy("rwlock").measure_with(watch).unwrap().passed());
    assert!(shares.is_sorted() && shares.len() > 2 && shares.ends_with(&[1.0]), "{shares:?}");
}

#[test]
fn a_saved_report_reads_back_and_gates_a_later_run() {
    let run =
        || quick().contender::<Router<u32>>("mine").strategy("rwlock").offered([1_000, 2_000]);
    let report = run().measure().unwrap();
    let read = serde_json::from_value::<Report>;
    let mut saved = json!(report);
    assert_eq!(read(saved.clone()).unwrap().to_string(), report.to_string());

    for (row, rate) in
        saved["results"].as_array_mut().unwrap().iter_mut().zip([1e18, 1.0, 1e18, 1.0])
    {
        row["routes_per_second_by_turn"] = json!(vec![1.0; 50]);
        row["changes_per_second_by_turn"] = json!(vec![rate; 50]);
    }
    assert!(run().against(read(saved.clone()).unwrap(), 10.0).measure().unwrap().regressed());

    // A file that has lost rows still shows what it has, and is refused as a standard.
    while saved["results"].as_array_mut().unwrap().pop().is_some() {
        let cut = read(saved.clone()).unwrap();
        assert!(cut.to_string().contains("keys match") && cut.svg().contains("mine"));
        let refusal = run().against(cut, 10.0).measure().unwrap_err();
        assert!(refusal.to_string().contains("lacks some"));
    }
}

#[test]
fn a_table_that_delivers_wrongly_is_caught() {
    let error = quick().strategy("rwlock").contender::<Mute>("mute").measure().unwrap_err();
    assert_eq!(
        error.to_string(),
        "rwlock and mute deliver the key `a.b` differently: destination 3 gets 1 and 0 copies"
    );
}

#[test]
fn a_bad_run_is_refused_with_the_cause() {
    let one = || quick().strategy("rwlock");
    for (run, cause) in [
        (quick(), "no contender"),
        (one().strategy("rwlock"), "two contenders"),
        (one().strategy("mutex"), "topicswap, topicswap-arc"),
        (one().contender::<Mute>("rebuild"), "built-in"),
        (one().contender::<Mute>("a\nb"), "one word"),
        (one().readers([]), "need a value"),
        (one().writers([0]), "--writers must be from 1 to 1k"),
        (one().offered([0]), "--offered"),
        (one().churn([u32::MAX - 1]), "--churn"),
        (one().batch(usize::MAX), "--batch"),
        (one().duration(Duration::MAX), "--duration"),
        (one().readers(1..=20).writers(1..=20), "400 settings"),
        (one().strategy("cached").against(one().measure().unwrap(), f64::NAN), "--tolerance"),
    ] {
        let error = run.measure().unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_bad_workload_is_refused_with_the_cause() {
    let generated = |shape, size| Workload::generate(shape, size, 1).map_err(|it| it.to_string());
    let storm =
        |clients| generated("dense", 1).unwrap().with_storm(clients).map_err(|it| it.to_string());
    for (workload, cause) in [
        (generated("shops", 10), "tenants, devices"),
        (generated("dense", 0), "from 1 to 10M"),
        (storm(0), "--storm must be"),
        (storm(2), "more than the table's 1 destination"),
        (own(Dialect::Amqp, &[], &["a"]), "no bindings"),
        (own(Dialect::Amqp, &[("a", 1)], &[]), "no keys"),
        (own(Dialect::Amqp, &[("a", 1 << 30)], &["a"]), "below 2^30"),
        (own(Dialect::Mqtt, &[("#/a", 1)], &["a"]), "pattern `#/a`"),
        (own(Dialect::Mqtt, &[("a", 1)], &["a/+"]), "key `a/+`"),
    ] {
        let error = workload.unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn the_baseline_and_its_map_of_results_give_the_brokers_recorded_answers() {
    assert_eq!(replay("topic", Dialect::Amqp), 15_032);
    assert_eq!(replay("mqtt", Dialect::Mqtt), 1_613);
    assert_eq!(replay("nats", Dialect::Nats), 2_018);
}

/// Returns the number of answers checked.
fn replay(recording: &str, dialect: Dialect) -> usize {
    #[derive(serde::Deserialize)]
    struct Table {
        bindings: Vec<(String, String)>,
        routes: Vec<(String, Vec<String>)>,
    }
    let path = format!("{}/tests/data/{recording}.jsonl", env!("CARGO_MANIFEST_DIR"));
    let mut answers = 0;
    for line in std::fs::read_to_string(path).unwrap().lines() {
        let table: Table = serde_json::from_str(line).unwrap();
        let number = |queue| table.bindings.iter().position(|(_, q)| q == queue).unwrap() as u32;
        let rival = Sublist::<1_024>::with_bindings(dialect, std::iter::empty());
        let reached = |key: &String| deliveries(&rival, key.as_bytes());
        let bindings = table.bindings.iter().map(|(text, queue)| (text.as_bytes(), number(queue)));
        let check = || {
            for (key, queues) in &table.routes {
                let mut expected: Vec<_> = queues.iter().map(number).collect();
                expected.sort();
                assert_eq!(reached(key), expected, "{key}");
            }
        };
        // The map starts empty, so these answers are the trie's.
        bindings.clone().for_each(|(text, to)| rival.commit(&[Edit::Bind(text, to)]));
        check();
        bindings.clone().for_each(|(text, to)| rival.commit(&[Edit::Unbind(text, to)]));
        assert!(table.routes.iter().all(|(key, _)| reached(key).is_empty()));
        // The map now has every key, so these answers are those that the binds leave in it.
        bindings.for_each(|(text, to)| rival.commit(&[Edit::Bind(text, to)]));
        check();
        answers += table.routes.len();
    }
    answers
}
