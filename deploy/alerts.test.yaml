# promtool test rules deploy/alerts.test.yaml
rule_files: [alerts.yaml]

tests:
  - name: a healthy bot with an old parked repository and a stray forgery is quiet
    interval: 1m
    input_series:
      - {series: 'undraft_repositories{state="ok"}', values: 5x300}
      - {series: 'undraft_repositories{state="parked"}', values: 1x300}
      - {series: 'undraft_passes_total{outcome="ok"}', values: 0+1x300}
      - {series: 'undraft_webhooks_total{outcome="accepted"}', values: 0+1x300}
      - {series: 'undraft_webhooks_total{outcome="bad_signature"}', values: 0+1x300}
      - {series: 'undraft_open_window_age_seconds{repository="example/provider", tag="v1.0.0"}', values: 0+60x300}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 3h, exp_samples: []}

  - name: everything is wrong on two replicas, and each alert fires once
    interval: 1m
    input_series:
      - {series: 'undraft_repositories{state="failing", pod="a"}', values: 2x300}
      - {series: 'undraft_repositories{state="failing", pod="b"}', values: 2x300}
      - {series: 'undraft_repositories{state="parked"}', values: 0x260 1x40}
      - {series: 'undraft_passes_total{outcome="ok"}', values: 7x300}
      - {series: 'undraft_webhooks_total{outcome="accepted"}', values: 9x300}
      - {series: 'undraft_webhooks_total{outcome="bad_signature"}', values: 0+1x300}
      - {series: 'undraft_webhooks_total{outcome="failed"}', values: 0+1x300}
      - {series: 'undraft_open_window_age_seconds{repository="example/provider", tag="v1.0.0", pod="a"}', values: 0+60x300}
      - {series: 'undraft_open_window_age_seconds{repository="example/provider", tag="v1.0.0", pod="b"}', values: 0+60x300}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 5h
        exp_samples:
          - {labels: '{alertname="UndraftWindowOpen"}', value: 1}
          - {labels: '{alertname="UndraftWebhooksNotStored"}', value: 1}
          - {labels: '{alertname="UndraftWebhookSecretWrong"}', value: 1}
          - {labels: '{alertname="UndraftRepositoriesFailing"}', value: 1}
          - {labels: '{alertname="UndraftRepositoryParked"}', value: 1}
          - {labels: '{alertname="UndraftStalled"}', value: 1}

  - name: nothing is scraped
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="UndraftDown"}', value: 1}
