# Three runs, each within one switch. Which can start now?
admit: true
together: switch
jobs:
  - apiVersion: batch/v1
    kind: Job
    metadata: {name: wing, namespace: research}
    spec: &run
      completionMode: Indexed
      completions: 3
      parallelism: 3
      template:
        spec:
          restartPolicy: Never
          tolerations: [{key: pool, value: hpc}]
          containers: [{name: solver, image: "example.com/openfoam:12", resources: {limits: {cpu: "30", memory: 96Gi, rdma/hca: 1}}}]
  - {apiVersion: batch/v1, kind: Job, metadata: {name: hull, namespace: research}, spec: *run}
  - {apiVersion: batch/v1, kind: Job, metadata: {name: turbine, namespace: research}, spec: *run}
