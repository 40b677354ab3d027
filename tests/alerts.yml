# promtool test rules tests/alerts.yml
rule_files: [../config/prometheus/alerts.yml]
evaluation_interval: 1m

tests:
  - name: a poor watch alerts once for all replicas, and an unknown one does not
    interval: 1m
    input_series:
      - {series: 'headroom_watch_level{cluster="main",watch="web",instance="a"}', values: 1 2+0x20}
      - {series: 'headroom_watch_level{cluster="main",watch="web",instance="b"}', values: 1 2+0x20}
      - {series: 'headroom_watch_level{cluster="main",watch="db",instance="a"}', values: -1+0x21}
    alert_rule_test:
      - {eval_time: 5m, alertname: HeadroomWatchPoor, exp_alerts: []}
      - eval_time: 15m
        alertname: HeadroomWatchPoor
        exp_alerts:
          - exp_labels: {severity: warning, cluster: main, watch: web}
            exp_annotations: {summary: Watch web on main is poor.}

  - name: a watch that runs out in two days alerts, and one that takes weeks does not
    interval: 5m
    input_series:
      - {series: 'headroom_watch_fits{cluster="main",watch="fast"}', values: 864-1x288}
      - {series: 'headroom_watch_fits{cluster="main",watch="slow"}', values: 8640-1x288}
    alert_rule_test:
      - {eval_time: 6h, alertname: HeadroomWatchRunningOut, exp_alerts: []}
      - eval_time: 24h
        alertname: HeadroomWatchRunningOut
        exp_alerts:
          - exp_labels: {severity: warning, cluster: main, watch: fast}
            exp_annotations: {summary: "At the last day's rate, watch fast on main runs out within 3 days."}

  - name: data is stale when it has stopped or never came, and not during a short failover
    interval: 1m
    input_series:
      - {series: 'headroom_aurora_up{cluster="stopped"}', values: 1 0+0x10}
      - {series: 'headroom_snapshot_timestamp_seconds{cluster="stopped"}', values: 0+0x11}
      - {series: 'headroom_aurora_up{cluster="never"}', values: 0+0x11}
      - {series: 'headroom_aurora_up{cluster="failover"}', values: 1+0x5 0 0 1+0x3}
      - {series: 'headroom_snapshot_timestamp_seconds{cluster="failover"}', values: 0+60x5 300 300 480+60x3}
    alert_rule_test:
      - eval_time: 8m
        alertname: HeadroomDataStale
        exp_alerts:
          - exp_labels: {severity: critical, cluster: never}
            exp_annotations: {summary: "headroom has no recent snapshot of never, so deploy gates get no answer."}
          - exp_labels: {severity: critical, cluster: stopped}
            exp_annotations: {summary: "headroom has no recent snapshot of stopped, so deploy gates get no answer."}

  - name: a failing source and a service that is down alert
    interval: 1m
    input_series:
      - {series: 'headroom_source_up{cluster="main",source="state"}', values: 0+0x20}
      - {series: 'up{job="headroom",instance="a"}', values: 1+0x9 0+0x10}
      - {series: 'up{job="headroom",instance="b"}', values: 0+0x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: HeadroomDown, exp_alerts: []}
      - eval_time: 15m
        alertname: HeadroomDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: No headroom replica can be scraped.}
      - eval_time: 15m
        alertname: HeadroomSourceFailing
        exp_alerts:
          - exp_labels: {severity: warning, cluster: main, source: state}
            exp_annotations: {summary: "headroom cannot read the source state of main, so some verdicts are unknown."}

  - name: a domain that cannot be lost alerts after half an hour
    interval: 1m
    input_series:
      - {series: 'headroom_resilience_failing_domains{cluster="main",attribute="rack"}', values: 2+0x40}
      - {series: 'headroom_resilience_failing_domains{cluster="main",attribute="zone"}', values: 0+0x40}
    alert_rule_test:
      - {eval_time: 20m, alertname: HeadroomNotResilient, exp_alerts: []}
      - eval_time: 35m
        alertname: HeadroomNotResilient
        exp_alerts:
          - exp_labels: {severity: warning, cluster: main, attribute: rack}
            exp_annotations: {summary: "main cannot lose 2 of its values of rack; see `headroom resilience`."}
