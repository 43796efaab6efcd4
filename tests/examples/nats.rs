//! The NATS server under the real `async-nats` client, and under a bare socket for what that client
//! would never send.

use std::time::Duration;

use async_nats::{Client, Subscriber};
use futures::StreamExt;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use topicswap::Config;

use crate::nats_server::{
    self, CONFIG, Index, MAX_LINE, MAX_PAYLOAD, MAX_PINGS_OUT, MAX_SUBSCRIPTIONS, MAX_UNSENT,
};
use crate::{in_time, until};

const QUIET: &str = "CONNECT {\"verbose\":false,\"pedantic\":false}\r\n";

struct Server {
    address: String,
    index: Index,
}

impl Server {
    async fn start() -> Self {
        Self::with_config(CONFIG).await
    }

    async fn with_config(config: Config) -> Self {
        // No `PING` gets into an answer, however slow the machine.
        Self::with_pings(config, Duration::from_secs(600)).await
    }

    async fn with_pings(config: Config, interval: Duration) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let index = Index::with_config(config);
        tokio::spawn(nats_server::serve(listener, index.clone(), interval));
        Self { address, index }
    }

    async fn client(&self) -> Client {
        let options = async_nats::ConnectOptions::new().connection_timeout(Duration::from_secs(60));
        options.connect(&self.address).await.unwrap()
    }

    /// A connection that has asked for no `+OK`.
    async fn socket(&self) -> BufReader<TcpStream> {
        let mut socket = self.greeted().await.0;
        socket.write_all(QUIET.as_bytes()).await.unwrap();
        socket
    }

    /// A connection that has said nothing, and the server's `INFO`.
    async fn greeted(&self) -> (BufReader<TcpStream>, serde_json::Value) {
        let mut socket = BufReader::new(TcpStream::connect(&self.address).await.unwrap());
        let mut greeting = String::new();
        in_time(socket.read_line(&mut greeting)).await.unwrap();
        (socket, serde_json::from_str(greeting.strip_prefix("INFO ").unwrap()).unwrap())
    }

    /// All that the server says to a client that sends `input` and hangs up.
    async fn answer(&self, input: impl AsRef<[u8]>) -> String {
        String::from_utf8(self.answer_in_bytes(input.as_ref()).await).unwrap()
    }

    async fn answer_in_bytes(&self, input: &[u8]) -> Vec<u8> {
        let (mut socket, mut answer) = (self.socket().await, Vec::new());
        socket.write_all(input).await.unwrap();
        socket.shutdown().await.unwrap();
        in_time(socket.read_to_end(&mut answer)).await.unwrap();
        answer
    }

    async fn has_bindings(&self, count: usize) {
        until(|| self.index.snapshot().len() == count).await;
    }
}

async fn publish(client: &Client, subject: &str, text: impl ToString) {
    client.publish(subject.to_owned(), text.to_string().into()).await.unwrap();
}

async fn next_text(subscriber: &mut Subscriber) -> String {
    let message = in_time(subscriber.next()).await.expect("the subscription is open");
    String::from_utf8(message.payload.into()).unwrap()
}

/// The payloads that come before `end`.
async fn until_end(subscriber: &mut Subscriber) -> Vec<String> {
    let mut texts = Vec::new();
    loop {
        match next_text(subscriber).await {
            text if text == "end" => return texts,
            text => texts.push(text),
        }
    }
}

#[tokio::test]
async fn wildcards_choose_the_subscriptions() {
    let server = Server::start().await;
    let (reader, writer) = (server.client().await, server.client().await);
    let mut one = reader.subscribe("order.*").await.unwrap();
    let mut same_again = reader.subscribe("order.*").await.unwrap();
    let mut rest = reader.subscribe("order.>").await.unwrap();
    let mut paid = reader.subscribe("*.paid").await.unwrap();
    server.has_bindings(4).await;

    for subject in ["order", "order.paid", "order.paid.eu", "invoice.paid"] {
        publish(&writer, subject, subject).await;
    }
    publish(&writer, "order.paid", "end").await;
    assert_eq!(until_end(&mut one).await, ["order.paid"]);
    assert_eq!(until_end(&mut same_again).await, ["order.paid"]);
    assert_eq!(until_end(&mut rest).await, ["order.paid", "order.paid.eu"]);
    assert_eq!(until_end(&mut paid).await, ["order.paid", "invoice.paid"]);

    // Ending one of two subscriptions to a subject leaves the other.
    one.unsubscribe().await.unwrap();
    rest.unsubscribe().await.unwrap();
    server.has_bindings(2).await;
    publish(&writer, "order.sent", "still here").await;
    assert_eq!(next_text(&mut same_again).await, "still here");
}

