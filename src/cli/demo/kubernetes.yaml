scheduler: kubernetes
pools:
  - {name: a, count: 16, cpus: 16, ram: 64GB, disk: 200GB, attributes: {topology.kubernetes.io/zone: a, pool: general}}
  - {name: b, count: 16, cpus: 16, ram: 64GB, disk: 200GB, attributes: {topology.kubernetes.io/zone: b, pool: general}}
  - {name: c, count: 12, cpus: 16, ram: 64GB, disk: 200GB, attributes: {topology.kubernetes.io/zone: c, pool: general}}
  - {name: edge, count: 3, cpus: 4, ram: 16GB, disk: 100GB, attributes: {topology.kubernetes.io/zone: a, pool: edge}, taints: [pool=edge]}
  - {name: gpu, count: 4, cpus: 32, ram: 256GB, disk: 1TB, gpus: 4, attributes: {topology.kubernetes.io/zone: b, pool: gpu}, taints: [nvidia.com/gpu]}
  - name: hpc
    count: 8
    cpus: 32
    ram: 128GB
    disk: 1TB
    resources: {rdma/hca: 1}
    taints: [pool=hpc]
    attributes: {topology.kubernetes.io/zone: c, pool: hpc}
    spread: {switch: 4}
cordon: [b-007]
filler: {pods: 600, replicas: 12}
objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: default}}
  - apiVersion: apps/v1
    kind: DaemonSet
    metadata: {name: logs, namespace: kube-system}
    spec:
      selector: {matchLabels: {app: logs}}
      template:
        metadata: {labels: {app: logs}}
        spec:
          tolerations: [{operator: Exists}]
          containers: [{name: logs, image: "example.com/logs:3", resources: {requests: {cpu: 100m, memory: 128Mi}}}]
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web, namespace: shop}
    spec:
      replicas: 12
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec:
          containers: [{name: web, image: "example.com/web:1", resources: {requests: {cpu: "2", memory: 4Gi}}}]
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: gateway, namespace: shop}
    spec:
      replicas: 3
      selector: {matchLabels: {app: gateway}}
      template:
        metadata: {labels: {app: gateway}}
        spec:
          nodeSelector: {pool: edge}
          tolerations: [{key: pool, value: edge}]
          containers: [{name: gateway, image: "example.com/gateway:1", resources: {requests: {cpu: "2", memory: 2Gi}}}]
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: trainer, namespace: research}
    spec:
      replicas: 6
      selector: {matchLabels: {app: trainer}}
      template:
        metadata: {labels: {app: trainer}}
        spec:
          tolerations: [{key: nvidia.com/gpu, operator: Exists}]
          containers:
            - name: trainer
              image: example.com/trainer:7
              resources: {requests: {cpu: "8", memory: 64Gi, nvidia.com/gpu: 4}, limits: {nvidia.com/gpu: 4}}
  - apiVersion: v1
    kind: ResourceQuota
    metadata: {name: compute, namespace: shop}
    spec: {hard: {requests.cpu: "64", requests.memory: 128Gi}}
    status: {used: {requests.cpu: "30", requests.memory: 54Gi}}
