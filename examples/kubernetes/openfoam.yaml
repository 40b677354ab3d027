# A CFD run: a launcher, and four workers that each take a node's RDMA adapter.
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata: {name: motorbike, namespace: research}
spec:
  slotsPerWorker: 30
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      template:
        spec:
          tolerations: [{key: pool, value: hpc}]
          containers:
            - name: launcher
              image: example.com/openfoam:12
              command: [mpirun, -np, "120", simpleFoam, -parallel]
              resources: {requests: {cpu: "1", memory: 2Gi}}
    Worker:
      replicas: 4
      template:
        spec:
          tolerations: [{key: pool, value: hpc}]
          containers:
            - name: worker
              image: example.com/openfoam:12
              resources: {limits: {cpu: "30", memory: 96Gi, rdma/hca: 1}}
