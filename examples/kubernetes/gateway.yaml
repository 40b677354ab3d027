apiVersion: apps/v1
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
      containers:
        - name: gateway
          image: example.com/gateway:2
          resources: {requests: {cpu: "2", memory: 2Gi}}
