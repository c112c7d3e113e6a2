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

  - name: The last worker goes, and only the API is left to say so
    interval: 30s
    input_series:
      - {series: 'vigil_task_queue_pollers{pod="vigil-worker-1", task_queue="vigil-paging"}', values: 1x6 stale}
      - {series: 'vigil_task_queue_pollers{pod="vigil-api-1", task_queue="vigil-paging"}', values: 0 1x9 0x10}
      - {series: 'vigil_task_queue_pollers{pod="vigil-api-1", task_queue="vigil-lake"}', values: 1x20}
    alert_rule_test:
      - {eval_time: 5m, alertname: VigilQueueHasNoPoller, exp_alerts: []}
      - eval_time: 7m
        alertname: VigilQueueHasNoPoller
        exp_alerts:
          - exp_labels: {severity: critical, task_queue: vigil-paging}
            exp_annotations: {summary: "No worker polls vigil-paging, so its workflows stand still."}

  - name: A workflow panics, is tried again after 10 minutes, and is then terminated; another program's workflows fail all along
    interval: 1m
    input_series:
      - {series: 'vigil_build_info{job="vigil", instance="worker"}', values: 1x45}
      - {series: 'temporal_workflow_task_execution_failed_total{job="vigil", instance="worker", workflow_type="Paging"}', values: _x5 1 4 6x9 7x27}
      - {series: 'temporal_workflow_task_execution_failed_total{job="another", instance="another", workflow_type="Billing"}', values: 0+1x45}
      - {series: 'vigil_workflows_blocked{job="vigil", instance="api"}', values: 0x6 1x13 0x24}
    alert_rule_test:
      - {eval_time: 4m, alertname: VigilWorkflowTasksFailing, exp_alerts: []}
      - {eval_time: 4m, alertname: VigilWorkflowsBlocked, exp_alerts: []}
      - eval_time: 16m
        alertname: VigilWorkflowTasksFailing
        exp_alerts:
          - exp_labels: {severity: warning, workflow_type: Paging}
            exp_annotations: {summary: "Tasks of Paging workflows are failing; the worker's log says why."}
      - eval_time: 16m
        alertname: VigilWorkflowsBlocked
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "A workflow is blocked by a task that keeps failing; the Health page says how to find it."}
      - {eval_time: 40m, alertname: VigilWorkflowTasksFailing, exp_alerts: []}
      - {eval_time: 40m, alertname: VigilWorkflowsBlocked, exp_alerts: []}
