apiVersion: apps/v1
kind: Deployment
metadata:
  name: headroom
  namespace: headroom
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: headroom}
  template:
    metadata:
      labels: {app.kubernetes.io/name: headroom}
    spec:
      serviceAccountName: headroom
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: headroom}
      containers:
        - name: headroom
          image: headroom
          args: [serve, --config, /etc/headroom/headroom.toml, --listen, "0.0.0.0:8642"]
          ports:
            - {name: http, containerPort: 8642}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: settings, mountPath: /etc/headroom, readOnly: true}
            - {name: tokens, mountPath: /var/run/secrets/headroom, readOnly: true}
      volumes:
        - name: settings
          configMap: {name: headroom}
        - name: tokens
          secret: {secretName: headroom-tokens, optional: true}
---
apiVersion: v1
kind: Service
metadata:
  name: headroom
  namespace: headroom
  labels: {app.kubernetes.io/name: headroom}
spec:
  selector: {app.kubernetes.io/name: headroom}
  ports:
    - {name: http, port: 8642, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: headroom
  namespace: headroom
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: headroom}
