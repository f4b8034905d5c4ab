# Rates are ratios of summed counters, so a busy replica weighs more than an idle one.
# docs/operations.md says what to do about each alert.
groups:
  - name: oddflow-recording
    rules:
      # A target is oddflow's by its job's name, by its pod's label, or because it has shown oddflow's metrics.
      - record: instance:oddflow_up
        expr: >-
          up{job="oddflow"} or up{app_kubernetes_io_name=~"oddflow(-partition)?"}
          or (up and on (job, instance) last_over_time({__name__=~"oddflow_(workers|model_info)"}[1h]))
      - record: detector:oddflow_records:rate5m
        expr: sum by (detector) (rate(oddflow_records_total[5m]))
      - record: detector:oddflow_alert_rate:ratio5m
        expr: sum by (detector) (rate(oddflow_records_total{verdict="anomaly"}[5m])) / detector:oddflow_records:rate5m
      # Labelled records of the last hour, and the audit. Replicas share the audit, so it counts once.
      - record: detector_outcome:oddflow_labels:recent
        expr: >-
          sum by (detector, outcome) (
            sum by (detector, outcome) (increase(oddflow_labelled_records_total[1h]))
            or label_replace(max by (detector, outcome) (oddflow_audit_labels), "evidence", "audit", "", "")
          )
      - record: detector:oddflow_known_normal:recent
        expr: sum by (detector) (detector_outcome:oddflow_labels:recent{outcome=~"fp|tn"})
      - record: detector:oddflow_false_positive_rate:recent
        expr: sum by (detector) (detector_outcome:oddflow_labels:recent{outcome="fp"}) / detector:oddflow_known_normal:recent
      - record: detector:oddflow_detection_rate:recent
        expr: >-
          sum by (detector) (detector_outcome:oddflow_labels:recent{outcome="tp"})
          / sum by (detector) (detector_outcome:oddflow_labels:recent{outcome=~"tp|fn"})
      # Present only for the detector that decides, and not for shadows.
      - record: detector:oddflow_budget:max
        expr: max by (detector) (oddflow_model_info * on (job, instance) group_left () oddflow_false_positive_budget)

  - name: oddflow-alerts
    rules:
      # Over by more than two standard errors, so that a few unlucky labels do not page.
      - alert: OddflowBudgetExceeded
        expr: >-
          detector:oddflow_false_positive_rate:recent
            > detector:oddflow_budget:max
              + 2 * sqrt(detector:oddflow_budget:max * (1 - detector:oddflow_budget:max) / detector:oddflow_known_normal:recent)
          and detector:oddflow_known_normal:recent >= 100
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "False positives are at {{ $value | humanizePercentage }}, over the budget"
      # The same margin, for a count over seven days. Replicas share the cases, so they count once.
      - alert: OddflowIncidentBudgetExceeded
        expr: max(oddflow_notified_per_day) > max(oddflow_incident_budget) + 2 * sqrt(max(oddflow_incident_budget) / 7)
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: '{{ $value | printf "%.1f" }} cases a day notify without being ruled attacks, over the budget'
      - alert: OddflowAlertRateSpike
        expr: >-
          detector:oddflow_alert_rate:ratio5m > 3 * detector:oddflow_budget:max
          unless detector:oddflow_alert_rate:ratio5m <= 3 * (
            sum by (detector) (rate(oddflow_records_total{verdict="anomaly"}[6h] offset 30m))
            / sum by (detector) (rate(oddflow_records_total[6h] offset 30m))
          )
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of records are alerting"
      - alert: OddflowDrift
        expr: max(oddflow_drift) == 1
        for: 10m
        labels: {severity: info}
        annotations:
          summary: The traffic has drifted
      - alert: OddflowRejectingInput
        expr: sum by (reason) (rate(oddflow_rejected_total[5m])) > 0.01 * scalar(max(detector:oddflow_records:rate5m) or vector(0))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Input is being refused: {{ $labels.reason }}"
      - alert: OddflowStorageFailing
        expr: oddflow_storage_failing == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot store its state"
      # Every replica reports a failure of any of them, so it counts once.
      - alert: OddflowEventStoreFailing
        expr: max(oddflow_event_store_failing) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The event store is failing, so events wait and cannot be searched
      - alert: OddflowEventsLost
        expr: max(increase(oddflow_events_lost_total[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: Too many events wait for the event store, so new ones are not kept
      - alert: OddflowNotificationsWaiting
        expr: max(min_over_time(oddflow_notifications_waiting[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Notifications are not getting through
      - alert: OddflowReceiverFailing
        expr: max by (receiver) (oddflow_receiver_failing) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The receiver {{ $labels.receiver }} does not take notifications"
      - alert: OddflowNotificationsGivenUp
        expr: max by (receiver) (increase(oddflow_receiver_given_up_total[1h])) > 0
        labels: {severity: critical}
        annotations:
          summary: "The receiver {{ $labels.receiver }} has missed notifications for good"
      - alert: OddflowNotificationsStranded
        expr: max(oddflow_notifications_stranded) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Notifications wait for a receiver that no running process has
      # For a site that has no receiver, or where nobody answers one.
      - alert: OddflowCasesUnattended
        expr: min_over_time(max(oddflow_notifying_cases)[1d:5m]) > 0 and max(oddflow_notifying_cases offset 1d) > 0
        labels: {severity: info}
        annotations:
          summary: "For a whole day, {{ $value }} or more cases that notify have been open"
      - alert: OddflowSiteFileFailing
        expr: max(oddflow_site_file_failing) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The site file has a mistake, so its changes are not in force
      - alert: OddflowInputUnusable
        expr: max(oddflow_input_unusable) == 1
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The input has no flows, or most have no home address, so attacks go unseen
      # Flows come, but from long ago. If none come, the next alert says so.
      - alert: OddflowInputLagging
        expr: oddflow_input_lag_seconds > 1800 and rate(oddflow_flows_total[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is judging traffic from {{ $value | humanizeDuration }} ago"
      # A service that is still learning takes flows, and scores no records.
      - alert: OddflowNoTraffic
        expr: sum(detector:oddflow_records:rate5m or rate(oddflow_flows_total[5m])) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No records are coming in
      - alert: OddflowDown
        expr: instance:oddflow_up == 0 or absent(instance:oddflow_up)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: oddflow does not answer Prometheus
