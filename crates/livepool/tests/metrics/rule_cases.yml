# For `promtool test rules`: every rule fires for what is ill, and none for what is well.
rule_files: [../../../../monitoring/rules.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - { series: 'livepool_tasks_total{outcome="discarded", pool="ill"}', values: 0+1x10 }
      - { series: 'livepool_tasks_total{outcome="discarded", pool="well"}', values: 0x10 }
      - { series: 'livepool_tasks_total{outcome="expired", pool="ill"}', values: 0+1x10 }
      - { series: 'livepool_tasks_total{outcome="expired", pool="well"}', values: 0x10 }
      - { series: 'livepool_tasks_total{outcome="completed", pool="ill"}', values: 7x10 }
      - { series: 'livepool_tasks_total{outcome="completed", pool="well"}', values: 0+9x10 }
      - { series: 'livepool_queued_tasks{pool="ill"}', values: 90x10 }
      - { series: 'livepool_queued_tasks{pool="well"}', values: 5x10 }
      - { series: 'livepool_queue_capacity{pool="ill"}', values: 100x10 }
      - { series: 'livepool_queue_capacity{pool="well"}', values: 0x10 }
      - { series: 'livepool_waiting_submitters{pool="ill"}', values: 1x10 }
      - { series: 'livepool_waiting_submitters{pool="well"}', values: 0 0 0 0 0 0 0 0 1 0 1 }
      - { series: 'livepool_waiting_submitters{pool="hand-off"}', values: 5000x10 }
      - { series: 'livepool_queued_tasks{pool="hand-off"}', values: 0x10 }
      - { series: 'livepool_queue_capacity{pool="hand-off"}', values: 0x10 }
      - { series: 'livepool_tasks_total{outcome="completed", pool="hand-off"}', values: 7x10 }
      - { series: 'livepool_longest_running_task_seconds{pool="hand-off"}', values: 0+60x10 }
      - { series: 'livepool_longest_running_task_seconds{pool="ill"}', values: 0+60x10 }
      - { series: 'livepool_longest_running_task_seconds{pool="well"}', values: 0+60x10 }
      - { series: 'livepool_active_threads{pool="ill"}', values: 4x10 }
      - { series: 'livepool_active_threads{pool="well"}', values: 3x10 }
      - { series: 'livepool_concurrency_limit{pool="well"}', values: 4x10 }
      - { series: 'livepool_threads{pool="well"}', values: 4x10 }
      - { series: 'livepool_queued_tasks{pool="unbounded"}', values: 0+58000x10 }
      - { series: 'livepool_queue_capacity{pool="unbounded"}', values: +Inf +Inf +Inf +Inf +Inf +Inf +Inf +Inf +Inf +Inf +Inf }
      - { series: 'livepool_active_threads{pool="unbounded"}', values: 2x10 }
      - { series: 'livepool_concurrency_limit{pool="unbounded"}', values: 2x10 }
      - { series: 'livepool_max_threads{pool="unbounded"}', values: 64x10 }
      - { series: 'livepool_run_timeouts_total{pool="ill"}', values: 0+1x10 }
      - { series: 'livepool_run_timeouts_total{pool="well"}', values: 3x10 }
      - { series: 'livepool_panicked_tasks_total{pool="ill"}', values: 0+1x10 }
      - { series: 'livepool_panicked_tasks_total{pool="well"}', values: 3x10 }
      - { series: 'livepool_threads{pool="ill"}', values: 4x10 }
      - { series: 'livepool_concurrency_in_use{pool="ill"}', values: 4x10 }
      - { series: 'livepool_concurrency_limit{pool="ill"}', values: 4x10 }
      - { series: 'livepool_concurrency_in_use{pool="full limit"}', values: 32x10 }
      - { series: 'livepool_concurrency_limit{pool="full limit"}', values: 32x10 }
      - { series: 'livepool_tasks_total{outcome="completed", pool="full limit"}', values: 0+100x10 }
      - { series: 'livepool_failed_tasks_total{pool="full limit"}', values: 0+1x10 }
      - { series: 'livepool_tasks_total{outcome="completed", pool="failing limit"}', values: 0+100x10 }
      - { series: 'livepool_failed_tasks_total{pool="failing limit"}', values: 0+30x10 }
      - { series: 'livepool_failed_tasks_total{pool="ill"}', values: 2x10 }
      - { series: 'livepool_pool_kind{kind="external", pool="db"}', values: 1x10 }
      - { series: 'livepool_pool_info{state="running", pool="db"}', values: 1x10 }
      - { series: 'livepool_concurrency_in_use{pool="db"}', values: 3x10 }
      - { series: 'livepool_concurrency_limit{pool="db"}', values: 10x10 }
      - { series: 'livepool_pool_kind{kind="external", pool="silent db"}', values: 1x10 }
      - { series: 'livepool_pool_info{state="running", pool="silent db"}', values: 1x10 }
      - { series: 'livepool_source_healthy{source="ill"}', values: 0x10 }
      - { series: 'livepool_alerts_total{outcome="failed", channel="ill"}', values: 0+1x10 }
      - { series: 'livepool_source_healthy{source="well"}', values: 1x10 }
      - { series: 'livepool_alerts_total{outcome="failed", channel="well"}', values: 0x10 }
    promql_expr_test:
      - expr: count without (severity, alertstate) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - { labels: '{alertname="LivepoolRejecting", pool="ill"}', value: 1 }
          - { labels: '{alertname="LivepoolStalled", pool="ill"}', value: 1 }
          - { labels: '{alertname="LivepoolQueueFull", pool="ill"}', value: 1 }
          - { labels: '{alertname="LivepoolStalled", pool="hand-off"}', value: 1 }
          - { labels: '{alertname="LivepoolWaitingForRoom", pool="hand-off"}', value: 1 }
          - { labels: '{alertname="LivepoolBusy", pool="ill"}', value: 1 }
          - { labels: '{alertname="LivepoolBusy", pool="unbounded"}', value: 1 }
          - { labels: '{alertname="LivepoolSaturated", pool="full limit"}', value: 1 }
          - { labels: '{alertname="LivepoolFiguresUnknown", kind="external", pool="silent db"}', value: 1 }
          - { labels: '{alertname="LivepoolFailures", pool="failing limit"}', value: 1 }
          - { labels: '{alertname="LivepoolRunTimeouts", pool="ill"}', value: 1 }
          - { labels: '{alertname="LivepoolQueueTimeouts", pool="ill"}', value: 1 }
          - { labels: '{alertname="LivepoolPanics", pool="ill"}', value: 1 }
          - { labels: '{alertname="LivepoolSourceFailing", source="ill"}', value: 1 }
          - { labels: '{alertname="LivepoolAlertsLost", channel="ill"}', value: 1 }
