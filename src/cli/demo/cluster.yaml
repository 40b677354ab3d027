# The demo: two zones of general hosts, a GPU pool, a pool for MPI runs and a dedicated pool, with one rack draining.
seed: 1
pools:
  - {name: east, count: 144, cpus: 32, ram: 128GB, disk: 2TB, revocable_cpus: 4, attributes: {zone: east}, spread: {rack: 12}}
  - {name: west, count: 120, cpus: 48, ram: 128GB, disk: 2TB, attributes: {zone: west}, spread: {rack: 12}}
  - {name: gpu, count: 24, cpus: 64, ram: 512GB, disk: 4TB, gpus: 8, attributes: {zone: east, gpu_model: a100}, spread: {rack: 6}}
  - name: hpc
    count: 32
    cpus: 64
    ram: 256GB
    disk: 1TB
    attributes: {zone: west, rdma: infiniband, dedicated: "*/hpc"}
    spread: {rack: 8, switch: 16}
  - {name: db, count: 12, cpus: 32, ram: 256GB, disk: 8TB, attributes: {zone: east, dedicated: db/main}, spread: {rack: 4}}

jobs:
  - {role: www, environment: prod, name: storefront, instances: 60, tier: preferred, cpu: 2, ram: 4GB, disk: 10GB, ports: 2,
     constraints: {host: "limit:1", rack: "limit:5"}}
  - {role: www, environment: prod, name: legacy, instances: 40, tier: preferred, cpu: 4, ram: 8GB, disk: 10GB, ports: 1}
  - {role: db, environment: prod, name: store, instances: 9, tier: preferred, cpu: 24, ram: 192GB, disk: 4TB, ports: 1,
     constraints: {dedicated: db/main, host: "limit:1", rack: "limit:3"}}
  - {role: ml, environment: prod, name: train, instances: 30, cpu: 16, ram: 128GB, disk: 200GB, gpus: 4}
  - {role: cfd, environment: prod, name: wing, instances: 6, cpu: 60, ram: 128GB, disk: 100GB,
     constraints: {dedicated: "*/hpc", switch: hpc-switch1, host: "limit:1"}}
  - {role: batch, environment: devel, name: scavenge, instances: 80, tier: revocable, cpu: 1, ram: 1GB, disk: 1GB}
  - {role: ml, environment: devel, name: oversized, instances: 2, cpu: 96, ram: 64GB, disk: 10GB}
filler: {jobs: 90, tasks: 2700}

maintenance:
  draining: [{rack: east-rack7}]
  scheduled: [{hostname: [west-001.example.net, west-002.example.net]}]
  drained: [{hostname: west-120.example.net}]

quotas:
  www: {cpus: 600, ram: 2TB, disk: 4TB}
  db: {cpus: 300, ram: 3TB, disk: 64TB}
