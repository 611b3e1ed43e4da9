//! What the feature `tokio` adds, and what `docs/futures.md` says about tokio.

#![cfg(feature = "tokio")]

use std::time::Duration;

use livepool::TaskError;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::time::{Instant, sleep, timeout};

use crate::support::*;

fn runtime() -> Runtime {
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(1).enable_all().build().unwrap()
}

fn current() -> Option<tokio::runtime::Id> {
    Some(Handle::try_current().ok()?.id())
}

#[test]
fn run_and_spawn_enter_their_own_submitters_runtime_and_leave_it() {
    let pool = sized(1, 1, 8).build().unwrap();
    for runtime in [runtime(), runtime()] {
        let _entered = runtime.enter();
        let entering = [
            pool.run(current),
            pool.task().name("named").run(current),
            pool.spawn(async { current() }).unwrap(),
        ];
        for handle in entering {
            assert_eq!(outcome(handle).unwrap(), Some(runtime.handle().id()));
        }
        assert_eq!(outcome(pool.submit(current).unwrap()).unwrap(), None);
    }
    assert_eq!(outcome(pool.run(current)).unwrap(), None);
}

#[tokio::test]
async fn a_closure_can_spawn_and_block_on_the_runtime() {
    let pool = sized(1, 1, 4).build().unwrap();
    let task = pool.run(|| Handle::current().block_on(tokio::spawn(async { 7 })));
    assert_eq!(task.await.unwrap().unwrap(), 7);
}

#[tokio::test]
async fn a_future_can_use_timers_sockets_and_spawn() {
    let pool = sized(1, 1, 4).build().unwrap();
    let echo = pool.spawn(async {
        sleep(BRIEF).await;
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let mut client = TcpStream::connect(listener.local_addr()?).await?;
        tokio::spawn(async move { client.write_u8(7).await });
        listener.accept().await?.0.read_u8().await
    });
    assert_eq!(echo.unwrap().await.unwrap().unwrap(), 7);
}

#[test]
fn a_cancelled_future_is_dropped_inside_its_runtime() {
    let (pool, runtime, log) = (sized(1, 1, 4).build().unwrap(), runtime(), Log::new());
    let seen = log.clone();
    let held = OnDrop(move || seen.add(current()));
    let entered = runtime.enter();
    let future = pool.spawn(async {
        sleep(HOUR).await;
        drop(held);
    });
    drop(entered);
    let future = future.unwrap();
    future.cancel();
    assert!(matches!(outcome(future), Err(TaskError::Cancelled)));
    assert_eq!(log.events(), [Some(runtime.handle().id())]);
}

#[test]
fn tasks_outlive_their_runtime_and_do_not_hold_up_its_shutdown() {
    let (pool, runtime, gate) = (sized(1, 1, 4).build().unwrap(), runtime(), Gate::default());
    let entered = runtime.enter();
    let sleeping = pool.spawn(async { sleep(HOUR).await }).unwrap();
    let reading = pool.spawn(async { TcpListener::bind("127.0.0.1:0").await?.accept().await });
    let running = pool.run(gate.task());
    let queued = pool.run(|| futures_lite::future::block_on(tokio::spawn(async {})));
    let plain = pool.spawn(async { 7 }).unwrap();
    gate.await_arrivals(1);
    drop(entered);
    drop(runtime);
    gate.open();

    outcome(running).unwrap();
    assert_eq!(outcome(plain).unwrap(), 7);
    assert!(outcome(queued).unwrap().unwrap_err().is_cancelled());
    assert!(outcome(reading.unwrap()).unwrap().is_err());
    assert!(matches!(outcome(sleeping), Err(TaskError::Panicked(_))));
    finish(&pool);
}

#[tokio::test(start_paused = true)]
async fn a_paused_clock_runs_ahead_of_a_task() {
    let (pool, gate, began) = (
        sized(1, 1, 4).build().unwrap(),
        Gate::default(),
        Instant::now(),
    );
    assert!(timeout(HOUR, pool.run(gate.task())).await.is_err());
    assert!(began.elapsed() > Duration::from_secs(3599));
    gate.open();
}
