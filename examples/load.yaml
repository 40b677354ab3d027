# A load profile, for `headroom bench`.
rate: 2000
duration: 10s
connections: 16
requests:
  - {name: deploy, weight: 8, path: /v1/fit-tasks, file: jobs/web.yaml}
  - {name: quick, weight: 8, path: "/v1/fit-tasks?cpu=2&ram=4GB"}
  - {name: report, weight: 1, path: /v1/available-offer-report}
  - {name: scrape, weight: 1, path: /metrics}

# Without --server, a service is started on this cluster.
poll_interval: 5s
cluster:
  pools: [{count: 10000, cpus: 32, ram: 128GB, disk: 1TB, spread: {rack: 40}}]
  filler: {tasks: 100000}
