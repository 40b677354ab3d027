# How many hosts does next quarter's job take, if the legacy one is retired?
stop: [www/prod/legacy]
jobs:
  - {role: search, environment: prod, name: vectors, instances: 300, cpu: 15, ram: 60GB, disk: 100GB}
size_with: {cpus: 64, ram: 256GB, disk: 2TB, attributes: {zone: east}, spread: {rack: 12}}
