# For `promtool test rules`. The labels are those that each way of scraping gives.
rule_files: [alerts.yml]
evaluation_interval: 30s
tests:
  - name: Compose
    interval: 30s
    input_series:
      - {series: 'up{job="vigil", instance="vigil:9464"}', values: 1x10 0x10}
      - {series: 'vigil_build_info{job="vigil", instance="vigil:9464"}', values: 1x10 stale}
    alert_rule_test: &downAfterFiveMinutes
      - {eval_time: 5m, alertname: VigilDown, exp_alerts: []}
      - eval_time: 7m
        alertname: VigilDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No Vigil process answers. Start the downtime procedure."}

  - name: Helm, by the pods' annotations; one pod outlasts another, and then both are deleted
    interval: 30s
    input_series:
      - {series: 'up{job="kubernetes-pods", pod="vigil-api-1", app_kubernetes_io_name="vigil"}', values: 1x2 stale}
      - {series: 'vigil_build_info{job="kubernetes-pods", pod="vigil-api-1", app_kubernetes_io_name="vigil"}', values: 1x2 stale}
      - {series: 'up{job="kubernetes-pods", pod="vigil-pager-1", app_kubernetes_io_name="vigil"}', values: 1x10 stale}
      - {series: 'vigil_build_info{job="kubernetes-pods", pod="vigil-pager-1", app_kubernetes_io_name="vigil"}', values: 1x10 stale}
      - {series: 'up{job="kubernetes-pods", pod="another-1", app_kubernetes_io_name="another"}', values: 1x20}
    alert_rule_test: *downAfterFiveMinutes

  - name: Helm, by the PodMonitor
    interval: 30s
    input_series:
      - {series: 'up{job="vigil", pod="vigil-api-1", container="vigil"}', values: 1x10 0x10}
      - {series: 'vigil_build_info{job="vigil", pod="vigil-api-1", container="vigil"}', values: 1x10 stale}
    alert_rule_test: *downAfterFiveMinutes

  - name: Helm, where every pod but one relay says that it is not the relay
    interval: 30s
    input_series:
      - {series: 'vigil_relay_active{job="kubernetes-pods", pod="vigil-api-1"}', values: 0x20}
      - {series: 'vigil_relay_active{job="kubernetes-pods", pod="vigil-relay-1"}', values: 0x20}
      - {series: 'vigil_relay_active{job="kubernetes-pods", pod="vigil-relay-2"}', values: 1x10 stale}
    promql_expr_test:
      - {eval_time: 5m, expr: 'count(ALERTS{alertname="VigilNoRelay"})', exp_samples: []}
      - {eval_time: 7m, expr: 'count(ALERTS{alertname="VigilNoRelay", alertstate="firing"})', exp_samples: [{labels: "{}", value: 1}]}
