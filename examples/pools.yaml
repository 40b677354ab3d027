# A virtual cluster, for `headroom simulate`.
seed: 7
pools:
  - {name: general, count: 80, cpus: 32, ram: 128GB, disk: 1TB, attributes: {zone: east}, spread: {rack: 20}}
  - {name: gpu, count: 4, cpus: 64, ram: 512GB, disk: 2TB, gpus: 8, attributes: {dedicated: ml/gpu}, spread: {rack: 4}}
jobs:
  - {role: www, environment: prod, name: web, instances: 30, tier: preferred, cpu: 2, ram: 4GB, constraints: {host: "limit:1"}}
filler: {jobs: 20, tasks: 600}
maintenance:
  draining: [{rack: general-rack4}]
quotas:
  www: {cpus: 100, ram: 400GB, disk: 1TB}
