# An update of a job that runs in the demo: from 60 instances of 2 cpus to 80 of 3, ten at a time.
jobConfig:
  role: www
  environment: prod
  name: storefront
  tier: preferred
  service: true
  cpu: 3
  ram: 6144
  disk: 10240
  port: 2
  limitConstraints:
    - {name: host, limit: 1}
    - {name: rack, limit: 5}
  thermos:
    - {name: server, cmd: ./serve}
updateSettings:
  instanceCount: 80
  strategy:
    batch: {groupSize: 10}
