use std::time::Duration;

use crate::*;

const YAML: &str = "
spring:
  dynamic:
    thread-pool:
      default-executor:
        core-pool-size: 2
        maximum-pool-size: 4
        keep-alive-time: 30
        blocking-queue: ResizableCapacityLinkedBlockingQueue
        queue-capacity: 10
      executors:
        - thread-pool-id: send
          rejected-handler: RunsOldestTaskPolicy
        - threadPoolId: receive
          maximumPoolSize: 8
          rejected-handler: SyncPutQueuePolicy
          execute-time-out: 800
";
pub const SAMPLES: [(&str, &str); 1] = [("a.yaml", YAML)];

fn with(keys: &str) -> String {
    let pool = format!("{{thread-pool-id: a, core-pool-size: 2, maximum-pool-size: 2, {keys}}}");
    format!("spring.dynamic.thread-pool:\n executors:\n  - {pool}")
}

#[test]
fn a_pools_keys_lie_over_the_default_executor() {
    assert_eq!(
        pools("a.yml", YAML),
        ["send 2..4 10 30s run_oldest", "receive 2..8 10 30s block"]
    );
    let timeouts = Vec::from_iter(parse("a.yml", YAML).pools().map(|(_, it)| it.run_timeout));
    assert_eq!(timeouts, [None, Some(Duration::from_millis(800))]);
    assert_warns("a.yml", YAML, &[]);
}

#[test]
fn the_queue_has_hippo4js_defaults() {
    #[rustfmt::skip]
    let cases = [
        ("", "1024"),
        ("queue-capacity: 7", "7"),
        ("queue-capacity: 0", "1024"),
        ("blocking-queue: LinkedBlockingQueue", "unbounded"),
        ("blocking-queue: ArrayBlockingQueue", "1024"),
        ("blocking-queue: VariableLinkedBlockingQueue", "1024"),
        ("blocking-queue: SynchronousQueue, queue-capacity: 7", "0"),
        ("blocking-queue: ResizableCapacityLinkedBlockIngQueue, queue-capacity: 7", "7"),
    ];
    for (keys, queue) in cases {
        assert_eq!(
            pools("a.yml", with(keys)),
            [format!("a 2..2 {queue} 60s abort")],
            "{keys}"
        );
    }
}

#[test]
fn what_hippo4j_passes_over_in_silence_is_named() {
    #[rustfmt::skip]
    let cases = [
        ("blocking-queue: FastQueue", "unknown, so the queue is a plain one"),
        ("nodes: '10.0.0.1:*'", "nodes: ignored: the entry applies to every instance"),
        ("}\n  - {thread-pool-id: a", "thread-pool-id: ignored: an earlier pool has this name"),
        ("}\n  - {thread-pool-id: b", "a size is missing"),
    ];
    for (keys, warning) in cases {
        assert_warns("a.yml", &with(keys), &[warning]);
    }
    let server_mode = "spring.dynamic.thread-pool.server-addr=http://me:hunter2@localhost";
    let warnings = [
        "declares no pools",
        "the pools in a hippo4j server are not read",
    ];
    assert_warns("a.properties", server_mode, &warnings);
}
