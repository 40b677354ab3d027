global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  # List each replica, not the load balancer. The alerts and the dashboard merge them.
  - job_name: headroom
    # headroom sets `cluster` itself.
    honor_labels: true
    # authorization: {credentials_file: /etc/prometheus/headroom-token}
    static_configs:
      - targets: ["127.0.0.1:8642"]
