# The replicas write its data. It is made here, since the right to create cannot be kept to one name.
apiVersion: v1
kind: ConfigMap
metadata:
  name: holds
  namespace: headroom
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: headroom-holds
  namespace: headroom
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [holds]
    verbs: [get, watch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: headroom-holds
  namespace: headroom
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: headroom-holds}
subjects:
  - {kind: ServiceAccount, name: headroom, namespace: headroom}
