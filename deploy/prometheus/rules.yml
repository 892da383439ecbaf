groups:
  - name: enfold
    rules:
      # increase() would miss what a series starts with, and that may be its only missed match.
      - record: enfold:audit_matches:1h
        expr: |
          sum by (collection, guarantee, outcome) (
            (enfold_audit_matches_total unless enfold_audit_matches_total offset 1h)
            or increase(enfold_audit_matches_total[1h])
          )

      - record: enfold:candidates:rate5m
        expr: sum by (collection, stage) (rate(enfold_candidates_total[5m]))

      - record: enfold:leakage:5m
        expr: |
          (
            enfold:candidates:rate5m{stage="dominated"}
            - on (collection) enfold:candidates:rate5m{stage="matched"}
          ) / ((
            enfold:candidates:rate5m{stage="sets"}
            - on (collection) enfold:candidates:rate5m{stage="matched"}
          ) > 0)

      - alert: EnfoldRecallBelowOne
        expr: sum by (collection) (enfold:audit_matches:1h{guarantee="exact", outcome="missed"}) > 0
        labels:
          severity: critical
        annotations:
          summary: Exact searches of {{ $labels.collection }} missed matches. Run enfold check.

      - alert: EnfoldWrongMatches
        expr: sum by (collection) (enfold:audit_matches:1h{outcome="wrong"}) > 0
        labels:
          severity: critical
        annotations:
          summary: Searches of {{ $labels.collection }} gave false matches. Run enfold check.

      - alert: EnfoldAuditsFailing
        expr: sum by (collection) (increase(enfold_audits_total{outcome="failed"}[15m])) > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: Audits of {{ $labels.collection }} fail. The service's log has the cause.

      - alert: EnfoldLeakageHigh
        expr: enfold:leakage:5m > 0.05
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: Searches of {{ $labels.collection }} verify many sets in vain. Run enfold train.

      - alert: EnfoldDown
        expr: up{job="enfold"} == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."

      - alert: EnfoldDatabaseDown
        expr: enfold_database_up == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} cannot reach its database."

      - alert: EnfoldReplicaDown
        expr: min by (shard, replica) (enfold_shard_ready) == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Replica {{ $labels.replica }} of shard {{ $labels.shard }} cannot answer.

      - alert: EnfoldSyncBehind
        expr: min by (collection) (enfold_sync_lag_seconds) > 3600
        labels:
          severity: warning
        annotations:
          summary: The sync of {{ $labels.collection }} is over an hour behind. See what it prints.

      - alert: EnfoldRequestsFailing
        expr: |
          sum(rate(enfold_errors_total{status=~"5..", route!="/readyz"}[5m]))
          / sum(rate(enfold_request_seconds_count[5m])) > 0.01
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Over 1% of requests fail or are turned away.

      - alert: EnfoldSearchSlow
        expr: |
          histogram_quantile(
            0.99, sum by (le) (rate(enfold_request_seconds_bucket{route="/containment/search"}[5m]))
          ) > 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Over 1% of searches take more than a second.
