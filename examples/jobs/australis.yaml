# A job as `australis create` takes it.
role: ml
environment: prod
name: serve
tier: preemptible
instances: 8
cpu: 4
ram: 16384
disk: 20480
gpu: 1
port: 1
service: true
valueConstraints:
  - {name: gpu_model, values: [a100]}
limitConstraints:
  - {name: host, limit: 2}
thermos:
  - {name: server, cmd: ./serve}
