apiVersion: 1
providers:
  - name: oddflow
    type: file
    options: {path: /etc/grafana/provisioning/dashboards}
