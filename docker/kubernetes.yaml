# Two workers of one app, each with a volume of its own. Set the image and the ConfigMap, then:
#
#   kubectl create secret generic stream-nb --from-literal=http-token="$(openssl rand -hex 32)"
#   kubectl apply -f docker/kubernetes.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: stream-nb
data:
  stream-nb.toml: |
    bootstrap = "kafka:9092"
    app = "spam"
    input = "messages"
    output = "verdicts"
    state = "/state/worker"
    http = "0.0.0.0:8000"
    http_token_file = "/run/secrets/stream-nb/http-token"
    log_json = true
    # For a login, add its password to the Secret under the key sasl-password:
    # tls = true
    # sasl = "scram-sha-512"
    # sasl_user = "spam"
    # sasl_password_file = "/run/secrets/stream-nb/sasl-password"
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: stream-nb
spec:
  serviceName: stream-nb
  replicas: 2 # No more than the input has partitions.
  podManagementPolicy: Parallel
  selector:
    matchLabels: { app.kubernetes.io/name: stream-nb }
  template:
    metadata:
      labels: { app.kubernetes.io/name: stream-nb }
    spec:
      # On SIGTERM a worker commits its batch and writes a snapshot.
      terminationGracePeriodSeconds: 60
      automountServiceAccountToken: false
      # Otherwise the Service below would set STREAM_NB_PORT and more, which are no settings.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: worker
          image: registry.example.com/stream-nb:latest
          args: [run, --config, /etc/stream-nb/stream-nb.toml]
          ports:
            - { name: http, containerPort: 8000 }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 60
          # Not /readyz, or an outage of Kafka would restart every worker.
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: { cpu: "1", memory: 1Gi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: state, mountPath: /state }
            - { name: config, mountPath: /etc/stream-nb, readOnly: true }
            - { name: secrets, mountPath: /run/secrets/stream-nb, readOnly: true }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: config, configMap: { name: stream-nb } }
        - { name: secrets, secret: { secretName: stream-nb } }
        - { name: tmp, emptyDir: {} }
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 10Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: stream-nb
spec:
  selector: { app.kubernetes.io/name: stream-nb }
  clusterIP: None
  ports:
    - { name: http, port: 8000, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: stream-nb
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: stream-nb }
