rule_files:
  - rules.yml

tests:
  - name: a miss in the very first audit fires, and the alert ends an hour later
    interval: 1m
    input_series:
      - series: enfold_audit_matches_total{collection="c", guarantee="exact", outcome="missed"}
        values: _x5 1x100
      - series: enfold_audit_matches_total{collection="traded", guarantee="measured", outcome="missed"}
        values: 0+5x100
    alert_rule_test:
      - { eval_time: 4m, alertname: EnfoldRecallBelowOne }
      - eval_time: 6m
        alertname: EnfoldRecallBelowOne
        exp_alerts:
          - exp_labels: { collection: c, severity: critical }
            exp_annotations: { summary: Exact searches of c missed matches. Run enfold check. }
      - { eval_time: 70m, alertname: EnfoldRecallBelowOne }

  - name: a false match in an old series fires
    interval: 1m
    input_series:
      - series: enfold_audit_matches_total{collection="c", guarantee="measured", outcome="wrong"}
        values: 0x80 2x10
    alert_rule_test:
      - { eval_time: 80m, alertname: EnfoldWrongMatches }
      - eval_time: 82m
        alertname: EnfoldWrongMatches
        exp_alerts:
          - exp_labels: { collection: c, severity: critical }
            exp_annotations: { summary: Searches of c gave false matches. Run enfold check. }

  - name: leakage leaves out the matches, and is absent without searches
    interval: 1m
    input_series:
      - { series: 'enfold_candidates_total{collection="c", stage="sets"}', values: 0+1200x60 }
      - { series: 'enfold_candidates_total{collection="c", stage="dominated"}', values: 0+480x60 }
      - { series: 'enfold_candidates_total{collection="c", stage="matched"}', values: 0+240x60 }
      - { series: 'enfold_candidates_total{collection="idle", stage="sets"}', values: 9x60 }
      - { series: 'enfold_candidates_total{collection="idle", stage="dominated"}', values: 9x60 }
      - { series: 'enfold_candidates_total{collection="idle", stage="matched"}', values: 1x60 }
    promql_expr_test:
      - expr: enfold:leakage:5m
        eval_time: 10m
        exp_samples:
          - { labels: 'enfold:leakage:5m{collection="c"}', value: 0.25 }
    alert_rule_test:
      - { eval_time: 20m, alertname: EnfoldLeakageHigh }
      - eval_time: 40m
        alertname: EnfoldLeakageHigh
        exp_alerts:
          - exp_labels: { collection: c, severity: warning }
            exp_annotations: { summary: Searches of c verify many sets in vain. Run enfold train. }

  - name: audits that keep failing fire, and a single failure does not
    interval: 1m
    input_series:
      - { series: 'enfold_audits_total{collection="c", outcome="failed"}', values: 0+1x60 }
      - { series: 'enfold_audits_total{collection="once", outcome="failed"}', values: 0x5 1x55 }
    alert_rule_test:
      - eval_time: 40m
        alertname: EnfoldAuditsFailing
        exp_alerts:
          - exp_labels: { collection: c, severity: warning }
            exp_annotations: { summary: Audits of c fail. The service's log has the cause. }

  - name: outages
    interval: 1m
    input_series:
      - { series: 'up{job="enfold", instance="a"}', values: 1x5 0x5 }
      - { series: 'enfold_database_up{instance="b"}', values: 1x5 0x5 }
    alert_rule_test:
      - { eval_time: 6m, alertname: EnfoldDown }
      - { eval_time: 6m, alertname: EnfoldDatabaseDown }
      - eval_time: 9m
        alertname: EnfoldDown
        exp_alerts:
          - exp_labels: { job: enfold, instance: a, severity: critical }
            exp_annotations: { summary: a cannot be scraped. }
      - eval_time: 9m
        alertname: EnfoldDatabaseDown
        exp_alerts:
          - exp_labels: { instance: b, severity: critical }
            exp_annotations: { summary: b cannot reach its database. }

  - name: the service's failures fire, and its callers' do not
    interval: 1m
    input_series:
      - { series: 'enfold_request_seconds_count{route="r"}', values: 0+100x40 }
      - { series: 'enfold_errors_total{route="r", status="422"}', values: 0+50x40 }
      - { series: 'enfold_errors_total{route="r", status="503"}', values: 0x20 5+5x20 }
    alert_rule_test:
      - { eval_time: 20m, alertname: EnfoldRequestsFailing }
      - eval_time: 35m
        alertname: EnfoldRequestsFailing
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: Over 1% of requests fail or are turned away. }

  - name: slow searches
    interval: 1m
    input_series:
      - series: enfold_request_seconds_bucket{route="/containment/search", le="1.0"}
        values: 0+100x20 2090+90x20
      - series: enfold_request_seconds_bucket{route="/containment/search", le="5.0"}
        values: 0+100x41
      - series: enfold_request_seconds_bucket{route="/containment/search", le="+Inf"}
        values: 0+100x41
    alert_rule_test:
      - { eval_time: 20m, alertname: EnfoldSearchSlow }
      - eval_time: 40m
        alertname: EnfoldSearchSlow
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: Over 1% of searches take more than a second. }

  - name: a replica that stays down fires, and one that is restarted does not
    interval: 1m
    input_series:
      - { series: 'enfold_shard_ready{shard="0", replica="0"}', values: 1x2 0x3 1x20 }
      - { series: 'enfold_shard_ready{shard="2", replica="1"}', values: 1x2 0x23 }
    alert_rule_test:
      - eval_time: 15m
        alertname: EnfoldReplicaDown
        exp_alerts:
          - exp_labels: { shard: "2", replica: "1", severity: warning }
            exp_annotations: { summary: Replica 1 of shard 2 cannot answer. }

  - name: a sync that has stopped
    interval: 1m
    input_series:
      - series: enfold_sync_lag_seconds{collection="stopped"}
        values: 0+60x70
      - series: enfold_sync_lag_seconds{collection="running"}
        values: 5x70
    alert_rule_test:
      - { alertname: EnfoldSyncBehind, eval_time: 59m }
      - alertname: EnfoldSyncBehind
        eval_time: 62m
        exp_alerts:
          - exp_labels: { collection: stopped, severity: warning }
            exp_annotations:
              summary: The sync of stopped is over an hour behind. See what it prints.
