# Each case has a time at which its alert must be quiet and one at which it must fire.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: one connected replica is enough
    interval: 1m
    input_series:
      - { series: 'warrener_connected{instance="a"}', values: 0x30 }
      - { series: 'warrener_connected{instance="b"}', values: 1x10 stale }
    alert_rule_test:
      - { alertname: WarrenerUnavailable, eval_time: 10m }
      - alertname: WarrenerUnavailable
        eval_time: 17m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: No agent is connected to RabbitMQ, so no command is answered.

  - name: a restart is not an outage
    interval: 1m
    input_series:
      - { series: 'up{job="warrener",instance="a"}', values: 1 0 0 1 0x10 }
      - { series: 'up{job="other",instance="b"}', values: 0x14 }
    alert_rule_test:
      - { alertname: WarrenerReplicaDown, eval_time: 6m }
      - alertname: WarrenerReplicaDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, job: warrener, instance: a }
            exp_annotations:
              summary: Prometheus cannot reach a.

  - name: a short disconnection passes
    interval: 1m
    input_series:
      - { series: 'warrener_connected{instance="a"}', values: 1 0 1 0x5 }
    alert_rule_test:
      - { alertname: WarrenerDisconnected, eval_time: 4m }
      - alertname: WarrenerDisconnected
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations:
              summary: a runs but has no connection to RabbitMQ.

  - name: a rolling broker restart is not flapping
    interval: 1m
    input_series:
      - { series: 'warrener_reconnects_total{instance="a"}', values: 0 1 2 3x20 4+1x10 }
    alert_rule_test:
      - { alertname: WarrenerReconnecting, eval_time: 15m }
      - alertname: WarrenerReconnecting
        eval_time: 32m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations:
              summary: a keeps losing its connection.

  - name: a short alarm passes
    interval: 1m
    input_series:
      - { series: 'warrener_blocked{instance="a"}', values: 0 1 0 1x5 }
    alert_rule_test:
      - { alertname: WarrenerBlocked, eval_time: 4m }
      - alertname: WarrenerBlocked
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations:
              summary: A broker alarm blocks a.

  - name: one failure and callers' mistakes do not count
    interval: 1m
    input_series:
      - { series: 'warrener_commands_total{method="ping",code="502"}', values: 0 1x20 2+1x20 }
      - { series: 'warrener_commands_total{method="ping",code="404"}', values: 0+5x40 }
    alert_rule_test:
      - { alertname: WarrenerCommandsFailing, eval_time: 12m }
      - alertname: WarrenerCommandsFailing
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: warning, code: "502" }
            exp_annotations:
              summary: Commands keep ending with status 502.

  - name: one burst is not an overload
    interval: 1m
    input_series:
      - { series: 'warrener_commands_total{method="ping",code="429"}', values: 0 500x20 501+1x20 }
    alert_rule_test:
      - { alertname: WarrenerOverloaded, eval_time: 12m }
      - alertname: WarrenerOverloaded
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: Commands keep being turned away as overloaded.

  - name: refusals of both kinds add up
    interval: 1m
    input_series:
      - { series: 'warrener_commands_total{method="ping",code="401"}', values: 0 3x20 4+2x15 }
      - { series: 'warrener_commands_total{method="ping",code="403"}', values: 0x21 1+1x15 }
    alert_rule_test:
      - { alertname: WarrenerCommandsRefused, eval_time: 10m }
      - alertname: WarrenerCommandsRefused
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: Many commands come from callers without the right to send them.

  - name: a cancelled job has not failed
    interval: 1m
    input_series:
      - { series: 'warrener_jobs_total{state="cancelled"}', values: 0+1x20 }
      - { series: 'warrener_jobs_total{state="failed"}', values: 0x10 1x10 }
    alert_rule_test:
      - { alertname: WarrenerJobFailed, eval_time: 10m }
      - alertname: WarrenerJobFailed
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: info, state: failed }
            exp_annotations:
              summary: A job ended as failed and will not resume by itself.

  - name: one message in doubt is enough
    interval: 1m
    input_series:
      - { series: 'warrener_messages_total{method="messages.move",outcome="removed"}', values: 0+900x20 }
      - { series: 'warrener_messages_total{method="messages.move",outcome="in_doubt"}', values: 0x10 1x10 }
    alert_rule_test:
      - { alertname: WarrenerMessagesInDoubt, eval_time: 10m }
      - alertname: WarrenerMessagesInDoubt
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: warning, method: messages.move }
            exp_annotations:
              summary: messages.move met a fault and may have left duplicates.

  - name: an empty list and a standby replica are not stalled
    interval: 1m
    input_series:
      - { series: 'warrener_ship_backlog{instance="a",queue="logs"}', values: 50x30 }
      - { series: 'warrener_ship_backlog{instance="b",queue="logs"}', values: 50x30 }
      - { series: 'warrener_ship_items_total{instance="a",queue="logs"}', values: 0+10x10 100x20 }
      - { series: 'warrener_ship_items_total{instance="b",queue="logs"}', values: 0x30 }
      - { series: 'warrener_ship_backlog{instance="a",queue="idle"}', values: 0x30 }
      - { series: 'warrener_ship_items_total{instance="a",queue="idle"}', values: 0x30 }
    alert_rule_test:
      - { alertname: WarrenerShipStalled, eval_time: 10m }
      - alertname: WarrenerShipStalled
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: critical, queue: logs }
            exp_annotations:
              summary: Items for logs wait in Redis and none is shipped.

  - name: one failover is not a failing transport
    interval: 1m
    input_series:
      - { series: 'warrener_ship_failures_total{queue="logs"}', values: 0 4x20 5+2x20 }
    alert_rule_test:
      - { alertname: WarrenerShipFailing, eval_time: 12m }
      - alertname: WarrenerShipFailing
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: warning, queue: logs }
            exp_annotations:
              summary: The transport for logs keeps failing.

  - name: one oversize item is enough
    interval: 1m
    input_series:
      - { series: 'warrener_ship_oversize_total{queue="logs"}', values: 0x10 1x10 }
    alert_rule_test:
      - { alertname: WarrenerShipOversize, eval_time: 10m }
      - alertname: WarrenerShipOversize
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: warning, queue: logs }
            exp_annotations:
              summary: An item for logs was too large for RabbitMQ and is set aside in Redis.

  - name: neither a burst nor a take-over is growth
    interval: 1m
    input_series:
      - { series: 'warrener_dead_letters{instance="a",vhost="prod",queue="orders.dlq",origin="other",reason="other"}', values: 0x40 stale }
      - { series: 'warrener_dead_letters{instance="a",vhost="prod",queue="orders.dlq",origin="orders",reason="rejected"}', values: _x12 500x28 stale }
      - { series: 'warrener_dead_letters{instance="b",vhost="prod",queue="orders.dlq",origin="orders",reason="rejected"}', values: _x40 500x19 501+1x20 }
    alert_rule_test:
      - { alertname: WarrenerDeadLettersGrowing, eval_time: 21m }
      - { alertname: WarrenerDeadLettersGrowing, eval_time: 28m }
      - { alertname: WarrenerDeadLettersGrowing, eval_time: 56m }
      - { alertname: WarrenerDeadLettersGrowing, eval_time: 70m }
      - alertname: WarrenerDeadLettersGrowing
        eval_time: 76m
        exp_alerts:
          - exp_labels: { severity: warning, vhost: prod, queue: orders.dlq }
            exp_annotations:
              summary: orders.dlq in prod keeps growing.

  - name: a dead letter is old after a day
    interval: 1m
    input_series:
      - { series: 'warrener_dead_letter_oldest_timestamp_seconds{instance="a",vhost="prod",queue="orders.dlq"}', values: -85800x20 }
    alert_rule_test:
      - { alertname: WarrenerDeadLettersOld, eval_time: 10m }
      - alertname: WarrenerDeadLettersOld
        eval_time: 17m
        exp_alerts:
          - exp_labels: { severity: info, vhost: prod, queue: orders.dlq }
            exp_annotations:
              summary: orders.dlq in prod holds a message that failed over a day ago.

  - name: a kind is new for an hour, on whichever replica
    interval: 1m
    input_series:
      - { series: 'warrener_dead_letter_new_kind_timestamp_seconds{instance="a",vhost="prod",queue="orders.dlq"}', values: _x5 300x5 stale }
      - { series: 'warrener_dead_letter_new_kind_timestamp_seconds{instance="b",vhost="prod",queue="orders.dlq"}', values: _x11 300x60 }
    alert_rule_test:
      - { alertname: WarrenerNewKindOfDeadLetter, eval_time: 4m }
      - { alertname: WarrenerNewKindOfDeadLetter, eval_time: 66m }
      - alertname: WarrenerNewKindOfDeadLetter
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: warning, vhost: prod, queue: orders.dlq }
            exp_annotations:
              summary: orders.dlq in prod has a kind of failure that it did not have before.

  - name: a queue that is unreadable for a moment passes
    interval: 1m
    input_series:
      - { series: 'warrener_watch_incomplete{instance="a",vhost="prod",queue="orders.dlq",cause="unsupported_queue"}', values: 1x5 stale _x3 1x20 }
    alert_rule_test:
      - { alertname: WarrenerQueueNotWatched, eval_time: 20m }
      - alertname: WarrenerQueueNotWatched
        eval_time: 26m
        exp_alerts:
          - exp_labels: { severity: warning, cause: unsupported_queue, vhost: prod, queue: orders.dlq }
            exp_annotations:
              summary: Some or all of orders.dlq in prod cannot be read (unsupported_queue).

  - name: one replica that watches is enough
    interval: 1m
    input_series:
      - { series: 'warrener_watch_leading{instance="a"}', values: 0x40 }
      - { series: 'warrener_watch_leading{instance="b"}', values: 1x15 0x25 }
    alert_rule_test:
      - { alertname: WarrenerWatchStalled, eval_time: 15m }
      - alertname: WarrenerWatchStalled
        eval_time: 27m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: Queues are not being watched, and their rules do not run.

  - name: one failed listing passes
    interval: 1m
    input_series:
      - { series: 'warrener_watch_listings_total{instance="a",outcome="failed"}', values: 0 1x15 5+4x20 }
    alert_rule_test:
      - { alertname: WarrenerWatchStalled, eval_time: 15m }
      - alertname: WarrenerWatchStalled
        eval_time: 28m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: Queues are not being watched, and their rules do not run.

  - name: a rule that a person paused is no news
    interval: 1m
    input_series:
      - { series: 'warrener_rule_paused{instance="a",rule="old",by="person"}', values: 1x20 }
      - { series: 'warrener_rule_paused{instance="a",rule="timeouts",by="itself"}', values: 0x9 1x10 }
    alert_rule_test:
      - { alertname: WarrenerRulePaused, eval_time: 9m }
      - alertname: WarrenerRulePaused
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: warning, rule: timeouts }
            exp_annotations:
              summary: Rule timeouts has paused itself, because nearly all that it sends fails again.

  - name: one failed run of a rule passes
    interval: 1m
    input_series:
      - { series: 'warrener_rule_failing{instance="a",rule="timeouts"}', values: 1x5 0 1x20 }
    alert_rule_test:
      - { alertname: WarrenerRuleFailing, eval_time: 16m }
      - alertname: WarrenerRuleFailing
        eval_time: 23m
        exp_alerts:
          - exp_labels: { severity: warning, rule: timeouts }
            exp_annotations:
              summary: Rule timeouts keeps failing.
