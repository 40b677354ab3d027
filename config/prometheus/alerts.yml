groups:
  - name: headroom
    rules:
      - alert: HeadroomWatchPoor
        expr: max by (cluster, watch) (headroom_watch_level) == 2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Watch {{ $labels.watch }} on {{ $labels.cluster }} is poor."

      - alert: HeadroomWatchRunningOut
        # The last clause waits for half a day of history, since a trend from less is mostly noise.
        expr: |
          max by (cluster, watch) (headroom_watch_fits) > 0
          and predict_linear((max by (cluster, watch) (headroom_watch_fits))[1d:5m], 3 * 86400) <= 0
          and count_over_time((max by (cluster, watch) (headroom_watch_fits))[1d:5m]) >= 144
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "At the last day's rate, watch {{ $labels.watch }} on {{ $labels.cluster }} runs out within 3 days."

      - alert: HeadroomNotResilient
        expr: max by (cluster, attribute) (headroom_resilience_failing_domains) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cluster }} cannot lose {{ $value }} of its values of {{ $labels.attribute }}; see `headroom resilience`."

      - alert: HeadroomDataStale
        # Every cluster, but for those of which some replica has a recent snapshot.
        expr: |
          max by (cluster) (headroom_aurora_up)
          unless time() - max by (cluster) (headroom_snapshot_timestamp_seconds) < 120
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "headroom has no recent snapshot of {{ $labels.cluster }}, so deploy gates get no answer."

      - alert: HeadroomSourceFailing
        expr: max by (cluster, source) (headroom_source_up) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "headroom cannot read the source {{ $labels.source }} of {{ $labels.cluster }}, so some verdicts are unknown."

      - alert: HeadroomHoldsUnreadable
        expr: min(headroom_holds_store_up) == 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "A headroom replica cannot read the store of holds, and so gives no deploy a yes."

      - alert: HeadroomDown
        expr: absent(up{job="headroom"} == 1)
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "No headroom replica can be scraped."