#[tokio::test]
async fn a_queue_group_gets_one_copy() {
    let server = Server::start().await;
    let mut clients = Vec::new();
    let mut members = Vec::new();
    for subject in ["job.*", "job.*", "job.>"] {
        let client = server.client().await;
        members.push(client.queue_subscribe(subject, "workers".into()).await.unwrap());
        clients.push(client);
    }
    let writer = server.client().await;
    let mut other_group = writer.queue_subscribe("job.*", "auditors".into()).await.unwrap();
    let mut ends = Vec::new();
    for client in &clients {
        ends.push(client.subscribe("end").await.unwrap());
    }
    server.has_bindings(7).await;
    let matches = server.index.matches("job.new").unwrap();
    let mut groups: Vec<_> = matches.groups().map(|group| (group.name(), group.len())).collect();
    groups.sort();
    assert_eq!(groups, [("auditors", 1), ("workers", 3)]);

    let jobs: Vec<_> = (100..400).map(|job| job.to_string()).collect();
    for job in &jobs {
        publish(&writer, "job.new", job).await;
    }
    publish(&writer, "end", "end").await;
    let mut done = Vec::new();
    for (mut member, mut end) in members.into_iter().zip(ends) {
        // A connection keeps its order, so the member has its whole share by now.
        assert_eq!(next_text(&mut end).await, "end");
        member.unsubscribe().await.unwrap();
        let share: Vec<_> = in_time(member.collect()).await;
        assert!(!share.is_empty());
        done.extend(share.into_iter().map(|job| String::from_utf8(job.payload.into()).unwrap()));
    }
    done.sort();
    assert_eq!(done, jobs);
    for job in &jobs {
        assert_eq!(&next_text(&mut other_group).await, job);
    }
}

#[tokio::test]
async fn a_member_that_declines_loses_its_group_no_message() {
    let server = Server::start().await;
    let worker = server.client().await;
    let mut jobs = worker.queue_subscribe("job", "workers".into()).await.unwrap();
    let options = async_nats::ConnectOptions::new().no_echo();
    let writer = in_time(options.connect(&server.address)).await.unwrap();
    let _deaf_to_itself = writer.queue_subscribe("job", "workers".into()).await.unwrap();
    server.has_bindings(2).await;

    for job in 0..100 {
        publish(&writer, "job", job).await;
        assert_eq!(next_text(&mut jobs).await, job.to_string());
    }
}

#[tokio::test]
async fn a_subscription_leaves_the_index_with_its_last_message() {
    let server = Server::start().await;
    let mut socket = server.socket().await;
    socket.write_all(b"SUB job workers 1\r\nUNSUB 1 2\r\n").await.unwrap();
    server.has_bindings(1).await;
    assert_eq!(server.answer("PUB job 0\r\n\r\n".repeat(2)).await, "");
    server.has_bindings(0).await;
}

#[tokio::test]
async fn wildcards_in_a_published_subject_are_text() {
    let server = Server::start().await;
    let client = server.client().await;
    let mut api = client.subscribe("$JS.API.>").await.unwrap();
    let mut paid = client.subscribe("$JS.API.CONSUMER.CREATE.S.C.orders.paid").await.unwrap();

    for last in ["*", ">"] {
        publish(&client, &format!("$JS.API.CONSUMER.CREATE.S.C.orders.{last}"), last).await;
    }
    publish(&client, "$JS.API.CONSUMER.CREATE.S.C.orders.paid", "end").await;
    assert_eq!(until_end(&mut api).await, ["*", ">"]);
    assert_eq!(until_end(&mut paid).await, [""; 0]);
}

