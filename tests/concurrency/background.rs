//! What a caller's `Drop` may do on the shared background threads, and what is left to them.

use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use futures::FutureExt;
use futures::executor::block_on;
use topicswap::{Batch, Router};

use crate::client::*;

/// More than there are background threads.
const ROUTERS: usize = 12;

/// Has a background thread of `router` run `code` in a `Drop`, and gives what that returns.
fn in_a_background_drop<T: Send + 'static>(
    router: &Router<Client>,
    code: impl FnOnce(Router<Client>) -> T + Send + 'static,
) -> mpsc::Receiver<T> {
    let ((tell, told), code) = (mpsc::channel(), Mutex::new(Some((code, router.clone()))));
    let hook = Hook::on(Call::Drop, move || {
        let (code, router) = code.lock().unwrap().take().unwrap();
        assert_eq!(thread::current().name(), Some("topicswap"));
        tell.send(code(router)).unwrap();
    });
    router.bind("doomed", hook.client(77)).unwrap();
    drop(router.submit(unbind("doomed", client(77))).unwrap());
    told
}

#[test]
fn a_drop_in_the_background_may_block_on_an_async_commit_or_a_ticket() {
    let work = |router: Router<Client>| {
        let large = (1..100).map(|id| ("large", client(id))).collect();
        block_on(router.commit_async(large)).unwrap();
        block_on(router.submit(bind("k", client(1))).unwrap()).unwrap();
        (reached(&router, "large").len(), reached(&router, "k"))
    };
    let outcomes = [(); ROUTERS].map(|()| in_a_background_drop(&router(), work));
    outcomes.iter().for_each(|outcome| assert_eq!(outcome.recv(), Ok((99, vec![1]))));
}

#[test]
fn drops_that_wait_for_a_change_hold_up_neither_that_change_nor_other_routers() {
    let (routers, (waiting, is_waiting)) = ([(); ROUTERS].map(|()| router()), mpsc::channel());
    let outcomes = routers.each_ref().map(|router| {
        let waiting = waiting.clone();
        in_a_background_drop(router, move |router| {
            let before = router.snapshot();
            waiting.send(()).unwrap();
            router.wait_changed(&before, Duration::MAX).unwrap().has_match("k")
        })
    });
    assert_eq!(is_waiting.iter().take(ROUTERS).count(), ROUTERS);
    for (router, outcome) in routers.iter().zip(outcomes) {
        block_on(router.submit(bind("k", client(1))).unwrap()).unwrap();
        assert_eq!(outcome.recv(), Ok(Ok(true)));
    }
}

#[test]
fn routers_that_are_held_up_in_any_way_do_not_hold_up_another() {
    let in_drop = [(); ROUTERS].map(|()| {
        let (router, (gate, hook)) = (router(), Gate::at(Call::Drop));
        router.bind("doomed", hook.client(1)).unwrap();
        drop(router.submit(unbind("doomed", client(1))).unwrap());
        (gate, router)
    });
    let hashing = [(); ROUTERS].map(|()| router());
    let in_hash = hashing.each_ref().map(|router| {
        let (gate, hook) = Gate::at(Call::Hash);
        // A batch of this size is hashed by the thread that applies it.
        let batch = (0..100).map(|id| ("k", hook.client(id))).collect();
        let mut commit = Box::pin(router.commit_async(batch));
        assert!(commit.as_mut().now_or_never().is_none());
        (gate, commit)
    });
    let behind_a_writer = [(); ROUTERS].map(|()| {
        let router = router();
        let writer = StoppedWriter::on(&router);
        drop(router.submit(bind("k", client(1))).unwrap());
        (writer, router)
    });

    let bystander = router();
    block_on(bystander.submit(bind("k", client(1))).unwrap()).unwrap();
    in_drop.iter().for_each(|(gate, _)| gate.wait_until_reached());
    in_hash.iter().for_each(|(gate, _)| gate.wait_until_reached());
    block_on(bystander.submit(bind("k", client(2))).unwrap()).unwrap();
    assert_eq!(reached(&bystander, "k"), [1, 2]);
    behind_a_writer.into_iter().for_each(|(writer, _router)| writer.resume());
}

#[test]
fn an_async_commit_leaves_what_a_large_snapshot_kept_alive_to_the_background() {
    let (router, (tell, told)) = (router(), mpsc::channel());
    let hook = Hook::on(Call::Drop, move || tell.send(thread::current().id()).unwrap());
    router.commit((1..=2000).map(|id| ("crowd", hook.client(id))).collect()).unwrap();
    let held = router.route("crowd").unwrap();
    (1..=2000).for_each(|id| _ = router.unbind("crowd", &client(id)).unwrap());
    drop(held);

    block_on(router.commit_async(bind("k", client(1)))).unwrap();
    assert!(told.iter().take(2000).all(|dropper| dropper != thread::current().id()));
}

#[test]
fn an_async_commit_drops_what_it_removes_itself() {
    let (router, hook) = (router(), Hook::counting());
    for id in 1..100 {
        router.bind("stays", client(1000 + id)).unwrap();
        router.bind("k", hook.client(id)).unwrap();
        router.commit_async(unbind("k", client(id))).now_or_never().expect("it is quick").unwrap();
        assert_eq!(hook.clients(), 0);
    }
}

#[test]
fn a_chain_of_drops_that_each_unbind_the_next_ends_before_the_first_call_returns() {
    const LINKS: u32 = 3000;
    let routers = Arc::new([router(), router()]);
    for id in 1..=LINKS {
        let weak = Arc::downgrade(&routers);
        let hook = Hook::on(Call::Drop, move || {
            weak.upgrade().unwrap()[(id as usize + 1) % 2].unbind_all(&client(id + 1)).unwrap();
        });
        routers[id as usize % 2].bind("chain", hook.client(id)).unwrap();
    }
    let start = routers.clone();
    // A stack that a few dozen nested commits would overflow.
    let first = thread::Builder::new().stack_size(256 << 10).spawn(move || {
        start[1].unbind_all(&client(1)).unwrap();
    });
    first.unwrap().join().unwrap();
    assert!(routers.iter().all(|router| reached(router, "chain").is_empty()));
}

#[test]
fn a_destination_may_hold_the_router_that_it_is_bound_in() {
    struct Session {
        id: u32,
        router: Router<Arc<Session>>,
    }

    impl PartialEq for Session {
        fn eq(&self, other: &Self) -> bool {
            self.id == other.id
        }
    }

    impl Eq for Session {}

    impl std::hash::Hash for Session {
        fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
            self.id.hash(state);
        }
    }

    let session = Arc::new(Session { id: 1, router: Router::new() });
    session.router.submit(Batch::from_iter([("a.#", session.clone())])).unwrap().wait().unwrap();
    assert!(session.router.route("a.b").unwrap().iter().map(|it| it.id).eq([1]));
    session.router.unbind_all(&session).unwrap();
    assert!(session.router.snapshot().is_empty());
}
