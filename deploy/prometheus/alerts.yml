# docs/runbook.md has a section for each alert, under its name.
groups:
  - name: warrener
    rules:
      - alert: WarrenerUnavailable
        expr: absent(warrener_connected == 1)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No agent is connected to RabbitMQ, so no command is answered.

      - alert: WarrenerReplicaDown
        expr: up{job="warrener"} == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Prometheus cannot reach {{ $labels.instance }}.

      - alert: WarrenerDisconnected
        expr: warrener_connected == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} runs but has no connection to RabbitMQ."

      - alert: WarrenerReconnecting
        expr: increase(warrener_reconnects_total[15m]) > 5
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} keeps losing its connection."

      - alert: WarrenerBlocked
        expr: warrener_blocked == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: A broker alarm blocks {{ $labels.instance }}.

      - alert: WarrenerCommandsFailing
        expr: sum by (job, code) (increase(warrener_commands_total{code=~"5.."}[5m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Commands keep ending with status {{ $labels.code }}.

      - alert: WarrenerOverloaded
        expr: sum by (job) (increase(warrener_commands_total{code="429"}[5m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Commands keep being turned away as overloaded.

      - alert: WarrenerCommandsRefused
        expr: sum by (job) (increase(warrener_commands_total{code=~"401|403"}[10m])) > 20
        labels: { severity: warning }
        annotations:
          summary: Many commands come from callers without the right to send them.

      - alert: WarrenerJobFailed
        expr: sum by (job, state) (increase(warrener_jobs_total{state=~"failed|interrupted"}[15m])) > 0
        labels: { severity: info }
        annotations:
          summary: A job ended as {{ $labels.state }} and will not resume by itself.

      - alert: WarrenerMessagesInDoubt
        expr: sum by (job, method) (increase(warrener_messages_total{outcome="in_doubt"}[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.method }} met a fault and may have left duplicates."

      # Every replica reports the same backlog, but only the list's owner counts what is shipped.
      - alert: WarrenerShipStalled
        expr: |
          max by (job, queue) (warrener_ship_backlog) > 0
            and sum by (job, queue) (increase(warrener_ship_items_total[2m])) == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Items for {{ $labels.queue }} wait in Redis and none is shipped.

      # While Redis is unreachable the backlog is unknown, so the alert above stays quiet.
      - alert: WarrenerShipFailing
        expr: sum by (job, queue) (increase(warrener_ship_failures_total[5m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The transport for {{ $labels.queue }} keeps failing.

      - alert: WarrenerShipOversize
        expr: sum by (job, queue) (increase(warrener_ship_oversize_total[1h])) > 0
        labels: { severity: warning }
        annotations:
          summary: An item for {{ $labels.queue }} was too large for RabbitMQ and is set aside in Redis.

  # One replica has these series. For one scrape after a take-over two may, which max and min allow for.
  - name: warrener-dead-letters
    rules:
      # One burst makes the comparison true for ten minutes only.
      - alert: WarrenerDeadLettersGrowing
        expr: |
          sum by (job, vhost, queue) (max without (instance, pod) (warrener_dead_letters))
            > sum by (job, vhost, queue) (max without (instance, pod) (warrener_dead_letters offset 10m))
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.queue }} in {{ $labels.vhost }} keeps growing."

      - alert: WarrenerDeadLettersOld
        expr: time() - min by (job, vhost, queue) (warrener_dead_letter_oldest_timestamp_seconds) > 24 * 3600
        for: 5m
        labels: { severity: info }
        annotations:
          summary: "{{ $labels.queue }} in {{ $labels.vhost }} holds a message that failed over a day ago."

      - alert: WarrenerNewKindOfDeadLetter
        expr: time() - max by (job, vhost, queue) (warrener_dead_letter_new_kind_timestamp_seconds) < 3600
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.queue }} in {{ $labels.vhost }} has a kind of failure that it did not have before."

      - alert: WarrenerQueueNotWatched
        expr: max by (job, vhost, queue, cause) (warrener_watch_incomplete) == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Some or all of {{ $labels.queue }} in {{ $labels.vhost }} cannot be read ({{ $labels.cause }})."

      - alert: WarrenerWatchStalled
        expr: |
          max by (job) (warrener_watch_leading) == 0
            or sum by (job) (increase(warrener_watch_listings_total{outcome="failed"}[5m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Queues are not being watched, and their rules do not run.

      - alert: WarrenerRulePaused
        expr: max by (job, rule) (warrener_rule_paused{by="itself"}) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Rule {{ $labels.rule }} has paused itself, because nearly all that it sends fails again.

      - alert: WarrenerRuleFailing
        expr: max by (job, rule) (warrener_rule_failing) == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Rule {{ $labels.rule }} keeps failing.
