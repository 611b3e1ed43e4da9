use std::time::Duration;

use livepool::Growth;

use crate::*;

const YAML: &str = "
server:
  port: 8080
spring:
  application:
    name: @artifactId@
  dynamic.tp:
    globalExecutorProps:
      rejectedHandlerType: CallerRunsPolicy
      queueCapacity: 50
    executors:
      - threadPoolName: orders
        core-pool-size: '2'
        MAXIMUM_POOL_SIZE: 6
        keepAliveTime: 2
        unit: minutes
      - {threadPoolName: mail, maximumPoolSize: 1, queueType: SynchronousQueue, rejectedHandlerType: DiscardPolicy}
";
const PROPERTIES: &str = "
! sizes
dynamictp.globalExecutorProps.rejectedHandlerType : CallerRunsPolicy
dynamictp.globalExecutorProps.queueCapacity 50
dynamictp.executors[1].threadPoolName=m\\u0061il
dynamictp.executors[1].maximumPoolSize=1\x20
dynamictp.executors[1].queueType=Synchronous\\
    Queue
\u{a0}dynamictp.executors[1].rejectedHandlerType=DiscardPolicy
dynamictp.executors[0].threadPoolName=orders
dynamictp.executors[0].corePoolSize=2
dynamictp.executors[0].maximumPoolSize=6
dynamictp.executors[0].keepAliveTime=120
";
const JSON: &str = r#"{"enabled": true, "executors": [
  {"threadPoolName": "orders", "corePoolSize": 2, "maximumPoolSize": 6, "queueCapacity": 50,
   "keepAliveTime": 120000, "unit": "MILLISECONDS", "rejectedHandlerType": "CallerRunsPolicy"},
  {"threadPoolName": "mail", "maximumPoolSize": 1, "queueType": "SynchronousQueue",
   "rejectedHandlerType": "DiscardPolicy"}]}"#;
pub const SAMPLES: [(&str, &str); 3] = [
    ("a.yml", YAML),
    ("a.properties", PROPERTIES),
    ("a.json", JSON),
];

/// A document with one pool, of sizes 2..4, that also has these keys.
fn with(keys: &str) -> String {
    format!(
        "dynamictp:\n executors:\n  - {{threadPoolName: a, corePoolSize: 2, maximumPoolSize: 4, {keys}}}"
    )
}

#[test]
fn each_prefix_and_syntax_gives_the_same_pools() {
    let expected = ["orders 2..6 50 120s caller_runs", "mail 1..1 0 60s discard"];
    for (name, text) in SAMPLES {
        assert_eq!(pools(name, text), expected);
        assert_eq!(pools("no-extension", text), expected);
        assert_warns(name, text, &[]);
    }
    let with_gbk_comment = [b"# \xcf\xdf\xb3\xcc\r\n", PROPERTIES.as_bytes()].concat();
    assert_eq!(pools("a.properties", with_gbk_comment), expected);
}

#[test]
fn kinds_queues_and_policies_mean_what_they_do_in_java() {
    #[rustfmt::skip]
    let cases = [
        ("", "2..4 1024 60s abort"),
        ("unit: MILLISECONDS", "2..4 1024 60ms abort"),
        ("queueType: ArrayBlockingQueue, queueCapacity: 7", "2..4 7 60s abort"),
        ("queueType: LinkedBlockingQueue, queueCapacity: 2147483647", "2..4 unbounded 60s abort"),
        ("queueType: LinkedTransferQueue, queueCapacity: 7", "2..4 unbounded 60s abort"),
        ("queueType: PriorityBlockingQueue, queueCapacity: 7", "2..4 unbounded 60s abort"),
        ("executorType: eager, queueType: SynchronousQueue", "2..4 1024 60s abort"),
        ("executorType: ordered, queueType: LinkedTransferQueue", "2..4 unbounded 60s abort"),
        ("executorType: priority, queueCapacity: 7", "2..4 unbounded 60s abort"),
        ("executorType: scheduled, keepAliveTime: 1", "2..2 unbounded 60s abort"),
        ("rejectedHandlerType: DiscardOldestPolicy", "2..4 1024 60s discard_oldest"),
    ];
    for (keys, expected) in cases {
        assert_eq!(
            pools("a.yml", with(keys)),
            [format!("a {expected}")],
            "{keys}"
        );
    }
    let keys = "executorType: eager, runTimeout: 250, tryInterrupt: on, queueTimeout: 9, allowCoreThreadTimeOut: 1";
    let document = parse("a.yml", with(keys));
    let (_, it) = document.pools().next().unwrap();
    assert_eq!(
        (it.growth, it.allow_core_timeout, it.stop_on_run_timeout),
        (Growth::Eager, true, true)
    );
    assert_eq!(
        (it.run_timeout, it.queue_timeout),
        (Some(Duration::from_millis(250)), None)
    );
}

