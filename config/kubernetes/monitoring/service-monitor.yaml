apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: headroom
  namespace: headroom
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: headroom}
  endpoints:
    - port: http
      # With tokens on:
      # authorization: {credentials: {name: headroom-tokens, key: scraper}}
