# Push the image to your own registry and name it below, then:
#   kubectl create secret generic oddflow \
#     --from-literal=ODDFLOW_TOKEN=... --from-literal=ODDFLOW_STATE=postgresql://...
#   kubectl apply -f deploy/kubernetes
apiVersion: apps/v1
kind: Deployment
metadata:
  name: oddflow
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: oddflow}
  template:
    metadata:
      labels: {app.kubernetes.io/name: oddflow}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8000"}
    spec:
      # Otherwise the Service below would set ODDFLOW_PORT, which is also an option.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch # or each start would open the events to the group
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - name: events
          persistentVolumeClaim: {claimName: oddflow-events}
      containers:
        - name: oddflow
          image: registry.example/oddflow:0.3.0
          envFrom: # any other setting, such as ODDFLOW_NOTIFY
            - secretRef: {name: oddflow}
          env: # without the first two, it must not start
            - name: ODDFLOW_TOKEN
              valueFrom:
                secretKeyRef: {name: oddflow, key: ODDFLOW_TOKEN}
            - name: ODDFLOW_STATE
              valueFrom:
                secretKeyRef: {name: oddflow, key: ODDFLOW_STATE}
            - {name: ODDFLOW_EVENTS, value: /var/lib/oddflow-events}
          ports:
            - {name: http, containerPort: 8000}
          volumeMounts:
            - {name: events, mountPath: /var/lib/oddflow-events}
          resources:
            requests: {cpu: 500m, memory: 400Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          startupProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 3
          lifecycle:
            preStop:
              exec: {command: [sleep, "5"]} # until the Service has stopped sending here
---
# Every replica and partition reads the events that the others keep, so its storage class must allow
# ReadWriteMany. To use a bucket instead, set ODDFLOW_EVENTS to an s3:// URL, and remove this and its mounts.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: oddflow-events
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 25Gi} # above ODDFLOW_KEEP_GB, which is 20 unless set
---
apiVersion: v1
kind: Service
metadata:
  name: oddflow
spec:
  selector: {app.kubernetes.io/name: oddflow}
  ports:
    - {name: http, port: 8000, targetPort: http}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: oddflow
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: oddflow}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 120}
