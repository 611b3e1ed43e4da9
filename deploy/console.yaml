# Two replicas of the console on PostgreSQL. The Secret `livepool-console` has the database's URL
# under `database`, and an administrator's token under `token`. Instances join at console://livepool-console/APP.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: livepool-console
spec:
  replicas: 2
  # An old replica cannot work on a schema that a new one has migrated.
  strategy: { type: Recreate }
  selector:
    matchLabels: { app: livepool-console }
  template:
    metadata:
      labels: { app: livepool-console }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "9899" }
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: { type: RuntimeDefault }
      # This is room for the pause below, and for the drain of up to 20 seconds.
      terminationGracePeriodSeconds: 40
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app: livepool-console }
      containers:
        - name: console
          # Push the image that deploy/Dockerfile builds, and name it here.
          image: livepool-console:latest
          imagePullPolicy: IfNotPresent
          # Behind an Ingress, add --public-url, and --trusted-proxy with the network of its pods.
          args: [serve, --listen=0.0.0.0:9899, --log-format=json]
          env:
            - name: LIVEPOOL_CONSOLE_DATABASE
              valueFrom:
                secretKeyRef: { name: livepool-console, key: database }
            - name: LIVEPOOL_CONSOLE_TOKEN
              valueFrom:
                secretKeyRef: { name: livepool-console, key: token }
          ports:
            - { name: http, containerPort: 9899 }
          readinessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 5
            timeoutSeconds: 3
          # A restart does not mend the database, so this probe does not ask it.
          livenessProbe:
            httpGet: { path: /metrics, port: http }
            timeoutSeconds: 5
          # A migration may take minutes.
          startupProbe:
            httpGet: { path: /metrics, port: http }
            periodSeconds: 2
            failureThreshold: 300
          lifecycle:
            # The Service needs a moment to stop sending connections. This takes Kubernetes 1.30.
            preStop:
              sleep: { seconds: 5 }
          resources:
            requests: { cpu: 250m, memory: 256Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
---
apiVersion: v1
kind: Service
metadata:
  name: livepool-console
spec:
  selector: { app: livepool-console }
  ports:
    - { name: http, port: 9899, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: livepool-console
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: livepool-console }
