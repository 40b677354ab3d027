# Can this rack be drained while a new job launches?
drain:
  - {rack: east-rack2}
jobs:
  - {role: www, environment: prod, name: checkout, instances: 40, cpu: 2, ram: 4GB, constraints: {host: "limit:1"}}
