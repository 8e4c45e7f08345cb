# Workers keep their state in Kafka and need no volume. A StatefulSet only gives each a lasting
# name, under which it reports its status.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: railwatch-worker
spec:
  replicas: 2
  serviceName: railwatch-worker
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: railwatch-worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: railwatch-worker}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "6066"}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: railwatch:0.1.0
          args: [worker]
          env:
            - {name: RAILWATCH_CONFIG, value: /etc/railwatch/settings.toml}
          envFrom:
            - secretRef: {name: railwatch-credentials, optional: true}
          ports:
            - {name: http, containerPort: 6066}
          startupProbe:  # a new pod compiles its numerical code first
            httpGet: {path: /live, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /live, port: http}
            periodSeconds: 15
            timeoutSeconds: 5
            failureThreshold: 4
          readinessProbe:
            httpGet: {path: /ready, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: settings, mountPath: /etc/railwatch, readOnly: true}
            - {name: cache, mountPath: /var/cache/railwatch}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - {name: settings, configMap: {name: railwatch-settings}}
        - {name: cache, emptyDir: {}}
        - {name: scratch, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: railwatch-worker
spec:
  clusterIP: None
  publishNotReadyAddresses: true  # metrics matter most while a worker is not ready
  selector: {app.kubernetes.io/name: railwatch-worker}
  ports:
    - {name: http, port: 6066, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: railwatch-worker
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: railwatch-worker}
