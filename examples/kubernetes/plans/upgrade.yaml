# headroom waves examples/kubernetes/plans/upgrade.yaml --demo=kubernetes
drain: [{pool: general}]
within: topology.kubernetes.io/zone
