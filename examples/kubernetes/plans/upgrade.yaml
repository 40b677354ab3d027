# headroom waves examples/kubernetes/plans/upgrade.yaml --demo=kubernetes
drain: [{pool: general, topology.kubernetes.io/zone: c}]
max_hosts: 3
