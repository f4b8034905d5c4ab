rule_files: [../../deploy/prometheus/rules.yml]
evaluation_interval: 1m

tests:
  - name: a busy replica within budget outweighs an idle one over it, and a shadow never pages
    interval: 1m
    input_series:
      - {series: 'up{job="oddflow",instance="a"}', values: 1x90}
      - &model {series: 'oddflow_model_info{job="oddflow",instance="a",detector="default"}', values: 1x90}
      - &budget {series: 'oddflow_false_positive_budget{job="oddflow",instance="a"}', values: 0.02x90}
      - &normal {series: 'oddflow_records_total{instance="a",detector="default",verdict="normal"}', values: 0+980x90}
      - {series: 'oddflow_records_total{instance="a",detector="default",verdict="anomaly"}', values: 0+20x90}
      - {series: 'oddflow_rejected_total{instance="a",reason="invalid"}', values: 0+1x90}
      - {series: 'oddflow_flows_total{instance="a"}', values: 0x90}
      - {series: 'oddflow_input_lag_seconds{instance="a"}', values: 0+60x90}
      - {series: 'oddflow_notifications_waiting{instance="a"}', values: 0x50 1x3 0x36}
      - {series: 'oddflow_labelled_records_total{instance="a",detector="default",outcome="tn"}', values: 0+990x90}
      - {series: 'oddflow_labelled_records_total{instance="a",detector="default",outcome="fp"}', values: 0+10x90}
      - {series: 'oddflow_labelled_records_total{instance="b",detector="default",outcome="fp"}', values: 0+2x90}
      - {series: 'oddflow_labelled_records_total{instance="a",detector="em",outcome="fp"}', values: 0+500x90}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 60m, exp_samples: []}

  - name: labelled records show the budget exceeded
    interval: 1m
    input_series:
      - *model
      - *budget
      - {series: 'oddflow_labelled_records_total{instance="a",detector="default",outcome="tn"}', values: 0+95x90}
      - {series: 'oddflow_labelled_records_total{instance="a",detector="default",outcome="fp"}', values: 0+5x90}
    alert_rule_test:
      - alertname: OddflowBudgetExceeded
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, detector: default}
            exp_annotations: {summary: "False positives are at 5%, over the budget"}

  - name: the audit counts once however many replicas share it, and pages only beyond doubt
    interval: 1m
    input_series:
      - *model
      - *budget
      - {series: 'oddflow_labelled_records_total{instance="a",detector="default",outcome="fp"}', values: 0x90}
      - {series: 'oddflow_audit_labels{instance="a",detector="default",outcome="tn"}', values: 96x30 90x60}
      - {series: 'oddflow_audit_labels{instance="a",detector="default",outcome="fp"}', values: 4x30 10x60}
      - {series: 'oddflow_audit_labels{instance="b",detector="default",outcome="tn"}', values: 96x30 90x60}
      - {series: 'oddflow_audit_labels{instance="b",detector="default",outcome="fp"}', values: 4x30 10x60}
    alert_rule_test:
      - {alertname: OddflowBudgetExceeded, eval_time: 30m, exp_alerts: []}
      - alertname: OddflowBudgetExceeded
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: warning, detector: default}
            exp_annotations: {summary: "False positives are at 10%, over the budget"}

  - name: a flood
    interval: 1m
    input_series:
      - *model
      - *budget
      - *normal
      - {series: 'oddflow_records_total{instance="a",detector="default",verdict="anomaly"}', values: 0+20x60 2180+980x30}
    alert_rule_test:
      - {alertname: OddflowAlertRateSpike, eval_time: 60m, exp_alerts: []}
      - alertname: OddflowAlertRateSpike
        eval_time: 72m
        exp_alerts:
          - exp_labels: {severity: critical, detector: default}
            exp_annotations: {summary: 50% of records are alerting}

  - name: replicas share the incidents, and a little over their budget is chance
    interval: 1m
    input_series:
      - {series: 'oddflow_incident_budget{instance="a"}', values: 10x180}
      - {series: 'oddflow_notified_per_day{instance="a"}', values: 12x90 14x90}
      - {series: 'oddflow_notified_per_day{instance="b"}', values: 12x90 14x90}
    alert_rule_test:
      - {alertname: OddflowIncidentBudgetExceeded, eval_time: 90m, exp_alerts: []}
      - alertname: OddflowIncidentBudgetExceeded
        eval_time: 160m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "14.0 cases a day notify without being ruled attacks, over the budget"}

  - name: a learning service has traffic, falls behind, and then hears nothing
    interval: 1m
    input_series:
      - {series: 'oddflow_flows_total{instance="a"}', values: 0+500x60 30000x30}
      - {series: 'oddflow_input_lag_seconds{instance="a"}', values: 5x30 7200x60}
    alert_rule_test:
      - {alertname: OddflowInputLagging, eval_time: 30m, exp_alerts: []}
      - {alertname: OddflowNoTraffic, eval_time: 60m, exp_alerts: []}
      - alertname: OddflowInputLagging
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: a is judging traffic from 2h 0m 0s ago}
      - {alertname: OddflowInputLagging, eval_time: 80m, exp_alerts: []}
      - alertname: OddflowNoTraffic
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: No records are coming in}

  - name: the event store fails for a moment and then for good, which two replicas report once
    interval: 1m
    input_series:
      - {series: 'oddflow_event_store_failing{instance="a"}', values: 0x5 1x2 0x10 1x20}
      - {series: 'oddflow_event_store_failing{instance="b"}', values: 0x5 1x2 0x10 1x20}
    alert_rule_test:
      - {alertname: OddflowEventStoreFailing, eval_time: 8m, exp_alerts: []}
      - {alertname: OddflowEventStoreFailing, eval_time: 19m, exp_alerts: []}
      - alertname: OddflowEventStoreFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "The event store is failing, so events wait and cannot be searched"}

  - name: events and notifications are lost once, which two replicas report once and not for ever
    interval: 1m
    input_series:
      - {series: 'oddflow_events_lost_total{instance="a"}', values: 0x10 500x90}
      - {series: 'oddflow_events_lost_total{instance="b"}', values: 0x10 500x90}
      - {series: 'oddflow_receiver_given_up_total{instance="a",receiver="mail"}', values: 0x10 2x90}
      - {series: 'oddflow_receiver_given_up_total{instance="b",receiver="mail"}', values: 0x10 2x90}
      - {series: 'oddflow_receiver_given_up_total{instance="a",receiver="slack"}', values: 7x100}
      - {series: 'oddflow_notifications_stranded{instance="a"}', values: 1x30 0x70}
    promql_expr_test:
      - {expr: &lost 'count by (alertname, receiver) (ALERTS{alertstate="firing",alertname!="OddflowDown"})', eval_time: 10m, exp_samples: []}
      - expr: *lost
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="OddflowEventsLost"}', value: 1}
          - {labels: '{alertname="OddflowNotificationsGivenUp",receiver="mail"}', value: 1}
          - {labels: '{alertname="OddflowNotificationsStranded"}', value: 1}
      - {expr: *lost, eval_time: 90m, exp_samples: []}

  - name: cases are ruled on the first day, and left on the second
    interval: 5m
    input_series:
      - {series: 'oddflow_notifying_cases{instance="a"}', values: 3x200 0x10 2x400}
    alert_rule_test:
      - {alertname: OddflowCasesUnattended, eval_time: 10h, exp_alerts: []}
      - {alertname: OddflowCasesUnattended, eval_time: 30h, exp_alerts: []}
      - alertname: OddflowCasesUnattended
        eval_time: 43h
        exp_alerts:
          - exp_labels: {severity: info}
            exp_annotations: {summary: "For a whole day, 2 or more cases that notify have been open"}

  - name: one receiver fails for a moment and another for good, which two replicas report once
    interval: 1m
    input_series:
      - {series: 'oddflow_receiver_failing{instance="a",receiver="mail"}', values: 0x5 1x2 0x20}
      - {series: 'oddflow_receiver_failing{instance="a",receiver="slack"}', values: 0x5 1x22}
      - {series: 'oddflow_receiver_failing{instance="b",receiver="slack"}', values: 0x5 1x22}
    alert_rule_test:
      - {alertname: OddflowReceiverFailing, eval_time: 8m, exp_alerts: []}
      - alertname: OddflowReceiverFailing
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical, receiver: slack}
            exp_annotations: {summary: The receiver slack does not take notifications}

  - name: the site file is mistyped and mended, and later mistyped for good
    interval: 1m
    input_series:
      - {series: 'oddflow_site_file_failing{instance="a"}', values: 1x2 0x10 1x20}
    alert_rule_test:
      - {alertname: OddflowSiteFileFailing, eval_time: 12m, exp_alerts: []}
      - alertname: OddflowSiteFileFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "The site file has a mistake, so its changes are not in force"}

  - name: names come a while before the first flow, and later home is set wrongly
    interval: 1m
    input_series:
      - {series: 'oddflow_input_unusable{instance="a"}', values: 1x2 0x10 1x20}
    alert_rule_test:
      - {alertname: OddflowInputUnusable, eval_time: 12m, exp_alerts: []}
      - alertname: OddflowInputUnusable
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "The input has no flows, or most have no home address, so attacks go unseen"}

  - name: everything else goes wrong
    interval: 1m
    input_series:
      - {series: 'up{job="oddflow",instance="a"}', values: 0x30}
      - {series: 'oddflow_records_total{instance="b",detector="default",verdict="normal"}', values: 7x30}
      - {series: 'oddflow_rejected_total{instance="b",reason="invalid"}', values: 0+5x30}
      - {series: 'oddflow_notifications_waiting{instance="b"}', values: 3x30}
      - {series: 'oddflow_drift{instance="b"}', values: 1x30}
      - {series: 'oddflow_storage_failing{instance="b"}', values: 1x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="OddflowDown"}', value: 1}
          - {labels: '{alertname="OddflowNoTraffic"}', value: 1}
          - {labels: '{alertname="OddflowRejectingInput"}', value: 1}
          - {labels: '{alertname="OddflowDrift"}', value: 1}
          - {labels: '{alertname="OddflowNotificationsWaiting"}', value: 1}
          - {labels: '{alertname="OddflowStorageFailing"}', value: 1}

  - name: pods that are found by their annotations, among other pods
    interval: 1m
    input_series:
      - {series: 'up{job="kubernetes-pods",instance="a",app_kubernetes_io_name="oddflow"}', values: 1x10 0x20}
      - {series: 'up{job="kubernetes-pods",instance="b"}', values: 1x10 0x20}
      - {series: 'oddflow_workers{job="kubernetes-pods",instance="b"}', values: 1x10 stale}
      - {series: 'up{job="kubernetes-pods",instance="not-ours"}', values: 0x30}
    promql_expr_test:
      - {expr: 'ALERTS{alertname="OddflowDown"}', eval_time: 9m, exp_samples: []}
      - expr: count by (instance) (ALERTS{alertname="OddflowDown",alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{instance="a"}', value: 1}, {labels: '{instance="b"}', value: 1}]
