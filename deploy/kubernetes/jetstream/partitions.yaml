# One pod for each share of the home hosts. ../oddflow.yaml serves the console, from the same database and events.
# Add ODDFLOW_NATS to the secret `oddflow`, apply this file, and run beside each sensor:
#   oddflow watch /opt/zeek/logs --nats URL --partitions 3
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: oddflow-partition
spec:
  replicas: 3 # the same as --partitions below; do not autoscale it
  serviceName: oddflow-partition
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: oddflow-partition}
  template:
    metadata:
      labels: {app.kubernetes.io/name: oddflow-partition}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8000"}
    spec:
      enableServiceLinks: false
      automountServiceAccountToken: false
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
          args: [consume, --partitions, "3", --metrics-port, "8000"]
          envFrom:
            - secretRef: {name: oddflow}
          env:
            - name: ODDFLOW_PARTITION
              valueFrom: # Kubernetes 1.28 and later
                fieldRef: {fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']"}
            - {name: ODDFLOW_EVENTS, value: /var/lib/oddflow-events}
          volumeMounts:
            - {name: events, mountPath: /var/lib/oddflow-events}
          resources:
            requests: {cpu: 500m, memory: 500Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
