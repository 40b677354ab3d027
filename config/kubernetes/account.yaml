apiVersion: v1
kind: ServiceAccount
metadata:
  name: headroom
  namespace: headroom
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: headroom
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: headroom}
subjects:
  - {kind: ServiceAccount, name: headroom, namespace: headroom}
