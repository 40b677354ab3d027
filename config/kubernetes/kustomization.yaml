# kubectl apply -k config/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: headroom
resources:
  - namespace.yaml
  - rbac.yaml
  - account.yaml
  - holds.yaml
  - service.yaml
configMapGenerator:
  - name: headroom
    files: [headroom.toml]
images:
  # Build the Dockerfile, push it, and name it here.
  - name: headroom
    newName: headroom
    newTag: 0.1.0