#[test]
fn a_size_that_means_no_limit_is_capped() {
    for text in [
        "dynamictp.executors: [{threadPoolName: a, corePoolSize: 2, maximumPoolSize: 2147483647, queueType: SynchronousQueue}]",
        "spring.dynamic.thread-pool.executors: [{thread-pool-id: a, core-pool-size: 2, maximum-pool-size: 65536, blocking-queue: SynchronousQueue}]",
    ] {
        assert!(pools("a.yml", text)[0].starts_with("a 2..65535 0 "));
        assert_warns("a.yml", text, &["capped at 65535"]);
    }
}

#[test]
fn what_has_no_counterpart_is_named() {
    #[rustfmt::skip]
    let cases = [
        ("taskWrapperNames: [mdc]", "taskWrapperNames: ignored"),
        ("executorType: ordered", "executorType: code orders tasks"),
        ("executorType: fancy", "executorType: unknown, so the pool is a common one"),
        ("rejectedHandlerType: LogPolicy", "\"LogPolicy\" is no built-in policy"),
        ("rejectedHandlerType: callerrunspolicy", "Java does not know the name in this letter case"),
        ("queueType: MemorySafeLinkedBlockingQueue", "free memory does not"),
        ("notifyItems: [{type: capacity, count: 3, period: 60}]", "count: needs that many checks in a row"),
        ("maxPoolSize: 9", "unknown key; did you mean \"maximumPoolSize\"?"),
        ("queueCap: ", "queueCap: ignored: unknown key"),
        ("queueCapacity: ", "queueCapacity: ignored: it has no value"),
        ("queueCapacity: '${UNSET_A:}'", "queueCapacity: ignored: its placeholder is empty"),
    ];
    for (keys, warning) in cases {
        assert_warns("a.yml", &with(keys), &[warning]);
    }
    assert_warns(
        "a.yml",
        &with("queueTimeout: 100, preStartAllCoreThreads: false"),
        &[],
    );
    let adapter = [
        "a.yml:1: dynamictp: declares no pools",
        "a.yml:2: dynamictp.tomcatTp: ignored: a Rust server has no thread for each request; in livepool's own format, write [limits.http] with max_size = 200,",
    ];
    assert_warns(
        "a.yml",
        "dynamictp:\n  tomcatTp: {corePoolSize: 9, maximum-pool-size: 200}",
        &adapter,
    );
}

#[test]
fn globals_that_java_would_treat_differently_are_named() {
    #[rustfmt::skip]
    let cases = [
        ("", "globalExecutorProps: [{queueCapacity: 5}]", "globalExecutorProps: ignored: expected a table"),
        ("", "globalExecutorProps: {queue-capacity: 5}", "takes only camelCase globals"),
        ("queue-capacity: 5", "globalExecutorProps: {queueCapacity: 9}", "dynamic-tp takes the global"),
    ];
    for (keys, globals, warning) in cases {
        assert_warns("a.yml", &format!("{}\n {globals}", with(keys)), &[warning]);
    }
}

#[test]
fn what_java_refuses_is_refused() {
    #[rustfmt::skip]
    let cases = [
        ("keepAliveTime: 60s", ":3: dynamictp.executors[0].keepAliveTime: \"60s\" is not a whole number"),
        ("queueCapacity: 0", "must be above zero; for a hand-off"),
        ("queueType: FastQueue", "queueType: unknown queue"),
        ("unit: weeks", "is not a time unit"),
        ("queueCapacity: @queue.size@", "is a Maven token"),
        ("core-pool-size: 3", "duplicate key"),
        ("}\n  - {threadPoolName: a", ":4: dynamictp.executors[1].threadPoolName: an earlier pool has this name"),
        ("}\n  - {corePoolSize: 1", "executors[1]: a pool needs a threadPoolName"),
        ("}\n  - {threadPoolName: b, corePoolSize: 3, maximumPoolSize: 2", "corePoolSize: is 3, above"),
    ];
    for (keys, part) in cases {
        assert_refused("a.yml", &with(keys), part);
    }
    assert_refused(
        "a.properties",
        "dynamictp.executors[1].threadPoolName=a",
        "the list has no [0]",
    );
}
