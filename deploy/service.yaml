# A service that opens `Registry::open("/etc/livepool/livepool.toml")`. To change its pools, edit the
# ConfigMap. The kubelet passes that on in about a minute, and no pod restarts.
apiVersion: v1
kind: ConfigMap
metadata:
  name: orders-pools
data:
  livepool.toml: |
    [pools.query]
    max_size = "4 * cpus"
    queue_capacity = 256

    [limits.payments]
    max_size = 32
    queue_timeout = "200ms"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: orders
spec:
  replicas: 3
  selector:
    matchLabels: { app: orders }
  template:
    metadata:
      labels: { app: orders }
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: orders
          # Name your service's image here.
          image: orders:latest
          env:
            # The service needs this only if it also calls `report_to("console://livepool-console/orders")`.
            - name: LIVEPOOL_CONSOLE_TOKEN
              valueFrom:
                secretKeyRef: { name: orders-livepool, key: token, optional: true }
          volumeMounts:
            # Mount the whole folder, because a file that is mounted with `subPath` is never updated.
            - { name: pools, mountPath: /etc/livepool, readOnly: true }
          resources:
            # `cpus` in the document follows this limit.
            limits: { cpu: "2", memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
      volumes:
        - name: pools
          configMap: { name: orders-pools }
