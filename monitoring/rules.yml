# Prometheus alerting rules, for services that leave alerting to Alertmanager.
# Each runbook_url is relative to livepool's repository. Put the address of your copy in front of it.
groups:
  - name: livepool
    rules:
      - alert: LivepoolRejecting
        expr: sum without (outcome) (increase(livepool_tasks_total{outcome=~"refused|caller_ran|discarded"}[5m])) > 0
        labels: { severity: critical }
        annotations:
          summary: Pool {{ $labels.pool }} on {{ $labels.instance }} has rejected tasks in the last five minutes.
          runbook_url: docs/runbook.md#rejected

      # The oldest running task tells a stuck pool from one whose tasks only wait for their time.
      - alert: LivepoolStalled
        expr: |
          livepool_queued_tasks + livepool_waiting_submitters > 0
          and livepool_longest_running_task_seconds > 120
          and ignoring (outcome) increase(livepool_tasks_total{outcome="completed"}[2m]) == 0
        labels: { severity: critical }
        annotations:
          summary: Pool {{ $labels.pool }} on {{ $labels.instance }} has work waiting, and has completed nothing for two minutes.
          runbook_url: docs/runbook.md#stalled

      - alert: LivepoolQueueFull
        expr: livepool_queued_tasks / (livepool_queue_capacity > 0) > 0.8
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: The queue of pool {{ $labels.pool }} on {{ $labels.instance }} is {{ $value | humanizePercentage }} full.
          runbook_url: docs/runbook.md#queue_full

      # A few beside a long queue are back-pressure, which the rule above tells. This one also covers a hand-off.
      - alert: LivepoolWaitingForRoom
        expr: livepool_waiting_submitters > livepool_queue_capacity
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: More submitters wait for room in pool {{ $labels.pool }} on {{ $labels.instance }} than its queue holds ({{ $value | humanize }}).
          runbook_url: docs/runbook.md#queue_full

      # A pool whose queue is unbounded may never reach its maximum size, so this divides by what it can reach.
      - alert: LivepoolBusy
        expr: avg_over_time(livepool_active_threads[2m]) / livepool_concurrency_limit > 0.9
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Pool {{ $labels.pool }} on {{ $labels.instance }} is using {{ $value | humanizePercentage }} of its threads.
          runbook_url: docs/runbook.md#busy

      # The rule above is for thread pools. This one is for limits and external pools.
      - alert: LivepoolSaturated
        expr: avg_over_time(livepool_concurrency_in_use[2m]) / livepool_concurrency_limit > 0.9 unless livepool_threads
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.pool }} on {{ $labels.instance }} is using {{ $value | humanizePercentage }} of its permits or connections.'
          runbook_url: docs/runbook.md#busy

      - alert: LivepoolFiguresUnknown
        expr: >
          livepool_pool_kind{kind="external"} == 1 and ignoring (kind, state) livepool_pool_info{state="running"} == 1
          unless ignoring (kind) livepool_concurrency_in_use
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: The callback of external pool {{ $labels.pool }} on {{ $labels.instance }} hangs or panics.
          runbook_url: docs/runbook.md#figures-unknown

      - alert: LivepoolFailures
        expr: increase(livepool_failed_tasks_total[5m]) / ignoring (outcome) increase(livepool_tasks_total{outcome="completed"}[5m]) > 0.1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: '{{ $value | humanizePercentage }} of the tasks of {{ $labels.pool }} on {{ $labels.instance }} are failing.'
          runbook_url: docs/runbook.md#failing

      - alert: LivepoolRunTimeouts
        expr: increase(livepool_run_timeouts_total[5m]) > 0
        labels: { severity: warning }
        annotations:
          summary: Tasks of pool {{ $labels.pool }} on {{ $labels.instance }} are passing the run timeout.
          runbook_url: docs/runbook.md#run_timeout

      - alert: LivepoolQueueTimeouts
        expr: sum without (outcome) (increase(livepool_tasks_total{outcome="expired"}[5m])) > 0
        labels: { severity: warning }
        annotations:
          summary: Tasks of pool {{ $labels.pool }} on {{ $labels.instance }} are expiring in the queue.
          runbook_url: docs/runbook.md#queue_timeout

      - alert: LivepoolPanics
        expr: increase(livepool_panicked_tasks_total[5m]) > 0
        labels: { severity: warning }
        annotations:
          summary: Tasks of pool {{ $labels.pool }} on {{ $labels.instance }} are panicking.
          runbook_url: docs/runbook.md#panicked

      - alert: LivepoolSourceFailing
        expr: livepool_source_healthy == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: The latest version of {{ $labels.source }} is not in force on {{ $labels.instance }}.
          runbook_url: docs/runbook.md#source_failing

      - alert: LivepoolAlertsLost
        expr: sum without (outcome) (increase(livepool_alerts_total{outcome=~"failed|dropped"}[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: Channel {{ $labels.channel }} on {{ $labels.instance }} has lost alerts.
          runbook_url: docs/runbook.md#alerts-lost
