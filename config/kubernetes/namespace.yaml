apiVersion: v1
kind: Namespace
metadata:
  name: headroom
  labels:
    pod-security.kubernetes.io/enforce: restricted
