# Prometheus rules. docs/operations.md says what to do about each alert.
# Every replica reports the same gauges, hence `max`. Counters are each replica's own, hence `sum`.
groups:
  - name: undraft
    rules:
      - alert: UndraftWindowOpen
        expr: max by (repository, tag) (undraft_open_window_age_seconds) > 4 * 3600
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.repository }} {{ $labels.tag }} has been tagged but not published for over four hours."

      - alert: UndraftDown
        expr: absent(undraft_repositories)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of undraft answers, or its database does not.

      - alert: UndraftWebhooksNotStored
        expr: sum(increase(undraft_webhooks_total{outcome="failed"}[10m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: undraft cannot store webhooks.

      - alert: UndraftWebhookSecretWrong
        expr: >-
          sum(increase(undraft_webhooks_total{outcome="bad_signature"}[30m])) > 0
          and sum(increase(undraft_webhooks_total{outcome=~"accepted|ignored"}[30m])) == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Webhooks arrive, and none has the right signature.

      - alert: UndraftRepositoriesFailing
        expr: max(undraft_repositories{state="failing"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Passes keep failing in {{ $value }} of the repositories."

      - alert: UndraftRepositoryParked
        expr: max(undraft_repositories{state="parked"}) > max(undraft_repositories{state="parked"} offset 1h)
        for: 15m
        labels: {severity: info}
        annotations:
          summary: undraft has lost access to a repository.

      - alert: UndraftStalled
        expr: sum(increase(undraft_passes_total[30m])) == 0 and max(undraft_repositories{state!="parked"}) > 0
        for: 45m
        labels: {severity: critical}
        annotations:
          summary: undraft runs and has repositories, and looks at none of them.
