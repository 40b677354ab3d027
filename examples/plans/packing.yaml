# These can be packed onto six new hosts, but Aurora may put one small instance on each.
add:
  - {count: 6, cpus: 8, ram: 32GB, disk: 100GB, attributes: {dedicated: "*/new"}}
jobs:
  - {name: small, instances: 6, cpu: 0.75, constraints: {dedicated: "*/new"}}
  - {name: large, instances: 5, cpu: 7.75, constraints: {dedicated: "*/new"}}