#[tokio::test]
async fn subscriptions_that_arrive_together_share_commits_and_are_in_force_at_the_pong() {
    let server = Server::start().await;
    let storm: String = (0..1000).map(|sid| format!("SUB s.{sid} {sid}\r\n")).collect();
    let (mut socket, mut answer) = (server.socket().await, String::new());
    socket.write_all((storm + "PING\r\n").as_bytes()).await.unwrap();
    in_time(socket.read_line(&mut answer)).await.unwrap();

    let stats = server.index.stats();
    assert_eq!((answer.as_str(), stats.bindings), ("PONG\r\n", 1000));
    assert!(stats.commits < 100, "{stats:?}");
}

#[tokio::test]
async fn a_request_gets_its_reply() {
    let server = Server::start().await;
    let (service, caller) = (server.client().await, server.client().await);
    let mut requests = service.subscribe("shout").await.unwrap();
    tokio::spawn(async move {
        while let Some(request) = requests.next().await {
            let reply = request.payload.to_ascii_uppercase();
            service.publish(request.reply.unwrap(), reply.into()).await.unwrap();
        }
    });
    server.has_bindings(1).await;

    for (asked, expected) in [("hello", "HELLO"), ("", ""), ("two\r\nlines", "TWO\r\nLINES")] {
        assert_eq!(caller.request("shout", asked.into()).await.unwrap().payload, expected);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn delivery_goes_on_while_clients_come_and_go() {
    // So short a queue is often full.
    let server = Server::with_config(CONFIG.with_max_pending(1)).await;
    let (reader, writer) = (server.client().await, server.client().await);
    let mut ticks = reader.subscribe("tick.>").await.unwrap();
    server.has_bindings(1).await;

    // A visitor leaves only once a tick has reached it, so the two cannot miss each other.
    let visitors = futures::future::join_all((0..8).map(async |visitor| {
        for _ in 0..10 {
            let client = server.client().await;
            let _own = client.subscribe(format!("tick.{visitor}.*")).await.unwrap();
            next_text(&mut client.subscribe("tick.*").await.unwrap()).await;
        }
    }));
    let steady = async {
        for tick in 0u64.. {
            publish(&writer, "tick.tock", tick).await;
            assert_eq!(next_text(&mut ticks).await, tick.to_string());
        }
    };
    tokio::select! {
        _ = visitors => {}
        () = steady => unreachable!(),
    }
    server.has_bindings(1).await;
}

#[tokio::test]
async fn hanging_up_removes_every_subscription() {
    let server = Server::start().await;
    let mut socket = server.socket().await;
    socket.write_all(b"SUB a 1\r\nSUB b.* workers 2\r\nSUB > 3\r\n").await.unwrap();
    server.has_bindings(3).await;
    drop(socket);
    server.has_bindings(0).await;
}

#[tokio::test]
async fn the_protocol_by_hand() {
    let server = Server::start().await;
    for (input, answer) in [
        ("ping\n", "PONG\r\n"),
        ("CONNECT {}\r\nSUB a 1\r\nPING\r\n", "+OK\r\n+OK\r\nPONG\r\n"),
        ("SUB\ta.* 9\r\nPUB a.b back 2\r\nhi\r\n", "MSG a.b 9 back 2\r\nhi\r\n"),
        ("CONNECT {\"verbose\":false,\"echo\":false}\r\nSUB b 1\r\nPUB b 0\r\n\r\n", ""),
        ("SUB c 1\r\nUNSUB 1\r\nUNSUB 2\r\nPUB c 0\r\n\r\n", ""),
        ("SUB d 1\r\nUNSUB 1 1\r\nPUB d 1\r\nx\r\nPUB d 1\r\ny\r\n", "MSG d 1 1\r\nx\r\n"),
        // A spent subscription's id may be used again.
        (
            "SUB e 1\r\nUNSUB 1 1\r\nPUB e 0\r\n\r\nSUB f 1\r\nPUB f 0\r\n\r\n",
            "MSG e 1 0\r\n\r\nMSG f 1 0\r\n\r\n",
        ),
        // A bad subject is refused, and the connection goes on.
        ("SUB a..b 1\r\nPING\r\n", "-ERR 'Invalid Subject'\r\nPONG\r\n"),
        // Anything else ends it.
        ("SUB\r\nPING\r\n", "-ERR 'Unknown Protocol Operation'\r\n"),
        ("PUB a +1\r\nx\r\n", "-ERR 'Unknown Protocol Operation'\r\n"),
        ("PUB a 1\r\nxyz\r\nPING\r\n", "-ERR 'Payload Does Not Match Its Size'\r\n"),
    ] {
        assert_eq!(server.answer(input).await, answer, "{input:?}");
    }
}

/// The answers are those of nats-server 2.9.10.
#[tokio::test]
async fn odd_subjects_are_answered_as_nats_server_does() {
    let server = Server::start().await;
    let (lenient, pedantic) = (r#"{"verbose":false,"pedantic":false}"#, r#"{"verbose":false}"#);
    let deep = "a.".repeat(300) + "a";
    let deep = [format!("SUB > 1\r\nPUB {deep} 0\r\n\r\n"), format!("MSG {deep} 1 0\r\n\r\n")];
    let cases: [(_, &[u8], &[u8]); 7] = [
        (lenient, b"SUB > 1\r\nSUB a.*.b 2\r\nPUB a..b 1\r\nx\r\nPUB a. 0\r\n\r\n", b""),
        (pedantic, b"SUB > 1\r\nPUB a..b 1\r\nx\r\n", b"-ERR 'Invalid Publish Subject'\r\n"),
        ("{}", b"PUB a..b 1\r\nx\r\n", b"+OK\r\n-ERR 'Invalid Publish Subject'\r\n+OK\r\n"),
        (
            pedantic,
            b"SUB > 1\r\nPUB a.* 0\r\n\r\n",
            b"-ERR 'Invalid Publish Subject'\r\nMSG a.* 1 0\r\n\r\n",
        ),
        (
            pedantic,
            b"SUB a.\xff \xfe\r\nPUB a.\xff r\xfd 1\r\nx\r\n",
            b"MSG a.\xff \xfe r\xfd 1\r\nx\r\n",
        ),
        (
            lenient,
            b"SUB a \xff 1\r\nSUB a \xfe 2\r\nPUB a 0\r\n\r\n",
            b"MSG a 1 0\r\n\r\nMSG a 2 0\r\n\r\n",
        ),
        (lenient, deep[0].as_bytes(), deep[1].as_bytes()),
    ];
    for (options, input, expected) in cases {
        let input = [b"CONNECT ", options.as_bytes(), b"\r\n", input, b"PING\r\n"].concat();
        let answer = server.answer_in_bytes(&input).await;
        assert_eq!(answer, [expected, b"PONG\r\n"].concat(), "{}", input.escape_ascii());
    }
}

#[tokio::test]
async fn members_that_decline_do_not_skew_the_shares_of_the_others() {
    let server = Server::start().await;
    let mut workers = server.socket().await;
    workers.write_all(b"SUB job crew 0\r\nSUB job crew 1\r\nSUB job crew 2\r\n").await.unwrap();
    server.has_bindings(3).await;
    let connect = "CONNECT {\"verbose\":false,\"echo\":false}\r\n";
    let deaf: String = (0..20).map(|sid| format!("SUB job crew {sid}\r\n")).collect();
    assert_eq!(
        server.answer([connect, &deaf, &"PUB job 0\r\n\r\n".repeat(1200)].concat()).await,
        ""
    );

    let mut frames = [[0; b"MSG job 0 0\r\n\r\n".len()]; 1200];
    in_time(workers.read_exact(frames.as_flattened_mut())).await.unwrap();
    let shares = b"012".map(|sid| frames.iter().filter(|frame| frame[8] == sid).count());
    assert!(shares.iter().all(|share| (290..510).contains(share)), "{shares:?}");
}

#[tokio::test]
async fn lines_payloads_and_subscriptions_are_bounded() {
    let server = Server::start().await;
    let long_line = "a".repeat(MAX_LINE as usize);
    assert_eq!(server.answer(long_line).await, "-ERR 'Maximum Control Line Exceeded'\r\n");

    let large = format!("PUB a {}\r\n", MAX_PAYLOAD + 1);
    assert_eq!(server.answer(large).await, "-ERR 'Maximum Payload Violation'\r\n");

    let most: String =
        (1..=MAX_SUBSCRIPTIONS).map(|sid| format!("SUB s.{sid} {sid}\r\n")).collect();
    let answer = server.answer(most + "PING\r\nSUB s.0 0\r\n").await;
    assert_eq!(answer, "PONG\r\n-ERR 'Maximum Subscriptions Exceeded'\r\n");
}

#[tokio::test]
async fn a_client_that_stops_reading_is_dropped_and_holds_nobody_up() {
    let server = Server::start().await;
    let mut stalled = server.socket().await;
    stalled.write_all(b"SUB film 1\r\n").await.unwrap();
    let client = server.client().await;
    let mut frames = client.subscribe("film").await.unwrap();
    server.has_bindings(2).await;

    // Several times the bound, since the kernel's buffers take some too.
    let frame = "x".repeat(MAX_PAYLOAD);
    for _ in 0..6 * MAX_UNSENT / MAX_PAYLOAD {
        publish(&client, "film", &frame).await;
        assert_eq!(next_text(&mut frames).await.len(), MAX_PAYLOAD);
    }
    server.has_bindings(1).await;
}

#[tokio::test]
async fn the_greeting_and_the_defaults_are_the_protocols() {
    let server = Server::start().await;
    let (mut socket, info) = server.greeted().await;
    for field in ["server_id", "server_name", "version", "go", "host"] {
        assert!(info[field].is_string(), "{field}");
    }
    assert_eq!(format!("{}:{}", info["host"].as_str().unwrap(), info["port"]), server.address);
    assert!(info["headers"] == false && info["proto"] == 1 && info["max_payload"] == MAX_PAYLOAD);

    let mut answer = String::new();
    socket.write_all(b"SUB a 1\r\nPUB a..b 0\r\n\r\n").await.unwrap();
    socket.shutdown().await.unwrap();
    in_time(socket.read_to_string(&mut answer)).await.unwrap();
    assert_eq!(answer, "+OK\r\n-ERR 'Invalid Publish Subject'\r\n+OK\r\n");
}

#[tokio::test]
async fn a_silent_member_is_pinged_then_passed_over_then_dropped() {
    // The server and its clients share this thread, so a slow machine delays the pings too.
    let server = Server::with_pings(CONFIG, Duration::from_millis(100)).await;
    let (mut dead, idle) = (server.socket().await, server.client().await);
    dead.write_all(b"SUB job crew 1\r\nSUB alone crew 2\r\n").await.unwrap();
    let _kept = idle.subscribe("other").await.unwrap();
    server.has_bindings(3).await;

    let mut heard = String::new();
    while heard != "PING\r\n".repeat(2) {
        assert!(in_time(dead.read_line(&mut heard)).await.unwrap() > 0);
    }
    // A group with no better member still tries the silent one.
    let jobs = ["SUB job crew 3\r\n", &"PUB job 0\r\n\r\n".repeat(50), "PUB alone 0\r\n\r\n"];
    assert_eq!(server.answer(jobs.concat()).await.matches("MSG job 3").count(), 50);
    in_time(dead.read_to_string(&mut heard)).await.unwrap();
    assert_eq!(heard.matches("PING").count() as u64, MAX_PINGS_OUT);
    assert_eq!(heard.replace("PING\r\n", ""), "MSG alone 2 0\r\n\r\n-ERR 'Stale Connection'\r\n");

    // A client that answers its pings was idle for as long, and is still on its first connection.
    server.has_bindings(1).await;
    assert_eq!(idle.statistics().connects.load(std::sync::atomic::Ordering::Relaxed), 1);
}
