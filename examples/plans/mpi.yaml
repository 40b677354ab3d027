# An OpenFOAM-style run: a mesh decomposed for 480 ranks, over 8 workers of 60 ranks each, and one launcher for
# mpirun. Each worker has a host with RDMA to itself, and the whole run stays within one switch.
together: switch
jobs:
  - role: cfd
    environment: prod
    name: hull-launcher
    instances: 1
    cpu: 1
    ram: 2GB
    disk: 50GB
    constraints: {dedicated: "*/hpc", rdma: infiniband}
  - role: cfd
    environment: prod
    name: hull-workers
    instances: 8
    cpu: 60      # one for each rank
    ram: 120GB   # 2 GB for each rank
    disk: 100GB
    ports: [ssh]
    constraints: {dedicated: "*/hpc", rdma: infiniband, host: "limit:1"}
